#include "formats/stamp.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <bit>

#include "kernels/core/text.h"

namespace hartley {
namespace {

constexpr std::array<std::string_view, 12> kMonths = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays = {
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};

constexpr uint8_t bit(DateOrder order) { return 1U << static_cast<int>(order); }

// Each step fails by returning false, and then leaves `rest` anywhere.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  std::optional<Stamp> whole() {
    const size_t lead = digits();
    const bool is_time = lead > 0 && lead < rest_.size() && rest_[lead] == ':';
    if (!(is_time ? time_of_day(false) : date_and_time()) || !rest_.empty()) return std::nullopt;
    return stamp_;
  }

  std::optional<Stamp> compact() {
    if (!compact_date() || (!rest_.empty() && !compact_time()) || !rest_.empty())
      return std::nullopt;
    return stamp_;
  }

 private:
  size_t digits() const {
    size_t count = 0;
    while (count < rest_.size() && absl::ascii_isdigit(rest_[count])) ++count;
    return count;
  }
  bool take(std::string_view any_of) {
    if (rest_.empty() || std::ranges::find(any_of, rest_[0]) == any_of.end()) return false;
    rest_.remove_prefix(1);
    return true;
  }
  bool take_all(std::string_view any_of) {
    const bool some = take(any_of);
    while (take(any_of)) {
    }
    return some;
  }
  bool take_word(std::string_view word) {
    if (rest_.size() < word.size() || !equal_but_case(rest_.substr(0, word.size()), word))
      return false;
    rest_.remove_prefix(word.size());
    return true;
  }
  // Takes as many digits as there are, up to `most`.
  bool number(size_t least, size_t most, int& value) {
    const size_t count = std::min(digits(), most);
    value = 0;
    for (const char digit : rest_.substr(0, count)) value = value * 10 + (digit - '0');
    rest_.remove_prefix(count);
    return count >= least;
  }
  // One of the names, or three or more of its first letters. Counts from 1; 0 is none.
  int name(std::span<const std::string_view> names) {
    const size_t length = std::ranges::find_if_not(rest_, absl::ascii_isalpha) - rest_.begin();
    for (size_t i = 0; i < names.size() && length >= 3; ++i) {
      if (length <= names[i].size() && take_word(names[i].substr(0, length)))
        return static_cast<int>(i) + 1;
    }
    return 0;
  }

  bool year(int& value) {
    stamp_.has_short_year = digits() == 2;
    return stamp_.has_short_year ? number(2, 2, value) : number(4, 4, value);
  }

  bool date_and_time() {
    if (name(kWeekdays) != 0) take_all(", ");
    if (digits() == 8) {
      if (!compact_date() || !take("Tt _")) return false;
      return digits() > 2 ? compact_time() : time_of_day(true);
    }
    if (!(digits() == 0 ? month_first() : digits() == 4 ? year_first() : year_last())) return false;
    return rest_.empty() || stamp_.of_day || (take_all("Tt ,_-:") && time_of_day(true));
  }

  bool compact_date() {
    stamp_.orders = bit(DateOrder::kYearFirst);
    return number(4, 4, stamp_.date[0]) && number(2, 2, stamp_.date[1]) &&
           number(2, 2, stamp_.date[2]);
  }

  bool year_first() {
    auto& [year, month, day] = stamp_.date;
    stamp_.orders = bit(DateOrder::kYearFirst);
    number(4, 4, year);
    const std::string_view mark = rest_.substr(0, 1);
    if (!take("-/. ")) return false;
    if (digits() == 0 ? (month = name(kMonths)) == 0 : mark == " " || !number(1, 2, month))
      return false;
    day = 1;
    if (rest_.empty()) return mark == "-" && month >= 1 && month <= 12;
    return take(mark) && number(1, 2, day);
  }

  // Jan 31, 2024, and the Jan 31 10:00:00 2024 of ctime().
  bool month_first() {
    auto& [month, day, last] = stamp_.date;
    stamp_.orders = bit(DateOrder::kMonthFirst);
    if ((month = name(kMonths)) == 0 || !take_all("-/. ") || !number(1, 2, day) ||
        !take_all("-/, "))
      return false;
    if (rest_.substr(digits()).starts_with(':') && !time_of_day(true)) return false;
    take(" ");
    return year(last);
  }

