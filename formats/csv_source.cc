// Plain tables in: an optional header, an optional time in the first column, and numbers.
#include <fast_float/fast_float.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "formats/description.h"
#include "formats/readers.h"
#include "kernels/codec/frame.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

constexpr size_t kLongestLine = size_t{4} << 20;

using Fields = std::vector<std::string_view>;

// Fields lose their spaces and outer quotes; quotes inside them stay doubled.
void split_fields(std::string_view line, char separator, Fields& fields) {
  fields.clear();
  bool quoted = false;
  for (size_t start = 0, at = 0; at <= line.size(); ++at) {
    if (at < line.size() && line[at] == '"') quoted = !quoted;
    if (at < line.size() && (quoted || line[at] != separator)) continue;
    std::string_view field = trim(line.substr(start, at - start));
    if (field.size() >= 2 && field.front() == '"' && field.back() == '"')
      field = field.substr(1, field.size() - 2);
    fields.push_back(field);
    start = at + 1;
  }
}

// A tab or a semicolon is seldom there by chance, whereas a comma may be a decimal point.
char choose_separator(std::string_view line) {
  Fields fields;
  for (const char separator : {'\t', ';'}) {
    split_fields(line, separator, fields);
    if (fields.size() > 1) return separator;
  }
  return ',';
}

// "Gyroscope X (deg/s)".
Channel channel_of(std::string_view title) {
  const size_t open = title.rfind(title.ends_with(']') ? '[' : '(');
  if (open == 0 || open == std::string_view::npos ||
      !(title.ends_with(')') || title.ends_with(']'))) {
    return {std::string(title)};
  }
  return {std::string(trim(title.substr(0, open))),
          std::string(title.substr(open + 1, title.size() - open - 2))};
}

std::string title_of(std::string_view field) {
  // csv_text() puts an apostrophe before text that looks like a formula.
  if (field.starts_with('\'') && field.find_first_of("=+-@") == 1) field.remove_prefix(1);
  std::string title(field);
  for (size_t at = 0; (at = title.find("\"\"", at)) != std::string::npos; ++at) title.erase(at, 1);
  return title;
}

bool is_time_name(std::string name) {
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return name == "time" || name == "timestamp" || name == "t";
}

// The decimal digits that lie between this unit and a ns.
std::optional<int> digits_of_unit(std::string_view unit) {
  if (unit == "s") return 9;
  if (unit == "ms") return 6;
  if (unit == "us" || unit == "µs") return 3;
  return unit == "ns" ? std::optional(0) : std::nullopt;
}

// Returns what is wrong with the text, or null.
template <typename T>
const char* parse_sample(std::string_view text, T& value) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  const char* const end = text.data() + text.size();
  if constexpr (std::is_integral_v<T>) {
    const auto [stop, problem] = std::from_chars(text.data(), end, value);
    return problem == std::errc() && stop == end ? nullptr
                                                 : "is not a whole number in the range of --dtype";
  } else {
    value = std::numeric_limits<T>::quiet_NaN();
    if (text.empty()) return nullptr;
    const auto [stop, problem] = fast_float::from_chars(text.data(), end, value);
    if (problem != std::errc() || stop != end) {
      return "is not a number; choose the columns of numbers with --columns, and use '.' for "
             "decimals";
    }
    if (std::abs(value) < 0x1p53) return nullptr;
    if (std::isinf(value) && std::isdigit(static_cast<unsigned char>(text.back())) != 0) {
      return "is too large for the sample type";
    }
    const bool whole = text.find_first_not_of("-0123456789") == std::string_view::npos;
    return std::is_same_v<T, double> && whole && fmt::format("{:.0f}", value) != text
               ? "would lose digits as f64; add --dtype i64 or --dtype u64"
               : nullptr;
  }
}

class CsvSource final : public Source {
 public:
  CsvSource(Input& input, Zone zone) : input_(input), zone_(zone) {}

  Status read_header(const SourceOptions& options) {
    HARTLEY_ASSIGN(pending_, next_line());
    if (!pending_) return error(Code::kInvalid, "{} is empty", input_.name());
    if (line_.starts_with("\xEF\xBB\xBF")) line_.remove_prefix(3);
    separator_ = choose_separator(line_);
    split_fields(line_, separator_, fields_);
    titles_.resize(fields_.size());
    const auto is_value = [&](std::string_view field) {
      double value = 0;
      return parse_sample(field, value) == nullptr || parse_number(field) || parse_time(field);
    };
    // A header has no values in it. A line with both is data, and its text is reported later.
    const auto values = std::ranges::count_if(
        fields_, [&](auto field) { return !field.empty() && is_value(field); });
    const bool names_time = is_time_name(channel_of(fields_[0]).name);
    if (values == 0 || names_time) {
      std::ranges::transform(fields_, titles_.begin(), title_of);
      HARTLEY_ASSIGN(pending_, next_line());
      split_fields(line_, separator_, fields_);
    }
    description_.type = options.type.value_or(SampleType::kF64);
    return choose_columns(options, find_time(options));
  }

  Result<RowBlock> next() override {
    RowBlock block{.first = end_};
    for (const uint32_t most = rows_per_frame(description_); block.rows < most; ++block.rows) {
      if (!std::exchange(pending_, false)) {
        HARTLEY_ASSIGN(const ByteView ahead, input_.peek(0));
        if (block.rows > 0 && text_of(ahead).find('\n') == std::string_view::npos &&
            !input_.flowing())
          break;
        HARTLEY_ASSIGN(const bool more, next_line());
        if (!more) break;
      }
      // In a table of one column, a blank line before a value is an empty field.
      pending_ = titles_.size() == 1 && blank_lines_ > 0;
      HARTLEY_TRY(parse_row(pending_ ? "" : line_, block));
      blank_lines_ = pending_ ? blank_lines_ - 1 : 0;
    }
    end_ = block.end();
    return block;
  }

