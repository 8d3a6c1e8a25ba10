#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/options.h"
#include "cli/printing.h"
#include "engine/offline.h"
#include "kernels/measures/binning.h"

namespace hartley::cli {
namespace {

using MeasurePtr = std::shared_ptr<const Measure>;
constexpr size_t kBarWidth = 40;

Result<MeasurePtr> measure_of(const std::string& spec) {
  HARTLEY_ASSIGN(const MeasureSpec parsed, parse_measure(spec, {}));
  return parsed.measure;
}

// With the digits that tell it from the bin's other edge.
std::string edge_text(double edge, Range bin) {
  return bin.high - bin.low > 1e-4 * std::abs(edge) && std::abs(edge) < 1e7
             ? fmt::format("{:.8g}", edge)
             : fmt::format("{}", edge);
}

struct ChannelCounts {
  Range extremes{kInfinity, -kInfinity};
  MeasurePtr histogram;
  std::vector<Range> bins;
  std::vector<uint64_t> counts;
  uint64_t missing = 0;
};

// Gives an input's blocks, and then gives them again.
class Replay {
 public:
  Replay(const InputOptions& options, InputOptions::Opened opened)
      : options_(options), opened_(std::move(opened)) {}

  // A pipe's blocks are kept if they are needed `again`.
  Status each_block(bool again, const std::function<Status(const RowBlock&)>& use) {
    if (passes_++ > 0 && can_reopen()) {
      opened_ = {};
      InputOptions quiet = options_;
      quiet.is_quiet = true;
      HARTLEY_ASSIGN(opened_, quiet.open());
    } else if (passes_ > 1) {
      for (const RowBlock& block : kept_) HARTLEY_TRY(use(block));
      return {};
    }
    for (uint64_t bytes = 0;;) {
      HARTLEY_ASSIGN(RowBlock block, opened_.source->next());
      if (block.rows == 0) return {};
      HARTLEY_TRY(use(block));
      if (!again || can_reopen()) continue;
      if ((bytes += block.samples.size()) > most_held_bytes())
        return error(Code::kUsage,
                     "the pipe is too long to keep while its range is found; give --range");
      kept_.push_back({block.first, block.rows, std::move(block.samples)});
    }
  }

 private:
  bool can_reopen() const { return options_.path != "-" && opened_.input->size(); }

  const InputOptions& options_;
  InputOptions::Opened opened_;
  std::vector<RowBlock> kept_;
  int passes_ = 0;
};

// Runs each channel's measures on each block, and gives their runs to `take`.
template <typename MeasuresOf, typename Take>
Status sweep(Engine& engine, const Description& description, Replay& replay, bool again,
             MeasuresOf measures_of, Take take) {
  const uint32_t width = width_of(description.type);
  JobQueue queue(engine);
  uint64_t taken = 0;
  const auto take_one = [&] { take(taken++ % description.channel_count(), queue.take()->runs); };
  HARTLEY_TRY(replay.each_block(again, [&](const RowBlock& block) {
    for (uint64_t first = 0; first < block.rows; first += kMaxWindow) {
      const uint64_t rows = std::min(kMaxWindow, block.rows - first);
      const SpanList part(
          ByteView(block.samples)
              .subspan(first * description.row_bytes(), rows * description.row_bytes()));
      for (uint32_t c = 0; c < description.channel_count(); ++c) {
        const auto samples = std::make_shared<Bytes>(rows * width);
        part.gather_channel(width, description.channel_count(), c, samples->data());
        const JobPtr job = Job::measuring(
            Layout::of({.type = description.type, .channels = {description.channels[c]}}),
            SpanList(*samples), measures_of(c));
        job->owner = samples;
        queue.add(job);
        while (queue.full()) take_one();
      }
    }
    return Status();
  }));
  while (!queue.empty()) take_one();
  return {};
}

struct Histogram {
  InputOptions input;
  std::string bins;
  std::string range;
  std::string edges;
  std::string intervals;
  std::string format = "table";
  DeviceOption device;

