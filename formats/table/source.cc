// A table's rows, once its layout is known. A line is either read whole, or skipped with a note, or
// an error.
#include <fast_float/fast_float.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "formats/readers.h"
#include "formats/table/plain_rows.h"
#include "kernels/codec/frame.h"
#include "kernels/core/error.h"

namespace hartley::table {
namespace {

constexpr uint64_t kLongestFooter = 100;

// Whether all of the text is a number that needs no second look.
template <typename T>
bool parse_plain(std::string_view text, char decimal, T& value) {
  const char* const end = text.data() + text.size();
  if constexpr (std::is_integral_v<T>) {
    const auto [stop, problem] = std::from_chars(text.data(), end, value);
    return problem == std::errc() && stop == end;
  } else {
    const auto [stop, problem] = fast_float::from_chars_advanced(
        text.data(), end, value, fast_float::parse_options(fast_float::general, decimal));
    return problem == std::errc() && stop == end && std::abs(value) < 0x1p53;
  }
}

// Of a number as C spells it. Returns what is wrong with it, or null.
template <typename T>
const char* convert(std::string_view number, T& value) {
  if constexpr (std::is_integral_v<T>) {
    const size_t point = number.find('.');
    if (point != std::string_view::npos &&
        number.find_first_not_of('0', point + 1) == std::string_view::npos)
      number = number.substr(0, point);
    return parse_plain(number, '.', value) ? nullptr
                                           : "is not a whole number in the range of --dtype";
  } else {
    if (parse_plain(number, '.', value)) return nullptr;
    if (std::isinf(value) && std::isdigit(static_cast<unsigned char>(number.back())) != 0)
      return "is too large for the sample type";
    const bool is_whole = number.find_first_not_of("-0123456789") == std::string_view::npos;
    return std::is_same_v<T, double> && is_whole && fmt::format("{:.0f}", value) != number
               ? "would lose digits as f64; add --dtype i64 or --dtype u64"
               : nullptr;
  }
}

// Lines of one kind that were left out.
struct Tally {
  uint64_t count = 0;
  uint64_t first = 0;

  void add(uint64_t line) { first = count++ == 0 ? line : first; }
};

class TableSource final : public Source {
 public:
  TableSource(Input& input, const SourceOptions& options, Missing missing, Layout layout)
      : input_(input),
        options_(options),
        missing_(std::move(missing)),
        layout_(std::move(layout)),
        plain_(layout_, missing_),
        line_(layout_.first_line) {
    description_ = layout_.description;
    if (layout_.time) times_.emplace(*layout_.time, options.zone);
  }

  Result<RowBlock> next() override {
    RowBlock block{.first = end_};
    const Status status =
        with_type(description_.type, [&]<typename T>(T) { return fill<T>(block); });
    if (!status.ok()) return status.at(input_.name());
    block.samples.resize(block.rows * description_.row_bytes());
    end_ = block.end();
    if (block.rows == 0 && !std::exchange(has_ended_, true)) note_what_was_left_out();
    return block;
  }

 private:
  template <typename T>
  Status fill(RowBlock& block) {
    const size_t row_bytes = description_.row_bytes();
    for (const uint32_t most = rows_per_frame(description_); block.rows < most;) {
      HARTLEY_ASSIGN(const ByteView ahead, input_.peek(0));
      if (take_plain_rows(text_of(ahead), most, block)) continue;
      std::optional<Record> record = layout_.splitter.split(text_of(ahead), false, fields_);
      if (!record || record->bytes > kLongestLine) {
        if (block.rows > 0 && !input_.flowing()) break;
        HARTLEY_ASSIGN(record, peek_record(input_, layout_.splitter, line_, fields_));
        if (!record) break;
      }
      make_room(block, most, row_bytes);
      if (!is_skipped(record->text)) {
        const uint64_t missing_before = missing_count_;
        Status row = check_shape(*record);
        if (row.ok()) row = parse_row<T>(&block.samples[block.rows * row_bytes], block);
        if (!row.ok()) {
          missing_count_ = missing_before;
          HARTLEY_TRY(set_aside(*record, std::move(row)));
        } else if (footer_.count > 0) {
          return footer_fault_;
        } else {
          note_if_cut(*record);
          ++block.rows;
        }
      }
      input_.skip(record->bytes);
      line_ += record->lines;
    }
    return {};
  }

