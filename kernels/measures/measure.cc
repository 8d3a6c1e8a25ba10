#include "kernels/measures/measure.h"

#include <algorithm>
#include <array>
#include <set>

#include "kernels/core/clock.h"
#include "kernels/core/error.h"
#include "kernels/measures/registry.h"

namespace hartley {

#define HARTLEY_DECLARE(name)                                     \
  namespace name {                                                \
  Result<std::shared_ptr<const Measure>> parse(Parameters& from); \
  std::vector<std::string> variants();                            \
  }
HARTLEY_MEASURES(HARTLEY_DECLARE)

namespace {

#define HARTLEY_NAME(name) std::string_view(#name),
#define HARTLEY_PARSER(name) name::parse,
#define HARTLEY_VARIANTS(name) name::variants,
constexpr std::array kNames = {HARTLEY_MEASURES(HARTLEY_NAME)};
constexpr std::array kParsers = {HARTLEY_MEASURES(HARTLEY_PARSER)};
constexpr std::array kVariants = {HARTLEY_MEASURES(HARTLEY_VARIANTS)};

constexpr size_t kLongestAlias = 64;

uint64_t stream_window(const Clock& clock) {
  if (clock.kind == Clock::Kind::kNone) return 1024;
  if (clock.kind == Clock::Kind::kTimestamps) return 256;
  return std::clamp<uint64_t>(rows_in(clock.rate, std::chrono::seconds(1)), 256, 65536);
}

Result<uint64_t> parse_rows(std::string_view what, std::string_view text, const Clock& clock,
                            uint64_t most) {
  std::optional<uint64_t> rows = parse_count(text);
  if (!rows) {
    const Result<Duration> span = parse_duration(text);
    if (!span.ok()) {
      return error(Code::kUsage, "the {} {} is neither a number of rows nor a duration such as 2s",
                   what, quoted_text(text));
    }
    if (clock.kind != Clock::Kind::kRate) {
      return error(Code::kUsage, "a {} of {} needs a rate; give one, or give the {} in rows", what,
                   text, what);
    }
    rows = rows_in(clock.rate, *span);
    if (*rows == 0)
      return error(Code::kUsage, "a {} of {} is less than a row at {} Hz", what, text,
                   format_rate(clock.rate));
  }
  if (*rows == 0 || *rows > most) {
    return error(Code::kUsage, "a {} of {} rows is out of range; it must be from 1 to {}", what,
                 *rows, most);
  }
  return *rows;
}

bool is_alias(std::string_view alias) {
  return !alias.empty() && alias.size() <= kLongestAlias && std::isalpha(alias[0] & 0xFF) != 0 &&
         std::ranges::all_of(alias, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
         });
}

Result<MeasureSpec> parse_spec(std::string_view text, const WindowDefaults& defaults) {
  const size_t colon = std::min(text.find(':'), text.size());
  const auto* name = std::ranges::find(kNames, trim(text.substr(0, colon)));
  if (name == kNames.end()) return unknown_name("measure", text.substr(0, colon), kNames);
  HARTLEY_ASSIGN(Parameters parameters,
                 Parameters::parse(text.substr(std::min(colon + 1, text.size()))));
  MeasureSpec spec;
  HARTLEY_ASSIGN(spec.measure, kParsers.at(name - kNames.begin())(parameters));

  const std::string fallback =
      !defaults.window.empty()
          ? defaults.window
          : std::to_string(defaults.rows > 0 ? defaults.rows : stream_window(defaults.clock));
  HARTLEY_ASSIGN(spec.window, parse_rows("window", parameters.take("window").value_or(fallback),
                                         defaults.clock, kMaxWindow));
  const std::string hop = defaults.hop.empty() ? std::to_string(spec.window) : defaults.hop;
  HARTLEY_ASSIGN(spec.hop,
                 parse_rows("hop", parameters.take("hop").value_or(hop), defaults.clock, kMaxHop));
  if (const auto alias = parameters.take("as")) {
    if (!is_alias(*alias)) {
      return error(Code::kUsage,
                   "the name {} must start with a letter and hold at most {} letters, digits, "
                   "'_', '-' and '.'",
                   quoted_text(*alias), kLongestAlias);
    }
    spec.alias = *alias;
  }
  HARTLEY_TRY(parameters.expect_none_left());
  return spec;
}

}  // namespace

std::string MeasureSpec::text() const {
  const std::string own = measure->parameters();
  return fmt::format("{}:{}{}window={},hop={}{}{}", measure->name(), own, own.empty() ? "" : ",",
                     window, hop, alias.empty() ? "" : ",as=", alias);
}

Result<MeasureSpec> parse_measure(std::string_view spec, const WindowDefaults& defaults) {
  Result<MeasureSpec> parsed = parse_spec(spec, defaults);
  if (parsed.ok()) return parsed;
  return parsed.status().at("measure " + quoted_text(spec));
}

Result<std::vector<MeasureSpec>> parse_measures(std::span<const std::string> specs,
                                                const WindowDefaults& defaults) {
  std::vector<MeasureSpec> measures;
  std::set<std::string> labels;
  for (const std::string& text : specs) {
    HARTLEY_ASSIGN(MeasureSpec spec, parse_measure(text, defaults));
    if (!labels.insert(spec.label()).second) {
      return error(Code::kUsage, "two measures are called {}; drop one, or rename it with as=NAME",
                   quoted_text(spec.label()));
    }
    measures.push_back(std::move(spec));
  }
  return measures;
}

bool names_window(std::string_view spec) {
  const size_t colon = spec.find(':');
  if (colon == std::string_view::npos) return false;
  Result<Parameters> parameters = Parameters::parse(spec.substr(colon + 1));
  return parameters.ok() && parameters->take("window");
}

std::vector<std::string> default_measures() { return {"shannon:bins=256,nan=omit"}; }

std::vector<std::string> measure_variants() {
  std::vector<std::string> all;
  for (const auto variants : kVariants) {
    for (std::string& spec : variants()) all.push_back(std::move(spec));
  }
  return all;
}

Result<Parameters> Parameters::parse(std::string_view text) {
  Parameters parameters;
  if (text.empty()) return parameters;
  for (const std::string_view pair : split(text, ',')) {
    const size_t equals = pair.find('=');
    if (equals == std::string_view::npos) {
      return error(Code::kUsage, "{} is not of the form key=value", quoted_text(pair));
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

Result<size_t> Parameters::take_choice(std::string_view key,
                                       std::span<const std::string_view> choices) {
  const std::string_view value = take(key).value_or(choices[0]);
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end()) return unknown_name(fmt::format("value of {}", key), value, choices);
  return static_cast<size_t>(found - choices.begin());
}

Status Parameters::expect_none_left() const {
  return left_.empty() ? Status() : unknown_name("key", left_.begin()->first, known_);
}

}  // namespace hartley
