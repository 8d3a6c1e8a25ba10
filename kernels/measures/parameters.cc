#include "kernels/measures/parameters.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "kernels/core/error.h"
#include "kernels/core/text.h"
#include "kernels/measures/logarithm.h"

namespace hartley {

std::optional<Range> parse_range(std::string_view text) {
  const size_t dots = text.find("..");
  if (dots == std::string_view::npos) return std::nullopt;
  const auto low = parse_number(trim(text.substr(0, dots)));
  const auto high = parse_number(trim(text.substr(dots + 2)));
  if (!low || !high || !(*low < *high)) return std::nullopt;
  return Range{*low + 0.0, *high + 0.0};
}

Result<Parameters> Parameters::parse(std::string_view text) {
  Parameters parameters;
  if (text.empty()) return parameters;
  for (const std::string_view pair : split(text, ',')) {
    const size_t equals = pair.find('=');
    if (equals == std::string_view::npos) {
      return error(Code::kUsage, "{} is not of the form key=value; join a list with /",
                   quoted_text(pair));
    }
    const std::string_view key = trim(pair.substr(0, equals));
    if (!parameters.left_.emplace(key, trim(pair.substr(equals + 1))).second) {
      return error(Code::kUsage, "the key {} is given twice", quoted_text(key));
    }
  }
  return parameters;
}

std::optional<std::string_view> Parameters::take(std::string_view key) {
  known_.push_back(key);
  const auto node = left_.extract(key);
  return node ? std::optional(node.mapped()) : std::nullopt;
}

bool Parameters::asks(std::string_view key, std::string_view nothing) {
  if (has(key) && (nothing.empty() || left_.at(key) != nothing)) return true;
  take(key);
  return false;
}

void Parameters::settle(std::string_view key, std::string_view value) {
  text_ += fmt::format("{}{}={}", text_.empty() ? "" : ",", key, value);
}

Result<size_t> Parameters::take_choice(std::string_view key,
                                       std::span<const std::string_view> choices) {
  const std::string_view value = take(key).value_or(choices[0]);
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end()) return unknown_name(fmt::format("value of {}", key), value, choices);
  settle(key, value);
  return static_cast<size_t>(found - choices.begin());
}

Result<bool> Parameters::take_flag(std::string_view key) {
  constexpr std::array<std::string_view, 2> kFlag = {"false", "true"};
  HARTLEY_ASSIGN(const size_t choice, take_choice(key, kFlag));
  return choice != 0;
}

Result<uint32_t> Parameters::take_count(std::string_view key, uint32_t fallback, uint32_t least,
                                        uint32_t most) {
  if (const auto text = take(key)) {
    const std::optional<uint64_t> count = parse_count(*text);
    if (!count || *count < least || *count > most) {
      return error(Code::kUsage, "{} must be from {} to {}, not {}{}", key, least, most,
                   quoted_text(*text),
                   text->find('/') != std::string_view::npos || parse_range(*text)
                       ? "; give a SPEC for each value"
                       : "");
    }
    fallback = static_cast<uint32_t>(*count);
  }
  settle(key, std::to_string(fallback));
  return fallback;
}

Result<double> Parameters::take_number(std::string_view key, double fallback, bool takes_infinity) {
  if (const auto text = take(key)) {
    fallback = parse_number(*text).value_or(-1) + 0.0;
    if (!(fallback >= 0) || (std::isinf(fallback) && !takes_infinity)) {
      return error(Code::kUsage, "{} must be a number from 0 up{}, not {}", key,
                   takes_infinity ? ", or inf" : "", quoted_text(*text));
    }
  }
  settle(key, fmt::format("{}", fallback));
  return fallback;
}

Result<double> Parameters::take_base(std::string_view fallback) {
  const std::string_view text = take("base").value_or(fallback);
  const double base = text == "e" ? std::numbers::e : parse_number(text).value_or(0);
  if (!(base > 1) || !std::isfinite(base))
    return error(Code::kUsage, "the base {} must be e or a number above 1", quoted_text(text));
  settle("base", text == "e" ? "e" : fmt::format("{}", base));
  return portable_log2(base);
}

Status Parameters::expect_none_left() const {
  return left_.empty() ? Status() : unknown_name("key", left_.begin()->first, known_);
}

}  // namespace hartley