  static void make_room(RowBlock& block, uint32_t most, size_t row_bytes) {
    if (block.samples.size() < (block.rows + 1) * row_bytes)
      block.samples.resize(std::min<size_t>(2 * block.rows + 16, most) * row_bytes);
  }

  // Returns whether it took any.
  bool take_plain_rows(std::string_view text, uint32_t most, RowBlock& block) {
    if (!plain_.applies() || footer_.count > 0) return false;
    // The search back is made once for each filling of the buffer.
    if (input_.position() + text.size() != searched_to_) {
      searched_to_ = input_.position() + text.size();
      lines_end_ = input_.position() + (text.rfind('\n') + 1);
    }
    text = text.substr(0, lines_end_ - std::min(lines_end_, input_.position()));
    const size_t row_bytes = description_.row_bytes();
    size_t taken = 0;
    for (; taken < text.size() && block.rows < most; ++block.rows, ++line_) {
      make_room(block, most, row_bytes);
      const size_t bytes = plain_.read(text.substr(taken), &block.samples[block.rows * row_bytes]);
      if (bytes == 0) break;
      if (times_) {
        const Result<int64_t> time = times_->read(plain_.fields());
        if (!time.ok()) break;
        block.times.push_back(*time);
      }
      missing_count_ += plain_.missing_count();
      last_length_ = plain_.last_length();
      taken += bytes;
    }
    input_.skip(taken);
    return taken > 0;
  }

  // Many programs end a whole file with no line end, so the row is kept.
  void note_if_cut(const Record& record) {
    const size_t before = std::exchange(last_length_, fields_.back().size());
    if (record.is_ended() || last_length_ >= before) return;
    options_.note(fmt::format("kept line {}, the last, but it has no end, and {} may be cut short",
                              line_, quoted_text(fields_.back())));
  }

  bool is_skipped(std::string_view line) {
    if (!line.empty() && (line[0] == '-' || (line[0] >= '0' && line[0] <= '9'))) return false;
    if (comment_of(line)) {
      comments_.add(line_);
      return true;
    }
    if (!layout_.splitter.is_blank(line)) return false;
    if (missing_.has_empty_lines() && !times_) {
      fields_.assign(layout_.least_width, "");
      return false;
    }
    blanks_.add(line_);
    return true;
  }

  template <typename T>
  Status parse_row(uint8_t* out, RowBlock& block) {
    for (const Layout::Taken& channel : layout_.channels) {
      T value{};
      if (!parse_plain(fields_[channel.column], channel.style.decimal, value) ||
          !missing_.numbers().empty()) {
        HARTLEY_TRY(parse_odd(channel, value));
      }
      store(value, out);
      out += sizeof(T);
    }
    if (!times_) return {};
    const Result<int64_t> time = times_->read(fields_);
    if (!time.ok())
      return bad_field(times_->columns()[0], time.status().message(), time.status().code());
    block.times.push_back(*time);
    return {};
  }

  Status check_shape(const Record& record) const {
    const size_t width = layout_.labels.size();
    const size_t least = record.is_ended() ? layout_.least_width : layout_.uncut_width;
    if (fields_.size() < (layout_.splitter.is_aligned() ? width : least) ||
        (fields_.size() > width && std::ranges::any_of(std::span(fields_).subspan(width),
                                                       [](auto f) { return !f.empty(); }))) {
      return error(Code::kInvalid, "line {} has {} where the others have {}", line_,
                   counted(fields_.size(), "field"), width);
    }
    for (const uint32_t column : layout_.vacant) {
      if (column < fields_.size() && !missing_.has(fields_[column]))
        return bad_field(column, "is in a column that began empty; choose with --columns");
    }
    if (layout_.may_have_totals && is_total(fields_[0]))
      return bad_field(0, "is a total among the rows");
    return {};
  }

