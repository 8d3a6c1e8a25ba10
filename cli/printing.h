// Results and tables on the standard output.
#pragma once

#include <set>

#include "cli/sparkline.h"
#include "hartley/types.h"

namespace hartley::cli {

enum class Style : uint8_t { kTable, kJson, kCsv };
Result<Style> parse_style(std::string_view name, bool takes_csv);

// In quotes, escaped.
std::string json_text(std::string_view text);
// One that is not finite is the text "nan", "inf" or "-inf".
std::string json_number(double value);
// Up to seven digits.
std::string table_number(double value);
// A failure stays with the standard output, for flush_output() to report.
void print_line(std::string_view line);
Status flush_output();
// RFC 3339, or seconds on a clock that counts from an unknown start.
std::string time_text(const Clock& clock, int64_t time);
// The first of those in quotes, or the second as a number.
std::string json_time(const Clock& clock, int64_t time);

// An error bound, with a long list of them cut short.
std::string short_bound(const std::string& bound);

// On the standard error, for output that has no place to mark it. With no measure, of the samples.
void mention_approximate(const std::string& stream, const std::string& measure, RowOffset first);

// Columns as wide as their cells. The first row is the header.
void print_table(const std::vector<std::vector<std::string>>& rows);

// The same for rows that keep coming. A column widens when a later cell needs it to.
class TablePrinter {
 public:
  void add(std::vector<std::string> row);
  Status flush();

 private:
  std::vector<std::vector<std::string>> rows_;  // Not yet printed.
  std::vector<size_t> widths_;
};

// One line for each window and channel.
class ResultPrinter {
 public:
  // With `streams`, each line names its stream; with `times`, tables and CSV have a column for the
  // time; with `trends`, tables have one for a sparkline.
  ResultPrinter(Style style, bool streams, bool times, bool trends = false);

  // The windows [first, end) of the block. JSON marks those that are provisional, and it and a
  // table those that are approximate.
  void add(const Description& description, const std::string& measure, const ResultBlock& block,
           uint32_t first, uint32_t end, bool provisional = false);
  Status flush();
  uint64_t lines() const { return lines_; }

 private:
  struct Line {
    const std::string& stream;
    RowOffset start;
    RowOffset end;
    const std::string& time;
    uint32_t channel;
    const std::string& channel_name;
    const std::string& measure;
    std::span<const double> values;  // Several for a histogram.
    std::string_view reason;
    bool provisional;
    bool approximate;
  };

  std::string escaped(std::string_view text) const;
  void add_value(const Line& line);
  void add_line(const Line& line);

  const Style style_;
  const bool streams_;
  const bool times_;
  const bool trends_;
  std::map<std::tuple<std::string, std::string, uint32_t>, Sparkline> sparklines_;
  std::string text_;
  uint64_t lines_ = 0;
  bool hinted_ = false;
  std::set<std::pair<std::string, std::string>> approximate_;  // Streams and measures, for CSV.
};

}  // namespace hartley::cli