  bool year_last() {
    auto& [first, second, last] = stamp_.date;
    const size_t first_digits = digits();
    number(1, 2, first);
    const std::string_view mark = rest_.substr(0, 1);
    if (!take("-/. ")) return false;
    stamp_.orders = bit(DateOrder::kDayFirst);
    if (digits() == 0) {
      take(" ");
      return (second = name(kMonths)) != 0 && take_all("-/., ") && year(last);
    }
    if (mark == " " || !number(1, 2, second) || !take(mark) || !year(last)) return false;
    // Nobody writes the month first with points.
    if (mark != ".") stamp_.orders |= bit(DateOrder::kMonthFirst);
    if (stamp_.has_short_year && first_digits == 2) stamp_.orders |= bit(DateOrder::kYearFirst);
    return true;
  }

  bool compact_time() {
    int hour = 0;
    int minute = 0;
    int second = 0;
    if (!number(2, 2, hour) || (digits() > 0 && !number(2, 2, minute)) ||
        (digits() > 0 && !number(2, 2, second)))
      return false;
    return set_time(hour, minute, second, take(".") ? fraction() : 0, true) && zone();
  }

  bool time_of_day(bool is_dated) {
    int hour = 0;
    int minute = 0;
    int second = 0;
    if (!number(1, is_dated ? 2 : 4, hour) || !take(":") || !number(1, 2, minute)) return false;
    const bool has_seconds = take(":");
    if (has_seconds && !number(1, 2, second)) return false;
    const bool has_fraction = take(has_seconds ? ".,:" : is_dated ? "" : ".,");
    if (has_fraction && digits() == 0) return false;
    const int64_t nanos = has_fraction ? fraction() : 0;
    // 12:34.5 is minutes and seconds.
    stamp_.lacks_hours = has_fraction && !has_seconds;
    if (stamp_.lacks_hours) return set_time(hour / 60, hour % 60, minute, nanos, false);
    take(" ");
    if (const bool is_early = take("Aa"); is_early || take("Pp")) {
      take("Mm");
      if (hour > 12) return false;
      hour = hour % 12 + (is_early ? 0 : 12);
    }
    return set_time(hour, minute, second, nanos, is_dated) && zone();
  }

  int64_t fraction() {
    int64_t value = 0;
    int64_t unit = kNanosPerSecond;
    const size_t count = digits();
    for (const char digit : rest_.substr(0, count)) value += (unit /= 10) * (digit - '0');
    rest_.remove_prefix(count);
    return value;
  }

  bool set_time(int hour, int minute, int second, int64_t nanos, bool is_dated) {
    stamp_.of_day = ((hour * int64_t{60} + minute) * 60 + second) * kNanosPerSecond + nanos;
    return minute < 60 && second <= 60 && (!is_dated || hour < 24 || stamp_.of_day == kNanosPerDay);
  }

  bool zone() {
    take(" ");
    if (take("Zz") || take_word("utc") || take_word("gmt")) stamp_.east = 0;
    const bool is_west = rest_.starts_with('-');
    if (!take("+-")) return true;
    int hours = 0;
    int minutes = 0;
    if (!number(1, 2, hours) || ((take(":") || digits() > 0) && !number(2, 2, minutes)))
      return false;
    stamp_.east = (is_west ? -60 : 60) * (hours * 60 + minutes);
    return hours < 24 && minutes < 60;
  }

  std::string_view rest_;
  Stamp stamp_;
};

}  // namespace

Result<DateOrder> parse_date_order(std::string_view name) {
  constexpr std::array<std::string_view, 3> kNames = {"ymd", "dmy", "mdy"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return unknown_name("order of dates", name, kNames);
  return static_cast<DateOrder>(found - kNames.begin());
}

std::string_view name_of(DateOrder order) {
  constexpr std::array<std::string_view, 3> kNames = {"year first", "day first", "month first"};
  return kNames[static_cast<int>(order)];
}

CivilTime Stamp::civil(DateOrder order) const {
  CivilTime time{.of_day = of_day.value_or(0), .east = east};
  if (!has_date()) return time;
  if (is_plain()) order = static_cast<DateOrder>(std::countr_zero(orders));
  time.year = date[order == DateOrder::kYearFirst ? 0 : 2];
  time.month = date[order == DateOrder::kMonthFirst ? 0 : 1];
  time.day = date[order == DateOrder::kYearFirst ? 2 : order == DateOrder::kDayFirst ? 0 : 1];
  if (has_short_year) time.year += time.year < 69 ? 2000 : 1900;
  return time;
}

std::optional<Stamp> scan_stamp(std::string_view text) { return Scanner(text).whole(); }

std::optional<Stamp> scan_compact_stamp(std::string_view text) { return Scanner(text).compact(); }

}  // namespace hartley