  Status run() const {
    HARTLEY_ASSIGN(const Style style, parse_style(format, true));
    if (std::ranges::count(std::array{bins.empty(), edges.empty(), intervals.empty()}, false) != 1)
      return error(Code::kUsage,
                   "give one of --bins N, --edges A,B,... and --intervals LO..HI,...");
    if (!range.empty() && bins.empty()) return error(Code::kUsage, "--range goes with --bins");
    ChannelCounts fixed;
    HARTLEY_TRY(set_bins(range.empty() && !bins.empty() ? "0..1" : range, fixed));
    HARTLEY_ASSIGN(InputOptions::Opened opened, input.open());
    const Description description = opened.source->description();
    HARTLEY_ASSIGN(const auto engine,
                   device.start_engine(*opened.input, Processor::pool_bytes(description, {})));
    HARTLEY_TRY(Pipeline::check_results(description, {fixed.histogram}));
    Replay replay(input, std::move(opened));
    std::vector<ChannelCounts> channels(description.channel_count(), fixed);
    if (!bins.empty() && range.empty())
      HARTLEY_TRY(find_ranges(*engine, description, replay, channels));

    HARTLEY_ASSIGN(const MeasurePtr missing, measure_of("missing"));
    uint64_t rows = 0;
    HARTLEY_TRY(sweep(
        *engine, description, replay, false,
        [&](uint32_t c) { return std::array{channels[c].histogram, missing}; },
        [&](uint32_t c, std::span<const WindowRun> runs) {
          const uint64_t length = runs[0].results.window;
          rows += c == 0 ? length : 0;
          for (size_t i = 0; i < channels[c].counts.size(); ++i)
            channels[c].counts[i] += static_cast<uint64_t>(runs[0].results.values[i]);
          channels[c].missing +=
              std::llround(runs[1].results.values[0] * static_cast<double>(length));
        }));
    if (rows == 0) return error(Code::kInvalid, "{} has no rows to count", printable(input.path));
    print(style, description, channels, rows);
    return flush_output();
  }

  Status set_bins(const std::string& own_range, ChannelCounts& channel) const {
    std::string list = edges + intervals;
    std::ranges::replace(list, ',', '/');
    if ((bins + own_range).find(',') != std::string::npos)
      return error(Code::kUsage, "--bins takes one number, and --range one LO..HI");
    const std::string keys =
        !bins.empty() ? fmt::format("bins={},range={},nan=omit", bins, own_range)
                      : fmt::format("{}={},nan=omit", edges.empty() ? "intervals" : "edges", list);
    HARTLEY_ASSIGN(Parameters parameters, Parameters::parse(keys));
    HARTLEY_ASSIGN(channel.histogram, make_measure("histogram", parameters, {}));
    channel.counts.assign(channel.histogram->width(), 0);
    channel.bins.clear();
    const std::vector<std::string_view> parts = split(list, '/');
    const auto edge = [&](uint32_t i) {
      if (bins.empty()) return parse_number(trim(parts[i])).value_or(0);
      const Range ends = parse_range(own_range).value_or(Range());
      return i == channel.counts.size()
                 ? ends.high
                 : EqualBins::over(ends.low, ends.high, channel.counts.size()).edge(i);
    };
    for (uint32_t i = 0; i < channel.counts.size(); ++i)
      channel.bins.push_back(intervals.empty() ? Range{edge(i), edge(i + 1)}
                                               : parse_range(parts[i]).value_or(Range()));
    return {};
  }

