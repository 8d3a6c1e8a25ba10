// What users say of an input, as they type it. Errors name the command's flags.
#pragma once

#include "formats/rows.h"

namespace hartley {

// Empty text leaves a choice to the reader.
struct SourceFlags {
  std::string format;
  std::string type;
  std::string channels;
  std::string rate;
  std::string start;
  std::string columns;
  std::string axis;
  std::string image;
  std::string timezone;

  std::string separator;
  std::string decimal;
  std::string header_line;
  std::string skip_lines;
  std::vector<std::string> missing;
  std::string time;
  std::string time_unit;
  std::string dates;
  std::string encoding;
  bool skips_bad_lines = false;

  Result<SourceOptions> parse() const;

 private:
  Result<TableOptions> parse_table() const;
};

// Fails, naming the option, unless `text` is a whole number in the range.
Result<uint64_t> parse_option_count(std::string_view option, const std::string& text,
                                    uint64_t least, uint64_t most);
// UTC if it is empty.
Result<Zone> parse_zone_option(const std::string& name);
std::vector<std::string> split_list(const std::string& text);

template <typename T>
Result<T> from_option(std::string_view option, Result<T> result) {
  if (result.ok()) return result;
  return result.status().at(std::string(option));
}

// The flags of `compress` that take one value and say how its input is read.
struct ReadingFlag {
  std::string_view name;
  std::string SourceFlags::* value;
};
std::span<const ReadingFlag> reading_flags();

}  // namespace hartley
