#include "formats/table/columns.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "formats/description.h"
#include "formats/filters.h"
#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley::table {
namespace {

// Of cells by the decimal marks that they can be read with.
struct Marks {
  size_t points = 0;
  size_t commas = 0;
  size_t either = 0;  // As in 1,234.

  std::optional<char> shown() const {
    return points + commas == 0 ? std::nullopt : std::optional(points >= commas ? '.' : ',');
  }
};

void choose_kind(std::span<const Line> rows, size_t c, Column& column) {
  std::map<Cell, size_t> counts;
  for (const Line& line : rows) {
    if (!line.is_comment && c < line.cells.size() && std::ranges::any_of(line.cells, is_value))
      ++counts[line.cells[c]];
  }
  column.kind = counts[Cell::kMissing] > 0 ? Cell::kMissing : Cell::kEmpty;
  size_t most = 1;
  for (const Cell kind : {Cell::kText, Cell::kStamp, Cell::kNumber}) {
    if (counts[kind] < most) continue;
    most = counts[kind];
    column.kind = kind;
  }
  // Some oscilloscopes list their settings beside the first rows.
  if (column.title.text.empty() && counts[Cell::kText] > 1 && counts[Cell::kEmpty] > most)
    column.kind = Cell::kText;
  column.has_numbers = counts[Cell::kNumber] > 0;
  for (const Line& line : rows) {
    if (!line.is_comment && c < line.cells.size() && line.cells[c] == column.kind)
      column.cells.push_back(line.fields[c]);
  }
}

// Numbers with a unit after them are numbers only while it is the same unit.
Marks read_spellings(Column& column) {
  Marks marks;
  std::map<std::string_view, size_t> suffixes;
  size_t& whole = suffixes[""];
  for (const std::string_view cell : column.cells) {
    if (std::ranges::all_of(cell.substr(cell[0] == '-' ? 1 : 0), absl::ascii_isdigit)) {
      ++whole;
      continue;
    }
    const std::optional<Spelled> point = respell(cell, '.');
    const std::optional<Spelled> comma = respell(cell, ',');
    if (point && comma) {
      marks.either += point->number != comma->number ? 1 : 0;
    } else {
      ++(point ? marks.points : marks.commas);
    }
    if (point || comma) ++suffixes[point ? point->suffix : comma->suffix];
  }
  const auto [suffix, count] =
      *std::ranges::max_element(suffixes, {}, [](auto& s) { return s.second; });
  if (2 * count <= column.cells.size() && !suffix.empty()) column.kind = Cell::kText;
  column.style.suffix = suffix;
  if (column.title.unit.empty()) column.title.unit = name_as_utf8(suffix);
  return column.kind == Cell::kText ? Marks() : marks;
}

}  // namespace

std::string Column::label(size_t index) const {
  return fmt::format("column {}{}", index + 1,
                     title.text.empty() ? "" : " " + quoted_text(title.text));
}

std::vector<double> Column::numbers() const {
  std::vector<double> values;
  values.reserve(cells.size());
  for (const std::string_view cell : cells) {
    const std::optional<double> plain = style.decimal == '.' ? parse_number(cell) : std::nullopt;
    values.push_back(plain ? *plain : parse_number(style.read(cell).value_or("")).value_or(NAN));
  }
  return values;
}

std::vector<Column> survey_columns(const Head& head, const Header& header,
                                   const TableOptions& options) {
  std::vector<Column> columns(header.titles.size());
  std::vector<Marks> marks(columns.size());
  Marks all;
  for (size_t c = 0; c < columns.size(); ++c) {
    columns[c].title = header.titles[c];
    choose_kind(std::span(head.lines).subspan(header.first_row), c, columns[c]);
    if (columns[c].kind == Cell::kNumber) marks[c] = read_spellings(columns[c]);
    all.points += marks[c].points;
    all.commas += marks[c].commas;
  }
  for (size_t c = 0; c < columns.size(); ++c) {
    std::optional<char> mark = options.decimal ? options.decimal : marks[c].shown();
    const bool has_commas = std::ranges::any_of(columns[c].cells, [](std::string_view cell) {
      return cell.find(',') != std::string::npos;
    });
    const bool is_open = !mark && marks[c].either > 0;
    if (!mark) mark = all.shown();
    // Semicolons are there because the comma is taken.
    if (!mark && head.splitter.separator() == ';' && has_commas) mark = ',';
    columns[c].is_guessed = is_open && (has_commas ? mark.has_value() : mark != '.');
    columns[c].style.decimal = mark.value_or('.');
    columns[c].style.is_sure = mark.has_value();
  }
  return columns;
}

Result<std::vector<uint32_t>> find_columns(std::span<const Column> columns,
                                           std::span<const std::string> wanted) {
  std::vector<std::string> names;
  for (const Column& column : columns) {
    const bool in_full = std::ranges::find(wanted, column.title.text) != wanted.end();
    names.push_back(in_full ? column.title.text : column.title.name);
  }
  return find_channels(names, wanted);
}

}  // namespace hartley::table