 private:
  // Moves to the next line that is not blank.
  Result<bool> next_line() {
    for (size_t searched = 0;;) {
      HARTLEY_ASSIGN(const ByteView bytes, input_.peek(searched + 1));
      const std::string_view ahead = text_of(bytes);
      const size_t stop = ahead.find('\n', searched);
      if (stop == std::string_view::npos && ahead.size() > searched) {
        searched = ahead.size();
        if (searched <= kLongestLine) continue;
        return error(Code::kLimit, "{}: line {} is longer than {}; for raw samples give --dtype",
                     input_.name(), line_number_ + 1, format_size(kLongestLine));
      }
      line_ = ahead.substr(0, stop);
      if (ahead.empty()) return false;
      input_.skip(std::min(line_.size() + 1, ahead.size()));
      ++line_number_;
      searched = 0;
      if (line_.ends_with('\r')) line_.remove_suffix(1);
      if (line_.find('\r') != std::string_view::npos) {
        return error(
            Code::kInvalid,
            "{}: line {} holds a bare carriage return; save the file with LF or CRLF line ends",
            input_.name(), line_number_);
      }
      if (line_.find_first_not_of(' ') != std::string_view::npos) return true;
      blank_lines_ += titles_.empty() ? 0 : 1;
    }
  }

  // Returns whether the first column holds times.
  bool find_time(const SourceOptions& options) {
    const Channel first = channel_of(titles_[0]);
    const bool named = is_time_name(first.name);
    if (named) time_digits_ = digits_of_unit(first.unit);
    const bool dated = pending_ ? parse_time(fields_[0]).has_value() : named && !time_digits_;
    if (dated) time_digits_.reset();
    if (titles_.size() == 1 || !(dated || time_digits_)) {
      if (named && titles_.size() > 1 && options.columns.empty()) {
        notes_.push_back(
            fmt::format("the column {} names no unit, so it is read as a channel; call it 'time "
                        "(s)' to make it the clock",
                        quoted_text(titles_[0])));
      }
      return false;
    }
    if (options.rate) {
      notes_.emplace_back("--rate takes the place of the times in the first column");
    } else {
      description_.clock = {.kind = Clock::Kind::kTimestamps, .relative = !dated};
    }
    return true;
  }

  Status choose_columns(const SourceOptions& options, bool timed) {
    std::vector<std::string> names;
    for (size_t c = 0; c < titles_.size(); ++c) {
      const bool in_full = std::ranges::find(options.columns, titles_[c]) != options.columns.end();
      names.push_back(titles_[c].empty()
                          ? fmt::format("ch{}", static_cast<int>(c) - (timed ? 1 : 0))
                      : in_full ? titles_[c]
                                : channel_of(titles_[c]).name);
    }
    if (options.columns.empty()) {
      columns_.resize(titles_.size());
      std::iota(columns_.begin(), columns_.end(), 0);
    } else {
      Result<std::vector<uint32_t>> found = find_channels(names, options.columns);
      if (!found.ok()) return found.status().at(input_.name());
      columns_ = *std::move(found);
    }
    if (timed) std::erase(columns_, 0);
    if (columns_.empty())
      return error(Code::kUsage, "{}: column 0 is the clock; choose a column of samples",
                   input_.name());
    for (const uint32_t column : columns_)
      description_.channels.push_back(channel_of(titles_[column]));
    return {};
  }

  Status bad_field(uint32_t column, std::string_view problem) const {
    return error(Code::kInvalid, "{}: line {}, column {}{}: {} {}", input_.name(),
                 line_number_ - (pending_ ? blank_lines_ : 0), column + 1,
                 titles_[column].empty() ? "" : " " + quoted_text(titles_[column]),
                 quoted_text(fields_[column]), problem);
  }

  Status parse_row(std::string_view line, RowBlock& block) {
    split_fields(line, separator_, fields_);
    if (fields_.size() != titles_.size()) {
      return error(Code::kInvalid, "{}: line {} has {} fields where the first line has {}",
                   input_.name(), line_number_, fields_.size(), titles_.size());
    }
    if (description_.timestamped()) {
      const auto time =
          time_digits_ ? parse_scaled(fields_[0], *time_digits_) : parse_time(fields_[0], zone_);
      if (!time) return bad_field(0, "is not a time like those above it");
      block.times.push_back(*time);
    }
    return with_type(description_.type, [&]<typename T>(T value) {
      for (const uint32_t column : columns_) {
        if (const char* problem = parse_sample(fields_[column], value))
          return bad_field(column, problem);
        ByteWriter(block.samples).fixed(value);
      }
      return Status();
    });
  }

  Input& input_;
  const Zone zone_;
  char separator_ = ',';
  std::vector<std::string> titles_;  // One for each field; empty with no header.
  std::vector<uint32_t> columns_;
  std::optional<int> time_digits_;  // Set when times are numbers.

  std::string_view line_;  // In the input's buffer.
  bool pending_ = false;   // line_ is data that has not been parsed.
  uint64_t line_number_ = 0;
  uint64_t blank_lines_ = 0;  // Just before line_.
  Fields fields_;
  RowOffset end_;
};

}  // namespace

Result<std::unique_ptr<Source>> open_csv_source(Input& input, const SourceOptions& options) {
  auto source = std::make_unique<CsvSource>(input, options.zone);
  HARTLEY_TRY(source->read_header(options));
  return {std::move(source)};
}

}  // namespace hartley
