// The parameters of `shannon`.
#include "kernels/measures/shannon.h"

#include <array>
#include <cmath>
#include <numbers>

#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley::shannon {
namespace {

Status parse_range(std::string_view text, Settings& settings) {
  const size_t dots = text.find("..");
  const auto low = parse_number(text.substr(0, dots));
  const auto high = parse_number(dots == std::string_view::npos ? "" : text.substr(dots + 2));
  if (!low || !high || !(*low < *high) || !std::isfinite(*high - *low)) {
    return error(Code::kUsage, "the range {} must be LO..HI, both finite, with LO below HI",
                 quoted_text(text));
  }
  if (settings.bins == 0) return error(Code::kUsage, "a range needs bins=N");
  settings.has_range = true;
  settings.low = *low;
  settings.high = *high;
  return {};
}

}  // namespace

std::span<const uint64_t> tabulated_terms() {
  static const auto table = [] {
    std::array<uint64_t, kTabulatedTerms> terms{};
    for (uint32_t count = 0; count < terms.size(); ++count) terms[count] = computed_term(count);
    return terms;
  }();
  return table;
}

std::vector<std::string> variants() { return {"shannon", "shannon:bins=256"}; }

Result<std::shared_ptr<const Measure>> parse(Parameters& from) {
  constexpr std::array<std::string_view, 2> kFlag = {"false", "true"};
  constexpr std::array<std::string_view, 2> kNan = {"propagate", "omit"};
  Settings settings;

  const std::string_view base_text = from.take("base").value_or("2");
  const double base = base_text == "e" ? std::numbers::e : parse_number(base_text).value_or(0);
  if (!(base > 1) || !std::isfinite(base)) {
    return error(Code::kUsage, "the base {} must be e or a number above 1", quoted_text(base_text));
  }
  std::string text = base_text == "e" ? "base=e" : fmt::format("base={}", base);

  if (const auto bins = from.take("bins")) {
    const uint64_t count = parse_count(*bins).value_or(0);
    if (count == 0 || count > kMaxBins) {
      return error(Code::kUsage, "bins must be from 1 to {}, not {}", kMaxBins, quoted_text(*bins));
    }
    settings.bins = static_cast<uint32_t>(count);
    text += fmt::format(",bins={}", count);
  }
  if (const auto range = from.take("range")) {
    HARTLEY_TRY(parse_range(*range, settings));
    text += fmt::format(",range={}..{}", settings.low, settings.high);
  }

  HARTLEY_ASSIGN(const size_t normalize, from.take_choice("normalize", kFlag));
  HARTLEY_ASSIGN(const size_t nan, from.take_choice("nan", kNan));
  if (normalize != 0 && settings.bins == 0) {
    return error(Code::kUsage, "normalize divides by log(bins), so it needs bins=N");
  }
  settings.omit_nan = nan != 0;
  // One bin has no entropy, and so any divisor gives 0.
  settings.divisor = portable_log2(normalize != 0 ? std::max(settings.bins, 2U) : base);
  text += fmt::format(",normalize={},nan={}", kFlag[normalize], kNan[nan]);
  return {std::make_shared<const Shannon>(settings, std::move(text))};
}

}  // namespace hartley::shannon
