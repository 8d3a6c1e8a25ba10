// The start of a table, from which its layout is told.
#pragma once

#include "formats/rows.h"
#include "formats/table/cells.h"
#include "formats/table/records.h"

namespace hartley::table {

struct Line {
  uint64_t number = 0;  // From 1.
  size_t offset = 0;    // From where the input stands.
  std::string_view text;
  Fields fields;
  std::vector<Cell> cells;  // Of each field.
  bool is_comment = false;

  // Without the empty fields at its end.
  size_t filled_width() const;
};

// Its text is in the input's buffer.
struct Head {
  Splitter splitter{','};
  std::vector<Line> lines;  // Those that are not blank.
  size_t width = 0;         // The fields of a usual row.
  size_t bytes = 0;
  uint64_t next_number = 1;  // Of the line after them.
  bool is_all = false;       // Nothing follows.
};

// Moves the input past a byte order mark, the lines to skip and a spreadsheet's sep= line. Finds
// the separator, unless that or the options give it.
Result<Head> read_head(Input& input, const SourceOptions& options, const Missing& missing);

// The record at which the input stands; none at its end. It does not move the input.
Result<std::optional<Record>> peek_record(Input& input, const Splitter& splitter, uint64_t number,
                                          Fields& fields);

}  // namespace hartley::table
