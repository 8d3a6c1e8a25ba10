#include <cmath>

#include "cli/options.h"
#include "cli/printing.h"
#include "formats/description.h"

namespace hartley::cli {
namespace {

// One line for each point and channel.
class SeriesPrinter {
 public:
  // With `steps`, a point has a count, min, mean and max instead of an end and a value.
  SeriesPrinter(Style style, bool streams, bool times, bool steps, bool measures) : style_(style) {
    shown_.fill(true);
    shown_[kStream] = streams || style != Style::kTable;
    shown_[kMeasure] = measures;
    shown_[kChannel] = style != Style::kTable;
    shown_[kTime] = times || style == Style::kJson;
    shown_[kApproximate] = style == Style::kJson;
    shown_[kLastTime] = steps && style == Style::kJson;
    for (const Column column : {kEnd, kValue}) shown_[column] = !steps;
    for (const Column column : {kCount, kMin, kMean, kMax}) shown_[column] = steps;
    Cells header;
    for (size_t c = 0; c < header.size(); ++c) {
      header[c] = style == Style::kTable && c == kChannelName ? "channel" : kNames[c];
      for (char& letter : header[c]) {
        if (style == Style::kTable) letter = static_cast<char>(std::toupper(letter));
      }
    }
    if (style != Style::kJson) add_line(header);
  }

  void add(const Series& series, const Clock& clock) {
    const bool has_steps = !series.counts.empty();
    const auto time_cell = [&](const std::vector<int64_t>& times, size_t point) {
      if (times.empty()) return std::string();
      return (style_ == Style::kJson ? json_time : time_text)(clock, times[point]);
    };
    Cells cells;
    cells[kStream] = escaped(series.stream);
    if (!series.measure.empty()) cells[kMeasure] = escaped(series.measure);
    if (series.approximate) cells[kApproximate] = "true";
    is_mentioned_ = is_mentioned_ && series.continues;
    if (series.approximate && style_ != Style::kJson && !series.offsets.empty() &&
        !std::exchange(is_mentioned_, true))
      mention_approximate(series.stream, series.measure, RowOffset(series.offsets[0]));
    for (size_t point = 0; point < series.offsets.size(); ++point) {
      cells[kStart] = std::to_string(series.offsets[point]);
      cells[kEnd] = std::to_string(series.offsets[point] + std::max<uint64_t>(series.window, 1));
      cells[kCount] = std::to_string(has_steps ? series.counts[point] : 1);
      cells[kTime] = time_cell(series.times, point);
      cells[kLastTime] = has_steps ? time_cell(series.last_times, point) : cells[kTime];
      for (size_t c = 0; c < series.channels.size(); ++c) {
        const size_t at = point * series.values_per_point() + c * series.width;
        const auto numbers_of = [&](const std::vector<double>& all) {
          return numbers(std::span(all).subspan(at, series.width));
        };
        cells[kChannel] = std::to_string(series.channels[c]);
        cells[kChannelName] = escaped(series.channel_names[c]);
        cells[kValue] = cells[kMean] = numbers_of(series.mean);
        cells[kMin] = has_steps ? numbers_of(series.min) : cells[kMean];
        cells[kMax] = has_steps ? numbers_of(series.max) : cells[kMean];
        add_line(cells);
      }
    }
  }

  Status flush() { return table_.flush(); }

 private:
  enum Column : uint8_t {
    kStream,
    kStart,
    kEnd,
    kCount,
    kTime,
    kLastTime,
    kChannel,
    kChannelName,
    kValue,
    kMin,
    kMean,
    kMax,
    kMeasure,
    kApproximate
  };
  static constexpr std::array kNames = {
      "stream",       "start", "end", "count", "time", "last_time", "channel",
      "channel_name", "value", "min", "mean",  "max",  "measure",   "approximate"};
  // One that is empty does not apply.
  using Cells = std::array<std::string, kNames.size()>;

  std::string escaped(const std::string& text) const {
    if (style_ == Style::kTable) return text;
    return style_ == Style::kJson ? json_text(text) : csv_text(text);
  }

  std::string numbers(std::span<const double> values) const {
    const bool is_json = style_ == Style::kJson;
    std::string text;
    for (const double value : values) {
      if (!text.empty()) text += is_json ? ',' : ' ';
      const bool is_exact = is_json || (style_ == Style::kCsv && std::isfinite(value));
      text += is_exact ? json_number(value) : table_number(value);
    }
    return is_json && values.size() > 1 ? '[' + text + ']' : text;
  }

  void add_line(const Cells& cells) {
    std::vector<std::string> row;
    std::string line;
    for (size_t c = 0; c < cells.size(); ++c) {
      if (!shown_[c]) continue;
      if (style_ == Style::kTable) {
        row.push_back(cells[c].empty() ? "-" : cells[c]);
      } else if (style_ == Style::kCsv) {
        line.append(cells[c]).push_back(',');
      } else if (!cells[c].empty()) {
        fmt::format_to(std::back_inserter(line), "\"{}\":{},", kNames[c], cells[c]);
      }
    }
    if (style_ == Style::kTable) return table_.add(std::move(row));
    line.pop_back();
    print_line(style_ == Style::kJson ? '{' + line + '}' : line);
  }

