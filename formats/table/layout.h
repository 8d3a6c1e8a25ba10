// All that is settled about a table before its rows are read.
#pragma once

#include "formats/table/clock.h"

namespace hartley::table {

struct Layout {
  struct Taken {
    uint32_t column;
    NumberStyle style;
  };

  Splitter splitter{','};
  uint64_t first_line = 1;
  std::vector<std::string> labels;  // Of each column, for messages.
  size_t least_width = 0;           // Of a row.
  size_t uncut_width = 0;           // Of a last row with no line end.
  std::vector<uint32_t> vacant;     // Left out for being empty, so they must stay so.
  std::vector<Taken> channels;
  std::optional<TimeColumns> time;
  std::vector<std::string> header_lines;  // They come again where files were joined.
  bool may_have_totals = false;           // Under a first column of text.
  Description description;
};

// Leaves the input at the first row.
Result<Layout> read_layout(Input& input, const SourceOptions& options, const Missing& missing);

// Whether a field is a word such as Total.
bool is_total(std::string_view field);

}  // namespace hartley::table
