// A line of a header as one title for each column.
#pragma once

#include "formats/table/header.h"

namespace hartley::table {

// None if the line does not fit rows like `row`. A header that is one short, as R writes it, gets
// an empty first title.
std::optional<std::vector<std::string>> titles_over(const Line& line, const Line& row,
                                                    const Splitter& splitter);
// Splits "Gyroscope X (deg/s)".
Title title_of(const std::string& text);
bool are_units(std::span<const std::string> texts);
// Without its brackets, and empty for a dash.
std::string unit_of(std::string_view text);

}  // namespace hartley::table