  template <typename T>
  Status parse_odd(const Layout::Taken& channel, T& value) {
    const std::string_view text = fields_[channel.column];
    const std::optional<std::string> number = channel.style.read(text);
    const auto is_code = [&](double code) { return parse_number(number.value_or("")) == code; };
    if (number ? std::ranges::any_of(missing_.numbers(), is_code) : missing_.has(text)) {
      if (std::is_integral_v<T>)
        return bad_field(channel.column, "is a missing value, which only f32 and f64 can hold");
      value = std::numeric_limits<T>::quiet_NaN();
      ++missing_count_;
      return {};
    }
    if (!number) return bad_field(channel.column, channel.style.problem(text));
    const char* const problem = convert(*number, value);
    return problem == nullptr ? Status() : bad_field(channel.column, problem);
  }

  Status bad_field(uint32_t column, std::string_view problem, Code code = Code::kInvalid) const {
    return error(code, "line {}, {}: {} {}", line_, layout_.labels[column],
                 quoted_text(fields_[column]), problem);
  }

  // A line of text may start a footer, which is an error only if a row follows it.
  Status set_aside(const Record& record, Status fault) {
    if (fault.code() == Code::kUsage) return fault;
    std::string_view text = record.text;
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    if (std::ranges::find(layout_.header_lines, text) != layout_.header_lines.end()) {
      headers_.add(line_);
      return {};
    }
    if (options_.table.skips_bad_lines) {
      if (bad_.count == 0) options_.note(fault.message());
      bad_.add(line_);
      return {};
    }
    fault = error(fault.code(), "{}; --skip-bad-lines leaves such lines out", fault.message());
    if (footer_.count > 0 || starts_with_text()) {
      if (footer_.count == 0) {
        footer_fault_ = fault;
        footer_start_ = quoted_text(text);
      }
      footer_.add(line_);
      return footer_.count > kLongestFooter ? footer_fault_ : Status();
    }
    if (record.is_ended() || line_ == layout_.first_line || fields_.size() >= layout_.uncut_width)
      return fault;
    options_.note(fmt::format("skipped line {}, the last, which is cut short", line_));
    return {};
  }

  bool starts_with_text() const {
    if (fields_.empty() || line_ == layout_.first_line) return false;
    const uint32_t first =
        std::min(layout_.channels[0].column, times_ ? times_->columns()[0] : UINT32_MAX);
    const Cell cell = classify(fields_[std::min<size_t>(first, fields_.size() - 1)], missing_);
    return cell == Cell::kText || is_total(fields_[0]) ||
           (cell == Cell::kEmpty && classify(fields_[0], missing_) == Cell::kText);
  }

  void note_what_was_left_out() const {
    const auto note = [&](const Tally& tally, std::string_view what, std::string_view more = "") {
      if (tally.count == 0) return;
      options_.note(
          fmt::format("skipped {}, from line {}{}", counted(tally.count, what), tally.first, more));
    };
    note(comments_, "comment");
    // Those at the end lie between no rows.
    if (blanks_.first + blanks_.count < line_)
      note(blanks_, "empty line", times_ ? "" : "; --missing '' makes them rows of NaN");
    note(headers_, "repeated header line");
    note(bad_, "bad line");
    note(footer_, "line", ", below the rows: " + footer_start_);
    if (missing_count_ > 0)
      options_.note(fmt::format("read {} as NaN", counted(missing_count_, "missing value")));
  }

  Input& input_;
  const SourceOptions& options_;
  const Missing missing_;
  const Layout layout_;
  PlainRows plain_;
  std::optional<TimeReader> times_;

  uint64_t line_;
  Fields fields_;           // Of that line.
  size_t last_length_ = 0;  // Of the last field of the row before.
  uint64_t searched_to_ = 0;
  uint64_t lines_end_ = 0;  // Past the last line feed before that.
  RowOffset end_;
  bool has_ended_ = false;

  Tally comments_;
  Tally blanks_;
  Tally headers_;
  Tally bad_;
  Tally footer_;
  Status footer_fault_;
  std::string footer_start_;
  uint64_t missing_count_ = 0;
};

}  // namespace
}  // namespace hartley::table

namespace hartley {

Result<std::unique_ptr<Source>> open_table_source(Input& input, const SourceOptions& options) {
  table::Missing missing(options.table.missing);
  Result<table::Layout> layout = table::read_layout(input, options, missing);
  if (!layout.ok()) return layout.status().at(input.name());
  return {
      std::make_unique<table::TableSource>(input, options, std::move(missing), *std::move(layout))};
}

}  // namespace hartley
