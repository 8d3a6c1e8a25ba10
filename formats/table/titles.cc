#include "formats/table/titles.h"

#include <algorithm>

#include "kernels/core/text.h"

namespace hartley::table {
namespace {

using Titles = std::vector<std::string>;

bool is_bracketed(std::string_view text) {
  return text.size() >= 2 && ((text.front() == '(' && text.back() == ')') ||
                              (text.front() == '[' && text.back() == ']'));
}

bool is_unit(std::string_view text) {
  constexpr std::string_view kKnown =
      " s ms us ns sec secs seconds min h hz khz v mv uv kv volts a ma ua w kw kwh g mg kg m mm cm "
      "km um nm pa hpa kpa mpa bar mbar psi c k f degc degf deg rad rpm n kn nm t ut mt nt db dbm "
      "ohm lux lx ppm ppb bpm mmhg counts count utc ts rn unit units - ";
  return is_bracketed(text) || text.find_first_of("/%^") != std::string_view::npos ||
         text.starts_with("°") || text.starts_with("µ") || text.starts_with("μ") ||
         kKnown.find(" " + lower_case(text) + " ") != std::string_view::npos;
}

Titles titles_of(const Fields& fields) {
  Titles titles(fields.size());
  std::ranges::transform(fields, titles.begin(), unquoted);
  return titles;
}

// Each word goes to the column that it overlaps most, or else to the nearest.
std::optional<Titles> titles_by_place(const Fields& words, const Line& line, const Line& row) {
  Titles titles(row.fields.size());
  for (const std::string_view word : words) {
    const auto overlap = [&](std::string_view field) {
      const ptrdiff_t start = word.data() - line.text.data();
      const ptrdiff_t other = field.data() - row.text.data();
      return std::min(start + std::ssize(word), other + std::ssize(field)) - std::max(start, other);
    };
    std::string& title =
        titles[std::ranges::max_element(row.fields, {}, overlap) - row.fields.begin()];
    title += (title.empty() ? "" : " ") + unquoted(word);
  }
  if (std::ranges::any_of(titles.begin() + 1, titles.end(), &std::string::empty))
    return std::nullopt;
  return titles;
}

// Spaces may stand inside a title too, and between the date and the time that one title covers.
std::optional<Titles> aligned_titles(std::string_view text, const Line& line, const Line& row) {
  const size_t width = row.fields.size();
  Fields words;
  Fields phrases;
  Splitter(' ').split(text, true, words);
  Splitter(' ', 2).split(text, true, phrases);
  Titles with_units;
  for (const std::string_view word : words) {
    if (is_bracketed(word) && !with_units.empty() && !is_bracketed(words[0])) {
      with_units.back() += " " + unquoted(word);
    } else {
      with_units.push_back(unquoted(word));
    }
  }
  std::array readings = {titles_of(phrases), with_units};
  for (const Titles& titles : readings) {
    if (titles.size() == width) return titles;
  }
  for (Titles& titles : readings) {
    for (size_t c = 1; c < width && c <= titles.size() && titles.size() < width; ++c) {
      if (row.cells[c - 1] == Cell::kStamp && row.cells[c] == Cell::kStamp)
        titles.emplace(titles.begin() + static_cast<ptrdiff_t>(c));
    }
    if (titles.size() + 1 == width && width > 2) titles.emplace(titles.begin());
    if (titles.size() == width) return titles;
  }
  return line.is_comment ? std::nullopt : titles_by_place(words, line, row);
}

}  // namespace

std::optional<Titles> titles_over(const Line& line, const Line& row, const Splitter& splitter) {
  const size_t width = row.fields.size();
  // A # alone is the title of a column of row numbers.
  const bool is_marked = line.is_comment && (line.fields[0] != "#" || splitter.is_aligned());
  const std::string_view text = is_marked ? comment_of(line.text).value_or("") : line.text;
  if (splitter.is_aligned()) return aligned_titles(text, line, row);
  Fields fields;
  splitter.split(text, true, fields);
  if (line.is_comment && width == 1 && fields[0].find(' ') != std::string_view::npos)
    return std::nullopt;
  Titles titles = titles_of(fields);
  if (line.is_comment && titles.size() != width) return std::nullopt;
  if (titles.size() < width && titles.size() >= row.filled_width()) titles.resize(width);
  const bool is_row_name =
      row.cells[0] == Cell::kText || parse_count(row.fields[0]).value_or(2) <= 1;
  if (titles.size() + 1 == width && is_row_name && (width > 2 || row.text.starts_with('"')))
    titles.emplace(titles.begin());
  if (titles.size() < width) return std::nullopt;
  return titles;
}

Title title_of(const std::string& text) {
  if (const size_t wide = text.rfind("（");
      wide > 0 && wide != std::string::npos && text.ends_with("）")) {
    const std::string_view whole = text;
    return {text, std::string(trim(whole.substr(0, wide))),
            text.substr(wide + 3, text.size() - wide - 6)};
  }
  const size_t open = text.rfind(text.ends_with(']') ? '[' : '(');
  if (open == 0 || open == std::string::npos || !is_bracketed(std::string_view(text).substr(open)))
    return {text, text};
  return {text, std::string(trim(std::string_view(text).substr(0, open))),
          text.substr(open + 1, text.size() - open - 2)};
}

bool are_units(std::span<const std::string> texts) {
  const auto filled = std::ssize(texts) - std::ranges::count(texts, "");
  const auto is_pattern = [](const std::string& text) {
    return lower_case(text).starts_with("yyyy") || lower_case(text).starts_with("hh:");
  };
  return 2 * std::ranges::count_if(
                 texts, [&](const auto& text) { return is_unit(text) || is_pattern(text); }) >=
         std::max<ptrdiff_t>(filled, 1);
}

std::string unit_of(std::string_view text) {
  if (is_bracketed(text)) text = trim(text.substr(1, text.size() - 2));
  return std::string(text == "-" ? "" : text);
}

}  // namespace hartley::table
