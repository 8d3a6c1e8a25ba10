#include "kernels/measures/measure.h"

#include <algorithm>
#include <array>
#include <set>

#include "kernels/core/clock.h"
#include "kernels/core/error.h"
#include "kernels/core/text.h"
#include "kernels/measures/registry.h"

namespace hartley {

#define HARTLEY_DECLARE(family)                                                    \
  namespace family {                                                               \
  std::vector<std::string_view> names();                                           \
  Result<std::shared_ptr<Measure>> parse(std::string_view name, Parameters& from); \
  std::vector<std::string> variants();                                             \
  }
HARTLEY_MEASURES(HARTLEY_DECLARE)

namespace {

struct Family {
  std::string_view name;
  std::vector<std::string_view> (*names)();
  Result<std::shared_ptr<Measure>> (*parse)(std::string_view, Parameters&);
  std::vector<std::string> (*variants)();
};
#define HARTLEY_FAMILY(family) Family{#family, family::names, family::parse, family::variants},
constexpr std::array kFamilies = {HARTLEY_MEASURES(HARTLEY_FAMILY)};

constexpr size_t kLongestAlias = 64;
// Every block of results carries its label, and one message all the SPECs.
constexpr size_t kLongestLabel = 4096;
constexpr size_t kMostSpecBytes = size_t{2} << 20;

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
      return error(Code::kUsage,
                   "a {} of {} needs a rate; give one, as with --rate, or give the {} in rows",
                   what, text, what);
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
  HARTLEY_ASSIGN(Parameters parameters,
                 Parameters::parse(text.substr(std::min(colon + 1, text.size()))));
  MeasureSpec spec;
  HARTLEY_ASSIGN(spec.measure,
                 make_measure(trim(text.substr(0, colon)), parameters, defaults.clock));

  const std::string fallback =
      !defaults.window.empty()
          ? defaults.window
          : std::to_string(defaults.rows > 0 ? defaults.rows : stream_window(defaults.clock));
  HARTLEY_ASSIGN(spec.window, parse_rows("window", parameters.take("window").value_or(fallback),
                                         defaults.clock, spec.measure->longest_window()));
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

uint64_t Measure::work_afresh(const Windows& windows) const {
  const uint64_t each = (preparation_.alters() ? 2 : 0) + 3 * preparation_.band.count;
  return (window_work(windows.length) + each * windows.length) * windows.count;
}

uint64_t Measure::cpu_work(const Windows& windows) const {
  const bool may_slide = windows.hop < windows.length && !preparation_.alters();
  return std::min(work_afresh(windows), may_slide ? sliding_work(windows) : UINT64_MAX);
}

bool Measure::suits_gpu(const Windows& windows, uint32_t channels) const {
  constexpr uint64_t kMostWorkAfresh = uint64_t{1} << 33;
  return windows.length <= longest_on_gpu() &&
         (!slides(windows) || work_afresh(windows) * channels <= kMostWorkAfresh);
}

Result<std::shared_ptr<const Measure>> make_measure(std::string_view name, Parameters& from,
                                                    const Clock& clock) {
  std::vector<std::string_view> known;
  for (const Family& family : kFamilies) {
    for (const std::string_view own : family.names()) {
      known.push_back(own);
      if (own != name) continue;
      HARTLEY_ASSIGN(const std::shared_ptr<Measure> measure, family.parse(own, from));
      HARTLEY_ASSIGN(measure->preparation_, Preparation::parse(from, clock));
      measure->name_ = own;
      measure->family_ = family.name;
      measure->parameters_ = from.text();
      return {measure};
    }
  }
  return unknown_name("measure", name, known);
}

std::string MeasureSpec::text() const {
  return fmt::format("{}:{},window={},hop={}{}{}", measure->name(), measure->parameters(), window,
                     hop, alias.empty() ? "" : ",as=", alias);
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
  size_t bytes = 0;
  for (const std::string& text : specs) {
    HARTLEY_ASSIGN(MeasureSpec spec, parse_measure(text, defaults));
    if ((bytes += spec.text().size()) > kMostSpecBytes)
      return error(Code::kLimit, "the SPECs take more than {} written out; give fewer edges",
                   format_size(kMostSpecBytes));
    if (spec.label().size() > kLongestLabel)
      return error(Code::kUsage, "the SPEC {} is too long to name its results; add as=NAME",
                   quoted_text(text));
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

std::vector<std::string> default_measures() {
  return {"shannon:bins=256,nan=omit", "std:nan=omit", "diff_rms:nan=omit", "clipped:nan=omit",
          "missing:nan=omit"};
}

std::vector<std::string> measure_variants() {
  std::vector<std::string> all;
  for (const Family& family : kFamilies) {
    for (std::string& spec : family.variants()) all.push_back(std::move(spec));
  }
  return all;
}

}  // namespace hartley
