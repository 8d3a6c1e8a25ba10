// Times as text.
#pragma once

#include <absl/time/time.h>

#include <optional>
#include <string>
#include <string_view>

#include "hartley/status.h"

namespace hartley {

constexpr int64_t kNanosPerSecond = 1'000'000'000;
constexpr int64_t kNanosPerDay = 86'400 * kNanosPerSecond;

// The zone of a time that names none. The default is UTC.
using Zone = absl::TimeZone;
// UTC, local, +02:00 or Europe/Paris.
Result<Zone> parse_zone(const std::string& name);

// A moment as a calendar and a wall clock show it.
struct CivilTime {
  int year = 1970;
  int month = 1;
  int day = 1;
  int64_t of_day = 0;       // In ns.
  std::optional<int> east;  // Seconds east of UTC, if it names its zone.

  // In ns since the epoch; none if there is no such date, or it is out of range. Of an hour that
  // comes twice it is the first, unless that does not lie after `previous`.
  std::optional<int64_t> instant(const Zone& zone, std::optional<int64_t> previous = {}) const;
};

// RFC 3339, to ns since the epoch. The zone, the seconds and the whole time of day may be left out.
std::optional<int64_t> parse_time(std::string_view text, const Zone& zone = {});

// RFC 3339 in UTC, with as many decimals as it takes.
std::string format_time(int64_t time);
// Exact decimal seconds.
std::string format_seconds(int64_t time);

int64_t wall_time();

}  // namespace hartley
