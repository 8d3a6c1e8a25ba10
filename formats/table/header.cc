#include "formats/table/header.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "formats/table/titles.h"
#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley::table {
namespace {

// The lines above the rows among which a header is looked for.
constexpr size_t kMostHeaderLines = 8;

// For each column, whether most of its cells hold values.
std::vector<bool> value_columns(const Head& head) {
  std::vector<int64_t> lead(head.width);
  for (const Line& line : head.lines) {
    if (line.is_comment || line.fields.size() != head.width) continue;
    if (std::ranges::none_of(line.cells, is_value)) continue;
    for (size_t c = 0; c < head.width; ++c)
      lead[c] += is_value(line.cells[c]) ? 2 : line.cells[c] == Cell::kText ? -1 : 0;
  }
  std::vector<bool> has_values(head.width);
  for (size_t c = 0; c < head.width; ++c) has_values[c] = lead[c] > 0;
  return has_values;
}

bool is_row(const Line& line, const std::vector<bool>& has_values) {
  if (line.is_comment) return false;
  size_t columns = 0;
  size_t values = 0;
  size_t texts = 0;
  size_t gaps = 0;  // But for dashes, which also stand for no unit.
  for (size_t c = 0; c < has_values.size(); ++c) {
    if (!has_values[c]) continue;
    if (c >= line.cells.size()) return values > 1 && texts == 0;
    // A name may stand over columns that go by numbers, but a spoilt number is a row's.
    if (++columns == 1 && line.cells[c] == Cell::kText &&
        line.fields[c].find_first_of("0123456789") == std::string_view::npos)
      return false;
    values += is_value(line.cells[c]) ? 1 : 0;
    gaps += line.cells[c] == Cell::kMissing && line.fields[c][0] != '-' ? 1 : 0;
    texts += line.cells[c] == Cell::kText ? 1 : 0;
  }
  return values > 0 ? values >= texts : gaps > 0 && texts == 0;
}

// pandas numbers the columns that have no names.
bool counts_columns(const Line& line, std::span<const Line> rest) {
  const size_t first = line.fields[0].empty() ? 1 : 0;
  for (size_t c = first; c < line.fields.size(); ++c) {
    if (line.fields[c] != std::to_string(c - first)) return false;
  }
  if (rest.empty()) return false;
  if (first == 1) return !rest[0].fields[0].empty();
  return line.fields.size() >= 3 && std::ranges::all_of(rest[0].fields, [](std::string_view field) {
           return field.find_first_of(".,") != std::string_view::npos;
         });
}

double number_in(const Line& line, size_t c) {
  const std::string_view field = c < line.fields.size() ? line.fields[c] : "";
  if (field.find_first_of(".,") == std::string_view::npos) {
    if (const std::optional<double> whole = parse_number(field)) return *whole;
  }
  std::optional<Spelled> spelled = respell(field, '.');
  const std::optional<Spelled> other = respell(field, ',');
  // Codes are whole, so of two readings that with no decimals is taken.
  if (!spelled || (other && other->number.find('.') == std::string::npos)) spelled = other;
  return parse_number(spelled ? spelled->number : "").value_or(NAN);
}

// Some loggers open with a line of codes: their station's, and their sensors'.
bool is_line_of_codes(const Line& line, std::span<const Line> rest) {
  constexpr size_t kLeastRows = 20;
  if (line.fields.size() < 3 || rest.size() < kLeastRows) return false;
  size_t outliers = 0;
  for (size_t c = 0; c < line.filled_width(); ++c) {
    const double code = number_in(line, c);
    if (code < 0 || code != std::trunc(code)) return false;
    double least = INFINITY;
    double greatest = -INFINITY;
    for (const Line& row : rest) {
      const double value = number_in(row, c);
      least = std::fmin(least, value);
      greatest = std::fmax(greatest, value);
    }
    const double margin = greatest - least;
    if (c == 0 && code <= greatest + margin) return false;
    outliers += code > greatest + margin || code < least - margin ? 1 : 0;
  }
  return 2 * outliers >= line.filled_width();
}

bool is_rule(const Line& line) {
  return line.text.size() > 2 && line.text.find_first_not_of("-=_*+|:,; \t#") == std::string::npos;
}

struct Candidate {
  size_t index;
  std::vector<std::string> texts;

