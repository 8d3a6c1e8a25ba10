#include "formats/time_text.h"

#include <fmt/core.h>

#include <chrono>

#include "formats/stamp.h"
#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley {
namespace {

namespace chrono = std::chrono;

std::string decimals(uint64_t nanoseconds) {
  if (nanoseconds == 0) return "";
  std::string text = fmt::format(".{:09}", nanoseconds);
  while (text.ends_with("000")) text.resize(text.size() - 3);
  return text;
}

}  // namespace

Result<Zone> parse_zone(const std::string& name) {
  if (name.empty() || name == "UTC") return Zone();
  if (name == "local") return absl::LocalTimeZone();
  if (const auto stamp = scan_stamp("00:00:00" + name); stamp && stamp->east && name[0] != '.')
    return absl::FixedTimeZone(*stamp->east);
  // Anything else would be taken as a path.
  const bool is_name = name[0] != '/' && name.find_first_of(".:") == std::string::npos;
  if (Zone zone; is_name && absl::LoadTimeZone(name, &zone)) return zone;
  return error(Code::kUsage,
               "{} is not a zone that this machine knows; give one such as Europe/Paris or +02:00",
               quoted_text(name));
}

std::optional<int64_t> CivilTime::instant(const Zone& zone, std::optional<int64_t> previous) const {
  if (year < 0 || year > 9999 || month < 1 || month > 12 || day < 1 || day > 31)
    return std::nullopt;
  const chrono::year_month_day date = chrono::year(year) / month / day;
  if (!date.ok()) return std::nullopt;
  const int64_t wall =
      chrono::sys_days(date).time_since_epoch().count() * int64_t{86400} + of_day / kNanosPerSecond;
  const auto nanos = [&](int64_t seconds) {
    return __int128_t{seconds} * kNanosPerSecond + of_day % kNanosPerSecond;
  };
  __int128_t time = nanos(wall - east.value_or(0));
  if (static const Zone utc; !east && zone != utc) {
    const Zone::TimeInfo readings = zone.At(absl::CivilSecond() + wall);
    time = nanos(absl::ToUnixSeconds(readings.pre));
    if (readings.kind == Zone::TimeInfo::REPEATED && previous && time <= *previous)
      time = nanos(absl::ToUnixSeconds(readings.post));
  }
  if (time != static_cast<int64_t>(time)) return std::nullopt;
  return static_cast<int64_t>(time);
}

std::optional<int64_t> parse_time(std::string_view text, const Zone& zone) {
  constexpr size_t kDateLength = 10;
  if (text.size() < kDateLength || text[4] != '-' || text[7] != '-') return std::nullopt;
  const std::optional<Stamp> stamp = scan_stamp(text);
  return stamp ? stamp->civil(DateOrder::kYearFirst).instant(zone) : std::nullopt;
}

std::string format_time(int64_t time) {
  const int64_t fraction = (time % kNanosPerSecond + kNanosPerSecond) % kNanosPerSecond;
  const chrono::sys_seconds second{
      chrono::seconds(time / kNanosPerSecond - (time % kNanosPerSecond < 0 ? 1 : 0))};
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
  return fmt::format("{}{}{}", time < 0 ? "-" : "", size / kNanosPerSecond,
                     decimals(size % kNanosPerSecond));
}

int64_t wall_time() {
  return chrono::nanoseconds(chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace hartley
