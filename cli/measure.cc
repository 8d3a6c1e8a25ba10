#include <algorithm>

#include "cli/options.h"
#include "cli/printing.h"
#include "engine/file_measure.h"

namespace hartley::cli {
namespace {

// By the window's end and then by measure, so that the order does not depend on how jobs were cut.
void print_in_order(std::span<const WindowRun> runs, std::span<const std::string> labels,
                    const Description& description, ResultPrinter& printer) {
  if (runs.size() == 1)
    return printer.add(description, labels[runs[0].results.measure], runs[0].results, 0,
                       runs[0].results.windows);
  std::vector<std::tuple<RowOffset, size_t, uint32_t>> order;
  for (size_t r = 0; r < runs.size(); ++r) {
    const ResultBlock& block = runs[r].results;
    for (uint32_t k = 0; k < block.windows; ++k)
      order.emplace_back(block.start_of(k) + block.window, r, k);
  }
  std::ranges::sort(order);
  for (const auto& [end, r, k] : order)
    printer.add(description, labels[runs[r].results.measure], runs[r].results, k, k + 1);
}

struct MeasureInput {
  InputOptions input;
  Measures measures;
  DeviceOption device;
  std::string format = "table";

  Status run() const {
    HARTLEY_ASSIGN(const Style style, parse_style(format, true));
    HARTLEY_ASSIGN(const InputOptions::Opened opened, input.open());
    const Description& description = opened.source->description();
    HARTLEY_ASSIGN(Measuring measuring,
                   Measuring::plan(*opened.source, measures,
                                   {opened.input->name(), "--window", most_held_bytes()}));
    const std::vector<MeasureSpec>& specs = measuring.specs();

    const size_t pool_bytes = Processor::pool_bytes(description, specs);
    if (pool_bytes > 2 * most_held_bytes()) {
      return error(Code::kLimit,
                   "the window is too large to hold: it needs {}, more than half of this machine's "
                   "memory; shorten --window",
                   format_size(pool_bytes));
    }
    HARTLEY_ASSIGN(const auto engine,
                   device.start_engine(opened.input->size().value_or(0) / description.row_bytes() *
                                           measuring.work_per_row(),
                                       pool_bytes));
    ResultPrinter printer(style, false, description.clock.kind != Clock::Kind::kNone);
    std::vector<std::string> labels(specs.size());
    std::ranges::transform(specs, labels.begin(), &MeasureSpec::label);
    const auto print = [&](std::span<const WindowRun> runs) {
      print_in_order(runs, labels, description, printer);
      return printer.flush();
    };
    HARTLEY_ASSIGN(
        const uint64_t rows,
        measuring.run(*engine, {print, [&](const RowBlock&) { return opened.input->flowing(); }}));
    if (printer.lines() == 0)
      say("hartley: there are no results: the {} rows of {} fill no window", rows,
          opened.input->name());
    return printer.flush();
  }
};

}  // namespace

void add_measure(Command& root) {
  Command command = root.add("measure", "Measure a file or a pipe, with no daemon",
                             "hartley measure imu.csv --measure shannon:bins=32 --window 500");
  MeasureInput& measure = command.runs<MeasureInput>();
  measure.input.declare(command);
  declare_measures(command, measure.measures);
  command.more_arguments("SPEC", measure.measures.specs, "More measures");
  command.option("--format", "FORMAT", measure.format, "table (the default), csv or json");
  measure.device.declare(command);
}

}  // namespace hartley::cli