  Status find_ranges(Engine& engine, const Description& description, Replay& replay,
                     std::vector<ChannelCounts>& channels) const {
    HARTLEY_ASSIGN(const MeasurePtr least, measure_of("min:nan=omit"));
    HARTLEY_ASSIGN(const MeasurePtr greatest, measure_of("max:nan=omit"));
    HARTLEY_TRY(sweep(
        engine, description, replay, true, [&](uint32_t) { return std::array{least, greatest}; },
        [&](uint32_t c, std::span<const WindowRun> runs) {
          Range& own = channels[c].extremes;
          own = {std::fmin(own.low, runs[0].results.values[0]),
                 std::fmax(own.high, runs[1].results.values[0])};
        }));
    for (size_t c = 0; c < channels.size(); ++c) {
      const auto [low, high] = channels[c].extremes;
      if (low > high) continue;
      const EqualBins spanned = EqualBins::spanning(low, high, 1);
      if (!spanned.finite() || spanned.low == spanned.high) {
        return error(Code::kInvalid,
                     "{} runs from {} to {}, which cannot be cut into bins; give --range",
                     printable(description.channel_name(c)), low, high);
      }
      HARTLEY_TRY(set_bins(fmt::format("{}..{}", spanned.low, spanned.high), channels[c]));
    }
    return {};
  }

  void print(Style style, const Description& description, std::span<const ChannelCounts> channels,
             uint64_t rows) const {
    std::vector<std::vector<std::string>> table = {{"CHANNEL", "LOW", "HIGH", "COUNT"}};
    if (style == Style::kCsv) fmt::print("channel,channel_name,low,high,count\n");
    for (size_t c = 0; c < channels.size(); ++c) {
      const ChannelCounts& own = channels[c];
      const std::string name = description.channel_name(c);
      const uint64_t most = std::max<uint64_t>(std::ranges::max(own.counts), 1);
      std::vector<std::string> pairs;
      for (size_t i = 0; i < own.counts.size(); ++i) {
        const auto [low, high] = own.bins[i];
        if (style == Style::kJson) {
          pairs.push_back(fmt::format("[{},{}]", json_number(low), json_number(high)));
        } else if (style == Style::kCsv) {
          fmt::print("{},{},{},{},{}\n", c, csv_text(name), low, high, own.counts[i]);
        } else {
          table.push_back({name, edge_text(low, own.bins[i]), edge_text(high, own.bins[i]),
                           std::to_string(own.counts[i]),
                           std::string(ceil_div(own.counts[i] * kBarWidth, most), '#')});
        }
      }
      if (style == Style::kJson) {
        fmt::print(
            R"({{"start":0,"end":{},"channel":{},"channel_name":{},"measure":{},"value":[{}],"bins":[{}],"missing":{}}})"
            "\n",
            rows, c, json_text(name), json_text("histogram:" + own.histogram->parameters()),
            fmt::join(own.counts, ","), fmt::join(pairs, ","), own.missing);
      }
      const uint64_t outside =
          intervals.empty()
              ? rows - std::accumulate(own.counts.begin(), own.counts.end(), own.missing)
              : 0;
      if (own.missing > 0)
        say("hartley: {}: not counted for being NaN: {}", printable(name), own.missing);
      if (outside > 0) say("hartley: {}: outside the bins: {}", printable(name), outside);
    }
    if (style == Style::kTable) print_table(table);
  }
};

}  // namespace

void add_histogram(Command& root) {
  Command command = root.add("histogram", "Count each channel's values in bins, with no daemon",
                             "hartley histogram imu.csv --columns 1 --bins 20");
  Histogram& histogram = command.runs<Histogram>();
  histogram.input.declare(command);
  command.option("--bins", "N", histogram.bins, "Equal bins");
  command.option("--range", "LO..HI", histogram.range, "Of those (default: each channel's own)");
  command.option("--edges", "A,B,...", histogram.edges,
                 "Rising edges; the last bin includes its end");
  command.option("--intervals", "LO..HI,...", histogram.intervals,
                 "In any order, with overlaps or gaps; none includes its end");
  command.option("--format", "FORMAT", histogram.format, "table (the default), csv or json");
  histogram.device.declare(command);
}

}  // namespace hartley::cli
