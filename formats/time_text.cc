#include "formats/time_text.h"

#include <fmt/core.h>

#include <chrono>
#include <ctime>

namespace hartley {
namespace {

namespace chrono = std::chrono;

constexpr int64_t kSecond = 1'000'000'000;

struct Scanner {
  std::string_view rest;
  bool ok = true;

  bool at_digit() const { return !rest.empty() && rest[0] >= '0' && rest[0] <= '9'; }
  bool take(std::string_view any_of) {
    if (rest.empty() || any_of.find(rest[0]) == std::string_view::npos) return false;
    rest.remove_prefix(1);
    return true;
  }
  void expect(std::string_view any_of) { ok = take(any_of) && ok; }
  int number(int digits, int most) {
    int value = 0;
    for (; digits > 0 && at_digit(); --digits, rest.remove_prefix(1))
      value = value * 10 + rest[0] - '0';
    ok = ok && digits == 0 && value <= most;
    return value;
  }
  int64_t nanoseconds() {
    ok = ok && at_digit();
    int64_t value = 0;
    for (int64_t unit = kSecond / 10; at_digit(); unit /= 10) value += unit * number(1, 9);
    return value;
  }
  // Seconds east of UTC.
  std::optional<int> zone() {
    if (take("Zz")) return 0;
    take(" ");
    const bool west = rest.starts_with('-');
    if (!take("+-")) return std::nullopt;
    int minutes = number(2, 23) * 60;
    if (take(":") || at_digit()) minutes += number(2, 59);
    return (west ? -60 : 60) * minutes;
  }
};

std::string decimals(uint64_t nanoseconds) {
  if (nanoseconds == 0) return "";
  std::string text = fmt::format(".{:09}", nanoseconds);
  while (text.ends_with("000")) text.resize(text.size() - 3);
  return text;
}

}  // namespace

std::optional<int64_t> parse_time(std::string_view text, Zone zone) {
  Scanner scan{text};
  std::tm civil{.tm_isdst = -1};
  const int year = scan.number(4, 9999);
  scan.expect("-");
  const int month = scan.number(2, 12);
  scan.expect("-");
  civil.tm_mday = scan.number(2, 31);
  int64_t fraction = 0;
  std::optional<int> east;
  if (scan.take("Tt ")) {
    civil.tm_hour = scan.number(2, 23);
    scan.expect(":");
    civil.tm_min = scan.number(2, 59);
    if (scan.take(":")) civil.tm_sec = scan.number(2, 60);
    if (scan.take(".")) fraction = scan.nanoseconds();
    east = scan.zone();
  }
  const chrono::year_month_day date = chrono::year(year) / month / civil.tm_mday;
  if (!scan.ok || !scan.rest.empty() || !date.ok()) return std::nullopt;

  civil.tm_year = year - 1900;
  civil.tm_mon = month - 1;
  const int64_t seconds = !east && zone == Zone::kLocal
                              ? std::mktime(&civil)
                              : chrono::sys_days(date).time_since_epoch().count() * 86400 +
                                    (civil.tm_hour * 3600 + civil.tm_min * 60 + civil.tm_sec) -
                                    east.value_or(0);
  const __int128_t time = __int128_t{seconds} * kSecond + fraction;
  if (time != static_cast<int64_t>(time)) return std::nullopt;
  return static_cast<int64_t>(time);
}

std::string format_time(int64_t time) {
  const int64_t fraction = (time % kSecond + kSecond) % kSecond;
  const chrono::sys_seconds second{chrono::seconds(time / kSecond - (time % kSecond < 0 ? 1 : 0))};
  const auto day = chrono::floor<chrono::days>(second);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss clock(second - day);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}{}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     decimals(fraction));
}

std::string format_seconds(int64_t time) {
  const uint64_t size = time < 0 ? 0 - static_cast<uint64_t>(time) : time;
  return fmt::format("{}{}{}", time < 0 ? "-" : "", size / kSecond, decimals(size % kSecond));
}

int64_t wall_time() {
  return chrono::nanoseconds(chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace hartley
