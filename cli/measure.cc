#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "cli/options.h"
#include "cli/printing.h"
#include "engine/offline.h"

namespace hartley::cli {
namespace {

// The rows of a window are held twice while the whole input is read.
uint64_t most_window_bytes() {
  rlimit allowed{RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &allowed);
  return std::min<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), allowed.rlim_cur) / 4;
}

Result<RowBlock> read_whole(const InputOptions::Opened& opened) {
  const uint64_t most =
      std::min(kMaxWindow,
               most_window_bytes() / (opened.source->description().row_bytes() + sizeof(int64_t)));
  for (RowBlock whole;;) {
    HARTLEY_ASSIGN(const RowBlock block, opened.source->next());
    if (block.rows == 0 && whole.rows == 0)
      return error(Code::kInvalid, "{} has no rows to measure", opened.input->name());
    if (block.rows == 0) return whole;
    if (whole.rows > 0 && block.first != whole.end())
      return error(Code::kGap,
                   "rows {} to {} are missing from {}, so it is not one window; give --window",
                   whole.end(), block.first, opened.input->name());
    extend(whole, block);
    if (whole.rows > most) {
      return error(
          Code::kUsage,
          "{} has more than {} rows, which is too many for one window; choose one with --window",
          opened.input->name(), most);
    }
  }
}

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

  Status run() {
    HARTLEY_ASSIGN(const Style style, parse_style(format, true));
    if (measures.specs.empty()) measures.specs = default_measures();
    HARTLEY_ASSIGN(const InputOptions::Opened opened, input.open());
    const Description& description = opened.source->description();
    // Once before any row is read, so that a wrong SPEC does not wait for a long input.
    WindowDefaults defaults{description.clock, measures.window, measures.hop, 1};
    HARTLEY_TRY(parse_measures(measures.specs, defaults).status());
    const bool whole =
        measures.window.empty() && !std::ranges::all_of(measures.specs, names_window);
    HARTLEY_ASSIGN(RowBlock block, whole ? read_whole(opened) : opened.source->next());
    defaults.rows = block.rows;
    HARTLEY_ASSIGN(const std::vector<MeasureSpec> specs, parse_measures(measures.specs, defaults));

    const size_t pool_bytes = Processor::pool_bytes(description, specs);
    if (pool_bytes > 2 * most_window_bytes()) {
      return error(Code::kLimit,
                   "the window is too large to hold: it needs {}, more than half of this machine's "
                   "memory; shorten --window",
                   format_size(pool_bytes));
    }
    HARTLEY_ASSIGN(const auto engine, device.start_engine(*opened.input, pool_bytes));
    ResultPrinter printer(style, false, description.clock.kind != Clock::Kind::kNone);
    std::vector<std::string> labels(specs.size());
    std::ranges::transform(specs, labels.begin(), &MeasureSpec::label);
    uint64_t rows = 0;
    // Windows start afresh behind missing rows, as they do behind a break.
    while (block.rows > 0) {
      Processor processor(*engine, description, block.first, std::nullopt,
                          {.results = [&](std::span<const WindowRun> runs) {
                            print_in_order(runs, labels, description, printer);
                            return printer.flush();
                          }});
      HARTLEY_TRY(processor.set_measures(specs));
      for (RowOffset end = block.first; block.rows > 0 && block.first == end;) {
        rows += block.rows;
        end = block.end();
        HARTLEY_TRY(processor.add(block));
        if (!opened.input->flowing()) HARTLEY_TRY(processor.catch_up());
        HARTLEY_ASSIGN(block, opened.source->next());
      }
      HARTLEY_TRY(processor.finish());
    }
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
