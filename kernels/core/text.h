// Numbers, sizes and durations as people write them, and users' text made safe for messages.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hartley/status.h"

namespace hartley {

using Duration = std::chrono::nanoseconds;

std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string_view> parts, std::string_view separator);
std::string_view trim(std::string_view text);
// These two know ASCII letters only.
std::string lower_case(std::string_view text);
bool equal_but_case(std::string_view a, std::string_view b);
// "1 line", "2 lines".
std::string counted(uint64_t count, std::string_view noun);

bool is_utf8(std::string_view text);
// `text` with control characters and broken UTF-8 written as \xNN.
std::string printable(std::string_view text);
// printable(text) in quotes, cut short if it is long.
std::string quoted_text(std::string_view text);

// The candidate that takes the fewest edits to reach.
std::string_view nearest(std::string_view text, std::span<const std::string_view> candidates);
// That one, if it is near enough to have been meant.
std::optional<std::string_view> near_miss(std::string_view text,
                                          std::span<const std::string_view> candidates);
// "unknown <what> '<name>' (did you mean ...?); use one of ...".
Status unknown_name(std::string_view what, std::string_view name,
                    std::span<const std::string_view> known);

// Whether `name` fits a pattern in which * stands for any run of characters and ? for one.
bool matches_pattern(std::string_view pattern, std::string_view name);

std::optional<double> parse_number(std::string_view text);
std::optional<uint64_t> parse_count(std::string_view text);
// A decimal number times 10^`digits`, exact to the unit: ("1.5", 9) gives 1500000000.
std::optional<int64_t> parse_scaled(std::string_view text, int digits);

Result<uint64_t> parse_size(std::string_view text);      // 256MiB
Result<Duration> parse_duration(std::string_view text);  // 5ms, 1.5h, 30d
std::string format_size(uint64_t bytes);
// In the longest unit that keeps it whole.
std::string format_duration(Duration duration);

}  // namespace hartley
