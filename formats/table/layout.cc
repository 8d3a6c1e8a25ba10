#include "formats/table/layout.h"

#include <algorithm>
#include <set>

#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley::table {
namespace {

constexpr size_t kMostColumns = 16384;

bool numbers_rows(const Column& column, const Header& header) {
  constexpr std::array<std::string_view, 7> kNames = {"unnamed: 0", "index", "row", "#",
                                                      "no",         "no.",   "nr"};
  if (!header.has_row_names && std::ranges::count(kNames, lower_case(column.title.text)) == 0)
    return false;
  const std::vector<double> values = column.numbers();
  return std::ranges::all_of(column.cells,
                             [](auto cell) { return parse_count(cell).has_value(); }) &&
         std::ranges::adjacent_find(values, std::greater_equal()) == values.end();
}

class LayoutMaker {
 public:
  LayoutMaker(const Head& head, const Header& header, const SourceOptions& options)
      : head_(head),
        header_(header),
        options_(options),
        columns_(survey_columns(head, header, options.table)) {}

  Result<Layout> make(const Input& input, const Missing& missing) {
    layout_.splitter = head_.splitter;
    for (size_t c = 0; c < columns_.size(); ++c) layout_.labels.push_back(columns_[c].label(c));
    HARTLEY_ASSIGN(layout_.time, choose_time(columns_, head_, input, options_));
    HARTLEY_ASSIGN(const std::vector<uint32_t> chosen, choose_channels());
    if (chosen.empty()) return error(Code::kInvalid, "it has no column of samples");
    for (const uint32_t c : chosen) add_channel(c, missing);
    // Empty fields at the end of a row may come and go.
    layout_.least_width = std::ranges::max(chosen) + 1;
    if (layout_.time) {
      layout_.least_width =
          std::max<size_t>(layout_.least_width, std::ranges::max(layout_.time->columns) + 1);
      layout_.description.clock = {Clock::Kind::kTimestamps, {}, layout_.time->is_relative};
    }
    layout_.uncut_width = std::max(layout_.least_width, always_filled());
    if (layout_.time && options_.rate) {
      options_.note("--rate takes the place of its clock");
      layout_.time.reset();
      layout_.description.clock = {};
    }
    layout_.description.type = options_.type.value_or(SampleType::kF64);
    for (const Line& line : std::span(head_.lines)
                                .first(header_.first_row)
                                .last(std::min<size_t>(header_.first_row, 64)))
      layout_.header_lines.emplace_back(line.text);
    layout_.may_have_totals = columns_[0].kind != Cell::kNumber &&
                              std::ranges::count_if(columns_[0].cells, is_total) <= 1;
    return layout_;
  }

 private:
  bool is_clock(uint32_t c) const {
    return layout_.time && std::ranges::count(layout_.time->columns, c) > 0;
  }

  // The fields that every row has, the last apart.
  size_t always_filled() const {
    std::optional<size_t> least;
    for (size_t i = header_.first_row; i + 1 < head_.lines.size(); ++i) {
      if (const Line& line = head_.lines[i]; !line.is_comment)
        least = std::min(least.value_or(columns_.size()), line.filled_width());
    }
    return least.value_or(0);
  }

  Result<std::vector<uint32_t>> choose_channels() {
    std::vector<uint32_t> unasked;
    std::map<std::string_view, std::vector<uint32_t>> skipped;
    for (uint32_t c = 0; c < columns_.size(); ++c) {
      const Column& column = columns_[c];
      if (is_clock(c)) continue;
      if (column.kind == Cell::kText || column.kind == Cell::kStamp) {
        skipped[column.kind == Cell::kText ? "text" : "times"].push_back(c);
      } else if (c == 0 && columns_.size() > 1 && column.kind == Cell::kNumber &&
                 numbers_rows(column, header_)) {
        skipped["row numbers"].push_back(c);
      } else if (column.kind == Cell::kEmpty && header_.first_row < head_.lines.size() &&
                 (column.title.text.empty() || head_.is_all || c >= head_.width)) {
        layout_.vacant.push_back(c);
        if (!column.title.text.empty()) skipped["nothing"].push_back(c);
      } else {
        unasked.push_back(c);
      }
    }
    if (!options_.columns.empty()) return find_asked(unasked);
    for (const auto& [what, which] : skipped) {
      options_.note(
          fmt::format("skipped {}{}, which {} {}", layout_.labels[which[0]],
                      which.size() > 1 ? fmt::format(" and {} more", which.size() - 1) : "",
                      which.size() > 1 ? "hold" : "holds", what));
    }
    for (const uint32_t c : skipped["text"]) {
      if (!columns_[c].has_numbers || columns_[c].title.text.empty()) continue;
      options_.note(fmt::format("{} has numbers too; if {} means no value, give it to --missing",
                                layout_.labels[c], quoted_text(columns_[c].cells[0])));
      break;
    }
    return unasked;
  }

