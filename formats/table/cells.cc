#include "formats/table/cells.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

#include "formats/stamp.h"
#include "formats/table/records.h"
#include "kernels/core/text.h"

namespace hartley::table {
namespace {

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
constexpr std::string_view kNarrowSpace = "\xE2\x80\xAF";
constexpr size_t kLongestSuffix = 10;

[[gnu::always_inline]] inline bool take(std::string_view& text, std::string_view start) {
  if (text.empty() || text[0] != start[0] || !text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

bool take_space(std::string_view& text) {
  return take(text, " ") || take(text, kNoBreakSpace) || take(text, kNarrowSpace) ||
         take(text, "\xE2\x80\x89") || take(text, "\xA0");
}

void take_sign(std::string_view& text, std::string& out) {
  if (take(text, "-") || take(text, "−") || take(text, "–")) {
    out += '-';
  } else {
    take(text, "+");
  }
}

size_t count_digits(std::string_view text) {
  return std::ranges::find_if_not(text, absl::ascii_isdigit) - text.begin();
}

size_t take_digits(std::string_view& text, std::string& out) {
  const size_t count = count_digits(text);
  out += text.substr(0, count);
  text.remove_prefix(count);
  return count;
}

void take_groups(std::string_view& text, char decimal, std::string& out) {
  for (std::string_view rest = text; (take(rest, decimal == '.' ? "," : ".") || take(rest, "'") ||
                                      take(rest, "’") || take_space(rest)) &&
                                     count_digits(rest) == 3;
       text = rest) {
    take_digits(rest, out);
  }
}

// Fortran writes a D for the E.
void take_exponent(std::string_view& text, std::string& out) {
  std::string_view rest = text;
  if (!take(rest, "e") && !take(rest, "E") && !take(rest, "D") && !take(rest, "d")) return;
  std::string exponent = "e";
  take_sign(rest, exponent);
  if (take_digits(rest, exponent) == 0) return;
  out += exponent;
  text = rest;
}

bool is_word_for_number(std::string_view word) {
  return !word.empty() && absl::ascii_isalpha(word[0]) &&
         (equal_but_case(word, "inf") || equal_but_case(word, "infinity") ||
          equal_but_case(word, "nan"));
}

// As in V, °C or m/s2.
bool is_suffix(std::string_view text) {
  const bool starts_well =
      absl::ascii_isalpha(text[0]) || text[0] == '%' || !absl::ascii_isascii(text[0]);
  const std::string_view stem = text.substr(0, text.size() - (text.size() > 1 ? 1 : 0));
  return starts_well && text.size() <= kLongestSuffix &&
         stem.find_first_of("0123456789,;:|\t -") == std::string_view::npos &&
         (!absl::ascii_isdigit(text.back()) || text.back() == '2' || text.back() == '3');
}

}  // namespace

std::optional<Spelled> respell(std::string_view text, char decimal) {
  Spelled spelled;
  std::string& out = spelled.number;
  // A spreadsheet's guard against formulas.
  if (text.starts_with("'-") || text.starts_with("'+")) text.remove_prefix(1);
  while (take_space(text)) {
  }
  take_sign(text, out);
  if (const std::string_view word = text == "∞" ? "inf" : text; is_word_for_number(word)) {
    out += word;
    return spelled;
  }
  const bool may_group = !text.starts_with('0');
  size_t digits = take_digits(text, out);
  if (digits >= 1 && digits <= 3 && may_group) take_groups(text, decimal, out);
  if (take(text, {&decimal, 1})) digits += take_digits(text, out += '.');
  if (digits == 0) return std::nullopt;
  take_exponent(text, out);
  while (take_space(text)) {
  }
  if (!text.empty() && !is_suffix(text)) return std::nullopt;
  spelled.suffix = text;
  return spelled;
}

Missing::Missing(std::vector<std::string> given) : given_(std::move(given)) {
  for (const std::string& text : given_) {
    const std::optional<std::string> number = NumberStyle{.is_sure = false}.read(text);
    if (const auto value = parse_number(number.value_or(""))) numbers_.push_back(*value);
  }
}

bool Missing::has(std::string_view text) const {
  constexpr std::array<std::string_view, 18> kUsual = {
      "",        "na",  "n/a", "n.a.", "#n/a", "<na>", "null", "none", "nil",
      "missing", "\\n", "-",   "--",   "---",  "–",    "—",    "?",    "."};
  return std::ranges::find(given_, text) != given_.end() || is_spreadsheet_error(text) ||
         std::ranges::any_of(kUsual, [&](auto usual) { return equal_but_case(usual, text); });
}

bool Missing::has_empty_lines() const { return std::ranges::find(given_, "") != given_.end(); }

Cell classify(std::string_view text, const Missing& missing) {
  if (text.empty()) return Cell::kEmpty;
  if (parse_number(text)) return Cell::kNumber;
  if (missing.has(text)) return Cell::kMissing;
  if (scan_stamp(text)) return Cell::kStamp;
  return respell(text, '.') || respell(text, ',') ? Cell::kNumber : Cell::kText;
}

std::optional<std::string> NumberStyle::read(std::string_view text) const {
  std::optional<Spelled> spelled = respell(text, decimal);
  if (!is_sure) {
    const std::optional<Spelled> other = respell(text, decimal == '.' ? ',' : '.');
    if (spelled && other && spelled->number != other->number && text.find(',') != text.npos)
      return std::nullopt;
    if (!spelled) spelled = other;
  }
  if (!spelled || (!spelled->suffix.empty() && spelled->suffix != suffix)) return std::nullopt;
  return std::move(spelled->number);
}

std::string NumberStyle::problem(std::string_view text) const {
  const std::optional<Spelled> own = respell(text, decimal);
  const std::optional<Spelled> other = respell(text, decimal == '.' ? ',' : '.');
  if (own && !own->suffix.empty() && own->suffix != suffix)
    return "has another unit than the values above it";
  if (own)
    return "has a comma that may mark decimals or thousands; give --decimal , or --decimal .";
  if (other) {
    return std::string("is not a number with the decimal mark '") + decimal +
           "'; --decimal gives another";
  }
  return "is not a number; if it stands for a missing value, give it to --missing";
}

}  // namespace hartley::table
