// What each column of a table holds, as its first rows show.
#pragma once

#include "formats/table/header.h"

namespace hartley::table {

struct Column {
  Title title;
  Cell kind = Cell::kEmpty;
  NumberStyle style;
  bool is_guessed = false;   // Its own cells could be read with either decimal mark.
  bool has_numbers = false;  // Some, whatever its kind.
  Fields cells;              // Those of its kind, in the input's buffer.

  // "column 2 'speed'".
  std::string label(size_t index) const;
  // NaN for a cell that is no number.
  std::vector<double> numbers() const;
};

std::vector<Column> survey_columns(const Head& head, const Header& header,
                                   const TableOptions& options);
// Each of `wanted` by its title or its name, or else as an index.
Result<std::vector<uint32_t>> find_columns(std::span<const Column> columns,
                                           std::span<const std::string> wanted);

}  // namespace hartley::table
