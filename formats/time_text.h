// Times as text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hartley {

// The zone of a time that names none. kLocal is that of the process.
enum class Zone : uint8_t { kUtc, kLocal };

// RFC 3339, to ns since the epoch. The zone, the seconds and the whole time of day may be left out.
std::optional<int64_t> parse_time(std::string_view text, Zone zone = Zone::kUtc);

// RFC 3339 in UTC, with as many decimals as it takes.
std::string format_time(int64_t time);
// Exact decimal seconds.
std::string format_seconds(int64_t time);

int64_t wall_time();

}  // namespace hartley
