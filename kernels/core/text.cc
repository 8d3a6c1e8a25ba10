#include "kernels/core/text.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

#include "kernels/core/error.h"

namespace hartley {
namespace {

struct Unit {
  std::string_view name;
  uint64_t factor;
};

constexpr std::array<Unit, 9> kSizeUnits = {{{"B", 1},
                                             {"KiB", 1ULL << 10},
                                             {"MiB", 1ULL << 20},
                                             {"GiB", 1ULL << 30},
                                             {"TiB", 1ULL << 40},
                                             {"kB", 1'000},
                                             {"MB", 1'000'000},
                                             {"GB", 1'000'000'000},
                                             {"TB", 1'000'000'000'000}}};
constexpr uint64_t kSecond = 1'000'000'000;
constexpr std::array<Unit, 8> kTimeUnits = {{{"ns", 1},
                                             {"us", 1'000},
                                             {"ms", 1'000'000},
                                             {"s", kSecond},
                                             {"m", 60 * kSecond},
                                             {"min", 60 * kSecond},
                                             {"h", 3'600 * kSecond},
                                             {"d", 86'400 * kSecond}}};

std::optional<uint64_t> parse_with_unit(std::string_view text, std::span<const Unit> units) {
  const size_t cut = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string_view number = text.substr(0, cut);
  // Whole numbers are taken as they are, since nine more digits could overflow.
  const bool whole = number.find('.') == std::string_view::npos;
  const auto scaled = parse_scaled(number, whole ? 0 : 9);
  for (const Unit& unit : units) {
    if (!scaled || unit.name != trim(text.substr(cut))) continue;
    const __int128_t value = __int128_t{*scaled} * unit.factor / (whole ? 1 : kSecond);
    if (value <= std::numeric_limits<int64_t>::max()) return static_cast<uint64_t>(value);
  }
  return std::nullopt;
}

// The length of the well-formed UTF-8 character that starts `text`, or 0.
size_t character_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  uint32_t point = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<uint8_t>(text[i]);
    if ((next & 0xC0) != 0x80) return 0;
    point = point << 6 | (next & 0x3F);
  }
  const bool overlong = point < (length == 4 ? 0x10000U : length == 3 ? 0x800U : 0x80U);
  const bool surrogate = point >= 0xD800 && point < 0xE000;
  return overlong || surrogate || point > 0x10FFFF ? 0 : length;
}

char lower_letter(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter != b[j - 1])});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), lower_letter);
  return lower;
}

bool equal_but_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, lower_letter, lower_letter);
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t cut = 0; (cut = text.find(separator)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, cut));
    text.remove_prefix(cut + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string join(std::span<const std::string_view> parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text.append(i > 0 ? separator : "").append(parts[i]);
  return text;
}

std::string_view trim(std::string_view text) {
  const auto blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && blank(text.back())) text.remove_suffix(1);
  return text;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const size_t length = character_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto lead = static_cast<uint8_t>(text[0]);
    const size_t length = character_length(text);
    const bool control = lead < 0x20 || lead == 0x7F ||
                         (lead == 0xC2 && length == 2 && static_cast<uint8_t>(text[1]) < 0xA0);
    const bool escape = length == 0 || control;
    out += escape ? fmt::format("\\x{:02x}", lead) : std::string(text.substr(0, length));
    text.remove_prefix(escape ? 1 : length);
  }
  return out;
}

std::string quoted_text(std::string_view text) {
  constexpr size_t kLongest = 80;
  return fmt::format("'{}{}'", printable(text.substr(0, kLongest)),
                     text.size() > kLongest ? "..." : "");
}

std::string_view nearest(std::string_view text, std::span<const std::string_view> candidates) {
  text = text.substr(0, 256);
  return *std::ranges::min_element(candidates, {},
                                   [&](std::string_view c) { return edit_distance(text, c); });
}

