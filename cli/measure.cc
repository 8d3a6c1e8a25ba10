#include <algorithm>

#include "cli/options.h"
#include "cli/plot.h"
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
  OutputOptions picture;

  Status run() const {
    HARTLEY_ASSIGN(const Style style, parse_style(format, true));
    std::unique_ptr<Output> file;
    if (!picture.path.empty()) {
      if (!lower_case(picture.path).ends_with(".svg"))
        return error(Code::kUsage, "--plot draws SVG, so its file must end in .svg");
      HARTLEY_ASSIGN(file, picture.create(Format::kCsv));
    }
    HARTLEY_ASSIGN(const std::vector<InputOptions::Opened> parts, input.open_parts());
    ResultPrinter printer(style, false,
                          parts[0].source->description().clock.kind != Clock::Kind::kNone);
    Plot plot;
    for (const InputOptions::Opened& part : parts)
      HARTLEY_TRY(measure(part, printer, file ? &plot : nullptr));
    if (!file) return {};
    HARTLEY_TRY(file->write(bytes_of(plot.svg(parts[0].input->name()))));
    return file->commit();
  }

  static Status check_drawable(const Description& description, std::span<const MeasureSpec> specs) {
    if (std::ranges::any_of(specs, [](auto& spec) { return spec.measure->width() > 1; }))
      return error(Code::kUsage,
                   "--plot draws one number for each window, and a histogram has more");
    if (description.channel_count() > Plot::kMostChannels) {
      say("hartley: the plot has the first {} of {} channels; --columns chooses others",
          Plot::kMostChannels, description.channel_count());
    }
    return {};
  }

  Status measure(const InputOptions::Opened& opened, ResultPrinter& printer, Plot* plot) const {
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
    std::vector<std::string> labels(specs.size());
    std::ranges::transform(specs, labels.begin(), &MeasureSpec::label);
    if (plot != nullptr) HARTLEY_TRY(check_drawable(description, specs));
    const size_t first_panel = plot != nullptr ? plot->add_panels(description, labels) : 0;
    const uint64_t lines_before = printer.lines();
    const auto print = [&](std::span<const WindowRun> runs) {
      for (const WindowRun& run : runs) {
        if (plot != nullptr) plot->add(first_panel + run.results.measure, run.results);
      }
      print_in_order(runs, labels, description, printer);
      return printer.flush();
    };
    HARTLEY_ASSIGN(
        const uint64_t rows,
        measuring.run(*engine, {print, [&](const RowBlock&) { return opened.input->flowing(); }}));
    if (printer.lines() == lines_before)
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
  command.option("--plot", "FILE.svg", measure.picture.path, "Also draw the results over time");
  command.flag("--force", measure.picture.force, "Replace the plot if it exists");
  measure.device.declare(command);
}

}  // namespace hartley::cli
