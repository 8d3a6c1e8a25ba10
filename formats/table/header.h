// Where a table's rows begin, and the names and units above them.
#pragma once

#include "formats/table/head.h"

namespace hartley::table {

struct Title {
  std::string text;  // As the file has it.
  std::string name;
  std::string unit;
};

struct Header {
  size_t first_row = 0;       // Among the head's lines.
  std::vector<Title> titles;  // One for each field of a row, and any that rows leave out.
  bool has_row_names = false;
};

Result<Header> find_header(const Head& head, const SourceOptions& options);

}  // namespace hartley::table
