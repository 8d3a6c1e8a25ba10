#include "cli/printing.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "cli/command.h"
#include "formats/rows.h"
#include "kernels/core/text.h"

namespace hartley::cli {
namespace {

constexpr size_t kBufferBytes = size_t{256} << 10;
constexpr size_t kMostSparklines = 100'000;
constexpr size_t kMostHeldRows = 10'000;

size_t characters_in(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

void print_rows(const std::vector<std::vector<std::string>>& rows, std::vector<size_t>& widths) {
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t c = 0; c < row.size(); ++c)
      widths[c] = std::max(widths[c], characters_in(printable(row[c])));
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t c = 0; c < row.size(); ++c) {
      const std::string cell = printable(row[c]);
      line += cell + std::string(widths[c] + 2 - characters_in(cell), ' ');
    }
    print_line(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

}  // namespace

Result<Style> parse_style(std::string_view name, bool takes_csv) {
  constexpr std::array<std::string_view, 3> kNames = {"table", "json", "csv"};
  const auto known = std::span(kNames).first(takes_csv ? 3 : 2);
  const auto found = std::ranges::find(known, name);
  if (found == known.end()) return unknown_name("format", name, known);
  return static_cast<Style>(found - known.begin());
}

std::string json_text(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out += static_cast<unsigned char>(c) < ' ' ? fmt::format("\\u{:04x}", static_cast<int>(c))
                                               : std::string(1, c);
  }
  return out + '"';
}

std::string json_number(double value) {
  return std::isfinite(value) ? fmt::format("{}", value)
                              : fmt::format("\"{}\"", std::isnan(value) ? std::abs(value) : value);
}

std::string table_number(double value) {
  return fmt::format("{:.7g}", std::isnan(value) ? std::abs(value) : value);
}

void print_line(std::string_view line) {
  if (static const bool is_seen = isatty(STDOUT_FILENO) != 0; is_seen) erase_progress();
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fputc('\n', stdout);
}

Status flush_output() {
  return std::fflush(stdout) == 0 && std::ferror(stdout) == 0
             ? Status()
             : system_error("write", "standard output");
}

std::string time_text(const Clock& clock, int64_t time) {
  return clock.relative ? format_seconds(time) : format_time(time);
}

std::string json_time(const Clock& clock, int64_t time) {
  return clock.relative ? time_text(clock, time) : json_text(time_text(clock, time));
}

std::string short_bound(const std::string& bound) {
  constexpr size_t kLongest = 48;
  return bound.size() > kLongest ? bound.substr(0, kLongest) + "..." : bound;
}

void mention_approximate(const std::string& stream, const std::string& measure, RowOffset first) {
  say("hartley: stream '{}': some {} from row {} on are approximate, since rows were stored with "
      "loss",
      stream, measure.empty() ? "samples" : "results of " + printable(measure), first);
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  print_rows(rows, widths);
}

void TablePrinter::add(std::vector<std::string> row) {
  rows_.push_back(std::move(row));
  if (rows_.size() == kMostHeldRows) print_rows(std::exchange(rows_, {}), widths_);
}

Status TablePrinter::flush() {
  print_rows(std::exchange(rows_, {}), widths_);
  return flush_output();
}

ResultPrinter::ResultPrinter(Style style, bool streams, bool times, bool trends)
    : style_(style), streams_(streams), times_(times), trends_(trends) {
  if (style == Style::kCsv) {
    text_ = fmt::format("{}start,end,{}channel,channel_name,measure,value,reason\n",
                        streams ? "stream," : "", times ? "time," : "");
  } else if (style == Style::kTable) {
    text_ = fmt::format("{:<{}}{:>10} {:>10}  {:<{}}{:<16} {:>10}  {:<{}}MEASURE\n",
                        streams ? "STREAM" : "", streams ? 21 : 0, "START", "END",
                        times ? "TIME" : "", times ? 26 : 0, "CHANNEL", "VALUE",
                        trends ? "TREND" : "", trends ? Sparkline::kCells + 2 : 0);
  }
}

std::string ResultPrinter::escaped(std::string_view text) const {
  if (style_ == Style::kTable) return printable(text);
  return style_ == Style::kJson ? json_text(text) : csv_text(text);
}

void ResultPrinter::add(const Description& description, const std::string& measure,
                        const ResultBlock& block, uint32_t first, uint32_t end, bool provisional) {
  const std::string stream = escaped(description.name);
  const std::string label = escaped(measure);
  std::vector<std::string> names;
  for (uint32_t c = 0; c < block.channels; ++c)
    names.push_back(escaped(description.channel_name(c)));

  if (block.approximate && style_ == Style::kCsv &&
      approximate_.emplace(description.name, measure).second)
    mention_approximate(description.name, measure, block.first);
  for (uint32_t k = first; k < end; ++k) {
    std::string time = block.times.empty() ? "" : time_text(description.clock, block.times[k]);
    if (style_ == Style::kJson && !time.empty() && !description.clock.relative)
      time = json_text(time);
    for (uint32_t c = 0; c < block.channels; ++c) {
      const size_t index = (size_t{k} * block.channels + c) * block.width;
      const Reason reason = block.reasons[index];
      if (reason == Reason::kSaturated && !std::exchange(hinted_, true)) {
        say("hartley: hint: {} is saturated at row {}: {}", printable(description.channel_name(c)),
            block.start_of(k), explain(reason));
      }
      add_line({stream,
                block.start_of(k),
                block.start_of(k) + block.window,
                time,
                c,
                names[c],
                label,
                {&block.values[index], block.width},
                reason == Reason::kSaturated ? "" : explain(reason),
                provisional,
                block.approximate});
    }
    // A failure stays with the stream, for flush() to report.
    if (text_.size() >= kBufferBytes) static_cast<void>(flush());
  }
}

void ResultPrinter::add_value(const Line& line) {
  const auto out = std::back_inserter(text_);
  const bool is_list = line.values.size() > 1;
  if (is_list && style_ == Style::kJson) text_ += '[';
  for (const double& own : line.values) {
    if (&own != line.values.data()) text_ += style_ == Style::kJson ? ',' : ' ';
    const double value = std::isnan(own) ? std::abs(own) : own;
    if (style_ == Style::kJson) {
      text_ += json_number(value);
    } else if (style_ == Style::kCsv || is_list) {
      fmt::format_to(out, "{}", value);
    } else if (value == 0 || (std::abs(value) >= 0.01 && std::abs(value) < 100)) {
      fmt::format_to(out, "{:>10.6f}", value);
    } else {
      fmt::format_to(out, "{:>10.7g}", value);
    }
  }
  if (is_list && style_ == Style::kJson) text_ += ']';
}

void ResultPrinter::add_line(const Line& line) {
  ++lines_;
  const auto out = std::back_inserter(text_);
  if (style_ == Style::kJson) {
    text_ += '{';
    if (streams_) fmt::format_to(out, "\"stream\":{},", line.stream);
    fmt::format_to(out, R"("start":{},"end":{},)", line.start, line.end);
    if (!line.time.empty()) fmt::format_to(out, "\"time\":{},", line.time);
    fmt::format_to(out, R"("channel":{},"channel_name":{},"measure":{},"value":)", line.channel,
                   line.channel_name, line.measure);
    add_value(line);
    if (!line.reason.empty()) fmt::format_to(out, ",\"reason\":{}", json_text(line.reason));
    if (line.approximate) text_ += ",\"approximate\":true";
    text_ += line.provisional ? ",\"provisional\":true}" : "}";
  } else if (style_ == Style::kCsv) {
    if (streams_) text_ += line.stream + ',';
    fmt::format_to(out, "{},{},{}{}{},{},{},", line.start, line.end, line.time, times_ ? "," : "",
                   line.channel, line.channel_name, line.measure);
    add_value(line);
    text_ += ',' + csv_text(line.reason);
  } else {
    if (streams_) fmt::format_to(out, "{:<20} ", line.stream);
    fmt::format_to(out, "{:>10} {:>10}  ", line.start.value, line.end.value);
    if (times_) fmt::format_to(out, "{:<24}  ", line.time);
    fmt::format_to(out, "{:<16} ", line.channel_name);
    add_value(line);
    if (trends_ && line.values.size() == 1) {
      // Streams come and go under a pattern.
      if (sparklines_.size() > kMostSparklines) sparklines_.clear();
      text_ += "  " + sparklines_[{line.stream, line.measure, line.channel}].add(line.values[0]);
    }
    text_ += "  " + line.measure;
    if (!line.reason.empty()) fmt::format_to(out, "  ({})", line.reason);
    if (line.approximate) text_ += "  (approximate)";
  }
  text_ += '\n';
}

Status ResultPrinter::flush() {
  if (static const bool is_seen = isatty(STDOUT_FILENO) != 0; is_seen && !text_.empty())
    erase_progress();
  std::fwrite(text_.data(), 1, text_.size(), stdout);
  text_.clear();
  return flush_output();
}

}  // namespace hartley::cli