  const Style style_;
  std::array<bool, kNames.size()> shown_{};
  TablePrinter table_;
  bool is_mentioned_ = false;  // That the series in hand is approximate.
};

struct RunQuery {
  Query query;
  RangeOptions range;
  std::vector<std::string> labels;
  std::vector<std::string> channels;
  std::string step;
  std::string points;
  std::string format = "table";
  ServerOptions server;

  Status run() {
    const std::string& name = query.stream;
    HARTLEY_TRY(is_pattern(name) ? check_pattern(name) : check_stream_name(name));
    HARTLEY_ASSIGN(const Style style, parse_style(format, true));
    HARTLEY_TRY(parse());
    HARTLEY_ASSIGN(const Client client, server.connect());
    HARTLEY_ASSIGN(const RangeOptions::Ends ends, range.parse(client, name));
    query.from = ends.from;
    query.to = ends.to;

    std::map<std::string, Clock> clocks;
    HARTLEY_ASSIGN(const std::vector<StreamInfo> streams, client.list_streams(name, query.labels));
    bool times = false;
    for (const StreamInfo& stream : streams) {
      clocks[stream.id] = stream.description.clock;
      times |= stream.description.clock.kind != Clock::Kind::kNone;
    }
    const bool has_measures = !query.measures.empty() || !query.trial.specs.empty();
    // A query that is refused prints no header.
    std::optional<SeriesPrinter> printer;
    const auto started = [&]() -> SeriesPrinter& {
      return printer ? *printer
                     : printer.emplace(style, is_pattern(name), times, !(step + points).empty(),
                                       has_measures);
    };
    bool has_points = false;
    const Status outcome = client.query(query, [&](const Series& series) -> Status {
      if (!clocks.contains(series.stream_id)) {
        HARTLEY_ASSIGN(const StreamInfo stream, client.get_stream(series.stream));
        clocks[series.stream_id] = stream.description.clock;
      }
      for (const Gap& gap : series.gaps) {
        say("hartley: stream '{}' has no {} from row {} to {}: {}", series.stream,
            series.measure.empty() ? "samples" : "results of " + printable(series.measure),
            gap.first, gap.end, gap.cause.message());
      }
      has_points |= !series.offsets.empty();
      started().add(series, clocks[series.stream_id]);
      return flush_output();
    });
    if (printer || outcome.ok()) HARTLEY_TRY(started().flush());
    HARTLEY_TRY(outcome);
    range.mention_unsuited(streams);
    if (!has_points) say("hartley: there are no points: no stream matches, or the range has none");
    return {};
  }

  Status parse() {
    HARTLEY_ASSIGN(query.labels, parse_labels(labels));
    for (const std::string& channel : channels) {
      if (const std::optional<uint64_t> index = parse_count(channel);
          index && *index <= UINT32_MAX) {
        query.channels.push_back(*index);
      } else {
        query.channel_names.push_back(channel);
      }
    }
    if (query.trial.specs.empty() && !(query.trial.window + query.trial.hop).empty())
      return error(Code::kUsage, "--window and --hop go with --try; a stored measure has its own");
    if (!step.empty() && !points.empty())
      return error(Code::kUsage, "give either --step or --points, not both");
    if (!points.empty()) {
      HARTLEY_ASSIGN(query.points, parse_option_count("--points", points, 1, 1'000'000));
    }
    if (step.empty()) return {};
    if (const std::optional<uint64_t> rows = parse_count(step)) {
      query.step_rows = *rows;
    } else if (const Result<Duration> span = parse_duration(step); span.ok()) {
      query.step_time = *span;
    }
    if (query.step_rows > 0 || query.step_time > Duration()) return {};
    return error(Code::kUsage, "--step takes rows or a duration such as 10s, above 0, and not {}",
                 quoted_text(step));
  }
};

}  // namespace

void add_query(Command& root) {
  Command command = root.add("query", "Print a range of samples or results, whole or in steps",
                             "hartley query 'rig/*' --measure std --from now-1d --step 1h");
  RunQuery& run = command.runs<RunQuery>();
  Query& query = run.query;
  command.argument("STREAM", query.stream, "A name, or a pattern with * and ?");
  command.option("--label", "KEY=VALUE", run.labels, "Only streams with this label");
  run.range.declare(command);
  command.option("--channel", "NAME", run.channels,
                 "Only this channel, by index or by a pattern for its name");
  command.option("--measure", "NAME", query.measures,
                 "Stored results, by their name, kind or SPEC; * is all");
  command.flag("--samples", query.samples,
               "The samples in their units, which is the default with no --measure or --try");
  command.option("--try", "SPEC", query.trial.specs,
                 "A measure to compute from the stored rows, this once");
  command.option("--window", "N", query.trial.window, "For --try: rows, or a duration such as 2s");
  command.option("--hop", "N", query.trial.hop, "Likewise (default: the window)");
  command.option("--step", "N", run.step,
                 "Give min, mean and max for each this many rows, or each duration");
  command.option("--points", "N", run.points, "The same, with a step that gives up to this many");
  command.option("--format", "FORMAT", run.format, "table (the default), csv or json");
  run.server.declare(command);
}

}  // namespace hartley::cli