  size_t distinct() const {
    std::set<std::string_view> seen(texts.begin(), texts.end());
    return seen.size() - seen.count("");
  }
};

class HeaderFinder {
 public:
  HeaderFinder(const Head& head, const SourceOptions& options) : head_(head), options_(options) {}

  Result<Header> find() {
    const std::optional<uint64_t> given = options_.table.header_line;
    const std::vector<bool> has_values = value_columns(head_);
    const auto first = std::ranges::find_if(head_.lines, [&](const Line& line) {
      if (line.number <= given.value_or(0) || !is_row(line, has_values)) return false;
      // A name such as X0 among other settings is no spoilt number.
      const Line* const next = &line == &head_.lines.back() ? &line : &line + 1;
      return !has_values[0] || line.cells[0] != Cell::kText || next->is_comment ||
             is_row(*next, has_values);
    });
    header_.first_row = first - head_.lines.begin();
    if (first == head_.lines.end()) return without_rows();
    header_.titles.resize(head_.width);
    if (!given) skip_header_of_numbers();
    if (given != 0U) HARTLEY_TRY(given ? take_line(*given) : choose());
    note_the_rest();
    return header_;
  }

 private:
  // A row of the usual width, which the first may not be.
  const Line& row() const {
    const auto rows = std::span(head_.lines).subspan(header_.first_row);
    const auto found =
        std::ranges::find(rows, head_.width, [](auto& l) { return l.fields.size(); });
    return found == rows.end() ? rows[0] : *found;
  }

  Result<Header> without_rows() {
    const Line& line = head_.lines[0];
    if (head_.lines.size() > 1 || !head_.is_all || line.is_comment) {
      return error(Code::kInvalid,
                   "it has no rows of numbers{}; give --separator or --encoding if it is a table, "
                   "or --dtype if it holds raw samples",
                   head_.is_all ? "" : " near its start");
    }
    for (const std::string_view field : line.fields)
      header_.titles.push_back(title_of(unquoted(field)));
    return header_;
  }

  void skip_header_of_numbers() {
    const Line& line = head_.lines[header_.first_row];
    const auto rest = std::span(head_.lines).subspan(header_.first_row + 1);
    const bool is_counting = counts_columns(line, rest);
    if (!is_counting && !is_line_of_codes(line, rest)) return;
    // Under a line of names it is a row, however odd.
    if (const std::optional<Candidate> names = best_candidate();
        names && !head_.lines[names->index].is_comment)
      return;
    header_.has_row_names = is_counting && line.fields[0].empty();
    used_.insert(header_.first_row++);
    is_numbered_ = true;
    options_.note(
        fmt::format("took line {} for a header of numbers, since it is unlike the rows; "
                    "--header-line 0 keeps it",
                    line.number));
  }

  // From the rows upwards.
  std::vector<Candidate> candidates() const {
    std::vector<Candidate> found;
    for (size_t i = header_.first_row; i-- > 0 && header_.first_row - i <= kMostHeaderLines;) {
      const Line& line = head_.lines[i];
      if (is_rule(line)) continue;
      if (line.is_comment && !found.empty() && !head_.lines[found.back().index].is_comment)
        continue;
      std::optional<std::vector<std::string>> texts = titles_over(line, row(), head_.splitter);
      if (!texts && !line.is_comment && !found.empty()) break;
      if (texts) found.push_back({i, *std::move(texts)});
    }
    if (std::ranges::any_of(found, [&](auto& c) { return !head_.lines[c.index].is_comment; }))
      std::erase_if(found, [&](auto& c) { return head_.lines[c.index].is_comment; });
    return found;
  }