  // Columns with no title go by the names that they would have as channels.
  Result<std::vector<uint32_t>> find_asked(std::span<const uint32_t> unasked) {
    layout_.vacant.clear();
    std::vector<Column> named(columns_.size());
    for (size_t c = 0; c < named.size(); ++c) named[c].title = columns_[c].title;
    for (size_t i = 0; i < unasked.size(); ++i) {
      if (Title& title = named[unasked[i]].title; title.name.empty())
        title.name = fmt::format("ch{}", i);
    }
    HARTLEY_ASSIGN(std::vector<uint32_t> chosen, find_columns(named, options_.columns));
    const uint32_t first = chosen[0];
    std::erase_if(chosen, [&](uint32_t c) { return is_clock(c); });
    if (!chosen.empty()) return chosen;
    return error(Code::kUsage, "{} is the clock; choose a column of samples, or add --time none",
                 layout_.labels[first]);
  }

  void add_channel(uint32_t c, const Missing& missing) {
    const Column& column = columns_[c];
    layout_.channels.push_back({c, column.style});
    std::string name = column.title.name;
    for (int copy = 1; !name.empty() && !names_.emplace(name, column.title.unit).second; ++copy)
      name = fmt::format("{}.{}", column.title.name, copy);
    layout_.description.channels.push_back({name, column.title.unit});
    if (column.is_guessed && !std::exchange(has_guessed_, true)) {
      options_.note(fmt::format("took '{}' for the decimal mark of {}; --decimal gives the other",
                                column.style.decimal, layout_.labels[c]));
    }
    const auto has_nines = [](std::string_view cell) {
      return cell.size() > 3 && cell.find("99") != cell.npos;
    };
    if (has_hinted_ || !missing.numbers().empty() || std::ranges::none_of(column.cells, has_nines))
      return;
    const std::vector<double> values = column.numbers();
    for (const double code : {-9999.0, -999.0, -9999.9, -999.9, -99999.0}) {
      const auto is_near = [&](double value) { return value != code && value < code / 2; };
      if (std::ranges::count(values, code) == 0 || std::ranges::any_of(values, is_near)) continue;
      options_.note(fmt::format("{} holds {}; if that means no value, add --missing {}",
                                layout_.labels[c], code, code));
      has_hinted_ = true;
    }
  }

  const Head& head_;
  const Header& header_;
  const SourceOptions& options_;
  const std::vector<Column> columns_;
  Layout layout_;
  std::set<std::pair<std::string, std::string>> names_;  // With their units.
  bool has_guessed_ = false;
  bool has_hinted_ = false;
};

}  // namespace

Result<Layout> read_layout(Input& input, const SourceOptions& options, const Missing& missing) {
  HARTLEY_ASSIGN(const Head head, read_head(input, options, missing));
  HARTLEY_ASSIGN(const Header header, find_header(head, options));
  if (header.titles.size() > kMostColumns) {
    return error(Code::kLimit, "it has {} columns, and at most {} are read; a row is one instant",
                 header.titles.size(), kMostColumns);
  }
  HARTLEY_ASSIGN(Layout layout, LayoutMaker(head, header, options).make(input, missing));
  const bool has_rows = header.first_row < head.lines.size();
  layout.first_line = has_rows ? head.lines[header.first_row].number : head.next_number;
  input.skip(has_rows ? head.lines[header.first_row].offset : head.bytes);
  return layout;
}

bool is_total(std::string_view field) {
  constexpr std::array<std::string_view, 8> kWords = {"total", "totals",  "sum", "mean",
                                                      "summe", "average", "avg", "grand total"};
  if (field.ends_with(':')) field.remove_suffix(1);
  return std::ranges::any_of(kWords, [&](auto word) { return equal_but_case(word, field); });
}

}  // namespace hartley::table