std::optional<std::string_view> near_miss(std::string_view text,
                                          std::span<const std::string_view> candidates) {
  const std::string typed = lower_case(text.substr(0, 256));
  if (candidates.empty() || typed.size() < 3) return std::nullopt;
  const std::string_view best = nearest(typed, candidates);
  if (edit_distance(typed, best) <= (typed.size() < 4 ? 1 : typed.size() < 10 ? 2 : 3)) return best;
  for (const std::string_view candidate : candidates) {
    if (std::ranges::is_permutation(candidate, typed) || candidate.starts_with(typed) ||
        (candidate.size() > 3 && typed.starts_with(candidate)))
      return candidate;
  }
  return std::nullopt;
}

Status unknown_name(std::string_view what, std::string_view name,
                    std::span<const std::string_view> known) {
  const std::optional<std::string_view> meant = near_miss(name, known);
  return error(Code::kUsage, "unknown {} {}{}; use {}{}", what, quoted_text(name),
               meant && known.size() > 1 ? fmt::format(" (did you mean {}?)", *meant) : "",
               known.size() > 1 ? "one of " : "", join(known, ", "));
}

bool matches_pattern(std::string_view pattern, std::string_view name) {
  size_t p = 0;
  size_t star = std::string_view::npos;
  size_t resume = 0;
  for (size_t n = 0; n < name.size();) {
    if (p < pattern.size() && pattern[p] == '*') {
      star = p++;
      resume = n;
    } else if (p < pattern.size() && (pattern[p] == '?' || pattern[p] == name[n])) {
      ++p;
      ++n;
    } else if (star != std::string_view::npos) {
      p = star + 1;
      n = ++resume;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', p) == std::string_view::npos;
}

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto [end, failure] = fast_float::from_chars(text.begin(), text.end(), value);
  if (failure != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::optional<uint64_t> parse_count(std::string_view text) {
  uint64_t value = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), value);
  if (failure != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::optional<int64_t> parse_scaled(std::string_view text, int digits) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  if (const size_t e = text.find_first_of("eE"); e != std::string_view::npos) {
    const auto exponent = parse_number(text.substr(e + 1));
    if (!exponent || std::abs(*exponent) > 400 || *exponent != std::trunc(*exponent)) return {};
    digits += static_cast<int>(*exponent);
    text = text.substr(0, e);
  }
  const size_t point = std::min(text.find('.'), text.size());
  if (text.size() == (point < text.size() ? 1U : 0U)) return std::nullopt;

  // `left` counts the digits still to come before the unit; the one after them rounds.
  int64_t left = static_cast<int64_t>(point) + digits;
  __int128_t value = 0;
  constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == point) continue;
    if (text[i] < '0' || text[i] > '9') return std::nullopt;
    if (left > 0) value = value * 10 + (text[i] - '0');
    if (left == 0 && text[i] >= '5') ++value;
    --left;
    if (value > kMax) return std::nullopt;
  }
  for (; left > 0 && value <= kMax; --left) value *= 10;
  if (value > kMax) return std::nullopt;
  return static_cast<int64_t>(negative ? -value : value);
}

Result<uint64_t> parse_size(std::string_view text) {
  if (const auto bytes = parse_with_unit(text, kSizeUnits)) return *bytes;
  return error(Code::kUsage, "{} is not a size; write the unit out, as in 256MiB",
               quoted_text(text));
}

Result<Duration> parse_duration(std::string_view text) {
  if (const auto ns = parse_with_unit(text, kTimeUnits)) return Duration(*ns);
  return error(Code::kUsage, "{} is not a duration; write the unit out, as in 5ms, 2s or 30d",
               quoted_text(text));
}

std::string format_duration(Duration duration) {
  Unit longest = kTimeUnits[0];
  for (const Unit& unit : kTimeUnits) {
    if (unit.factor > longest.factor && duration.count() % unit.factor == 0) longest = unit;
  }
  return fmt::format("{}{}", duration.count() / static_cast<int64_t>(longest.factor), longest.name);
}

std::string format_size(uint64_t bytes) {
  size_t unit = 0;
  while (unit < 4 && bytes >= kSizeUnits[unit + 1].factor) ++unit;
  const double scaled = static_cast<double>(bytes) / static_cast<double>(kSizeUnits[unit].factor);
  return fmt::format("{:.4g} {}", scaled, kSizeUnits[unit].name);
}

}  // namespace hartley
