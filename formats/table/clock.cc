#include "formats/table/clock.h"

#include <absl/time/civil_time.h>

#include <cmath>

#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley {

Result<TimeUnit> parse_time_unit(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, TimeUnit>, 8> kUnits = {
      {{" s sec secs second seconds ", {9}},
       {" ms msec millis millisecond milliseconds ", {6}},
       {" us µs μs usec micros microsecond microseconds ", {3}},
       {" ns nsec nanos nanosecond nanoseconds ", {0}},
       {" min mins minute minutes ", {10, 6}},
       {" h hr hrs hour hours ", {11, 36}},
       {" d day days ", {11, 864}},
       {" excel ", {11, 864, true}}}};
  for (const auto& [spellings, unit] : kUnits) {
    if (name.find(' ') == std::string_view::npos &&
        spellings.find(" " + lower_case(name) + " ") != std::string_view::npos)
      return unit;
  }
  constexpr std::array<std::string_view, 8> kNames = {"s",   "ms", "us", "ns",
                                                      "min", "h",  "d",  "excel"};
  return unknown_name("unit of time", name, kNames);
}

namespace table {
namespace {

constexpr int64_t kNanosPerHour = kNanosPerDay / 24;

Status not_a_time() {
  return {Code::kInvalid, "is not a time like the others, in the years 1678 to 2261"};
}

std::optional<Stamp> scan_any(std::string_view text) {
  std::optional<Stamp> stamp = scan_stamp(text);
  return stamp ? stamp : scan_compact_stamp(text);
}

}  // namespace

Result<int64_t> TimeReader::read(const Fields& fields) {
  std::optional<int64_t> time;
  if (time_.kind == TimeColumns::Kind::kStamp) {
    HARTLEY_ASSIGN(time, read_stamp(fields));
  } else {
    time = time_.kind == TimeColumns::Kind::kParts ? read_parts(fields) : read_number(fields);
  }
  if (!time) return not_a_time();
  previous_ = time;
  return *time;
}

Result<int64_t> TimeReader::read_stamp(const Fields& fields) {
  std::optional<Stamp> stamp = scan_any(fields[time_.columns[0]]);
  if (!stamp || stamp->has_date() == time_.is_relative) return not_a_time();
  if (time_.is_relative) {
    constexpr int64_t kMostDays = 100'000;
    const int64_t of_day = stamp->of_day.value_or(0);
    const int64_t before = previous_.value_or(0) - turned_;
    const int64_t turn =
        stamp->lacks_hours && before < kNanosPerHour ? kNanosPerHour : kNanosPerDay;
    if (of_day < before - turn / 2) turned_ += turn;
    if (turned_ > kMostDays * kNanosPerDay) return not_a_time();
    return turned_ + of_day;
  }
  if (time_.columns.size() > 1) {
    const std::optional<Stamp> clock = read_day_part(fields[time_.columns[1]]);
    if (!clock) {
      return error(Code::kInvalid, "has {} for its time of day",
                   quoted_text(fields[time_.columns[1]]));
    }
    stamp->of_day = clock->of_day;
    stamp->east = clock->east;
  }
  std::optional<int64_t> time;
  for (const DateOrder order :
       {DateOrder::kDayFirst, DateOrder::kMonthFirst, DateOrder::kYearFirst}) {
    if (!stamp->is_plain() && ((time_.orders & stamp->orders) >> static_cast<int>(order) & 1) == 0)
      continue;
    const std::optional<int64_t> reading = stamp->civil(order).instant(zone_, previous_);
    if (time && reading != time) {
      return Status(Code::kUsage,
                    "may have the day or the month first; give --dates dmy or --dates mdy");
    }
    if (!reading) return not_a_time();
    time = reading;
    if (stamp->is_plain()) break;
  }
  if (!time) return not_a_time();
  return *time;
}

std::optional<int64_t> TimeReader::read_parts(const Fields& fields) const {
  constexpr std::array<uint64_t, 5> kMost = {9999, 12, 31, 24, 59};
  std::array<int, 5> parts{};
  int64_t nanos = 0;
  for (size_t i = 0; i < time_.columns.size(); ++i) {
    const std::string number = time_.style.read(fields[time_.columns[i]]).value_or("");
    const int64_t scaled = parse_scaled(number, 9).value_or(-1);
    if (scaled < 0) return std::nullopt;
    if (i == parts.size()) {
      nanos = scaled;
      if (nanos >= 61 * kNanosPerSecond) return std::nullopt;
    } else {
      if (scaled % kNanosPerSecond != 0 || std::cmp_greater(scaled / kNanosPerSecond, kMost[i]))
        return std::nullopt;
      parts[i] = static_cast<int>(scaled / kNanosPerSecond);
    }
  }
  const auto [year, month, day, hour, minute] = parts;
  return CivilTime{year, month, day, (hour * int64_t{60} + minute) * 60 * kNanosPerSecond + nanos}
      .instant(zone_, previous_);
}

std::optional<Stamp> TimeReader::read_day_part(std::string_view text) const {
  using DayPart = TimeColumns::DayPart;
  if (time_.day_part == DayPart::kClock) {
    const std::optional<Stamp> clock = scan_stamp(text);
    return clock && clock->has_date() ? std::nullopt : clock;
  }
  const double number = parse_number(time_.style.read(text).value_or("")).value_or(-1);
  double hours = time_.day_part == DayPart::kFraction ? 24 * number : number;
  if (time_.day_part == DayPart::kDigits) {
    const double minutes = std::fmod(number, 100);
    hours = minutes < 60 ? (number - minutes) / 100 + minutes / 60 : -1;
  }
  if (!(hours >= 0 && hours <= 24)) return std::nullopt;
  return Stamp{.of_day = std::llround(hours * 3'600'000) * 1'000'000};
}

std::optional<int64_t> TimeReader::read_number(const Fields& fields) const {
  const std::string_view text = fields[time_.columns[0]];
  std::optional<int64_t> count;
  if (time_.style.decimal == '.') count = parse_scaled(text, time_.unit.digits);
  if (!count) count = parse_scaled(time_.style.read(text).value_or(""), time_.unit.digits);
  int64_t time = 0;
  if (!count || __builtin_mul_overflow(*count, time_.unit.factor, &time)) return std::nullopt;
  if (!time_.unit.is_serial) return time;
  if (time < 0) return std::nullopt;
  // A spreadsheet counts days on the wall clock, and keeps no more than milliseconds.
  constexpr int64_t kMillisPerDay = 86'400'000;
  int64_t millis = (time / 500'000 + 1) / 2;
  if (time_.columns.size() > 1) {
    const std::optional<Stamp> clock = read_day_part(fields[time_.columns[1]]);
    if (!clock) return std::nullopt;
    millis += clock->of_day.value_or(0) / 1'000'000;
  }
  const absl::CivilDay day = absl::CivilDay(1899, 12, 30) + millis / kMillisPerDay;
  return CivilTime{static_cast<int>(day.year()), day.month(), day.day(),
                   millis % kMillisPerDay * 1'000'000}
      .instant(zone_, previous_);
}

}  // namespace table
}  // namespace hartley
