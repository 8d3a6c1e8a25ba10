// Dates and times of day in the spellings that loggers and spreadsheets use.
#pragma once

#include <array>

#include "formats/time_text.h"

namespace hartley {

enum class DateOrder : uint8_t { kYearFirst, kDayFirst, kMonthFirst };
// ymd, dmy or mdy.
Result<DateOrder> parse_date_order(std::string_view name);
// As in "day first".
std::string_view name_of(DateOrder order);

// A date, a time of day, or both.
struct Stamp {
  // A bit for each DateOrder that the spelling allows. None with no date.
  uint8_t orders = 0;
  std::array<int, 3> date{};      // As written, with a month's name as its number.
  bool has_short_year = false;    // Of two digits, which stand for 1969 to 2068.
  bool lacks_hours = false;       // As 59:58.5 does.
  std::optional<int64_t> of_day;  // In ns. With no date it may pass a day.
  std::optional<int> east;        // Seconds east of UTC.

  bool has_date() const { return orders != 0; }
  bool allows(DateOrder order) const { return (orders >> static_cast<int>(order) & 1) != 0; }
  // Whether the spelling allows one order only.
  bool is_plain() const { return (orders & (orders - 1)) == 0; }
  // A plain one is read in its own order.
  CivilTime civil(DateOrder order) const;
};

std::optional<Stamp> scan_stamp(std::string_view text);
// 20240131, with 0, 2, 4 or 6 more digits. Only a column's name tells these from numbers.
std::optional<Stamp> scan_compact_stamp(std::string_view text);

}  // namespace hartley