  std::optional<Candidate> best_candidate() const {
    const std::vector<Candidate> found = candidates();
    const Candidate* best = nullptr;
    for (size_t i = 0; i < found.size(); ++i) {
      // Names such as t, a and v look like units, so those need a full line above them.
      const bool is_units = i + 1 < found.size() && found[i + 1].index + 1 == found[i].index &&
                            are_units(found[i].texts) &&
                            found[i + 1].distinct() >= found[i].distinct() &&
                            std::ranges::none_of(head_.lines[found[i + 1].index].cells, is_value);
      const bool is_title = head_.lines[found[i].index].filled_width() == 1 &&
                            row().filled_width() > 1 && !head_.splitter.is_aligned() &&
                            !found[i].texts[0].empty();
      if (is_units || is_title || 2 * found[i].distinct() + 1 < row().filled_width() / 2) continue;
      if (best == nullptr || merit(found[i]) > merit(*best)) best = &found[i];
    }
    return best == nullptr ? std::nullopt : std::optional(*best);
  }

  // Names that differ and are no numbers.
  size_t merit(const Candidate& names) const {
    const size_t values = std::ranges::count_if(head_.lines[names.index].cells, is_value);
    return 2 * std::min(names.distinct(), head_.width) -
           std::min(values, std::min(names.distinct(), head_.width));
  }

  Status choose() {
    if (is_numbered_) return {};
    if (const std::optional<Candidate> best = best_candidate()) return take(*best);
    if (header_.first_row == 0) return {};
    const Line& above = head_.lines[header_.first_row - 1];
    if (above.is_comment || above.filled_width() < 2 || head_.splitter.is_aligned() ||
        std::ranges::any_of(above.cells, is_value) || is_rule(above))
      return {};
    return error(Code::kInvalid,
                 "line {} has {} where the rows have {}; give --header-line 0 if it is no header, "
                 "or else the right --separator",
                 above.number, counted(above.fields.size(), "field"), head_.width);
  }

  Status take_line(uint64_t number) {
    const auto line = std::ranges::find(head_.lines, number, &Line::number);
    std::optional<std::vector<std::string>> texts;
    if (line != head_.lines.end()) texts = titles_over(*line, row(), head_.splitter);
    if (texts) return take({static_cast<size_t>(line - head_.lines.begin()), *std::move(texts)});
    return error(Code::kUsage, "--header-line: line {} does not have the {} of the rows", number,
                 counted(head_.width, "field"));
  }

  Status take(const Candidate& names) {
    used_.insert(names.index);
    header_.titles.resize(names.texts.size());
    std::ranges::transform(names.texts, header_.titles.begin(), title_of);
    header_.has_row_names = names.texts[0].empty();
    for (size_t i = names.index + 1; i < header_.first_row; ++i) {
      const auto units = titles_over(head_.lines[i], row(), head_.splitter);
      if (is_rule(head_.lines[i]) || !units || !are_units(*units)) continue;
      used_.insert(i);
      for (size_t c = 0; c < std::min(units->size(), header_.titles.size()); ++c) {
        if (header_.titles[c].unit.empty()) header_.titles[c].unit = unit_of((*units)[c]);
      }
      break;
    }
    return {};
  }

  void note_the_rest() const {
    size_t first = 0;
    while (used_.contains(first)) ++first;
    if (first >= header_.first_row) return;
    options_.note(fmt::format("skipped {} above the rows, from line {}: {}",
                              counted(header_.first_row - used_.size(), "line"),
                              head_.lines[first].number, quoted_text(head_.lines[first].text)));
  }

  const Head& head_;
  const SourceOptions& options_;
  Header header_;
  std::set<size_t> used_;  // The lines that the header is made of.
  bool is_numbered_ = false;
};

}  // namespace

Result<Header> find_header(const Head& head, const SourceOptions& options) {
  return HeaderFinder(head, options).find();
}

}  // namespace hartley::table
