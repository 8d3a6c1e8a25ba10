#include "kernels/measures/preparation.h"

#include <array>
#include <complex>
#include <numbers>

#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley {
namespace {

constexpr uint32_t kMostDiffs = 8;

// The analogue filter's poles, through the bilinear transform. A section has one of them and its
// conjugate. The frequencies are in cycles per row, and 0 or 0.5 leaves that side open.
Band design(double low, double high) {
  Band band{.passes_level = low == 0};
  const auto add = [&](std::complex<double> pole, double gain, double b1, double b2) {
    const std::complex<double> z = (1.0 + pole) / (1.0 - pole);
    gain /= std::norm(1.0 - pole);
    band.sections[band.count++] = {gain, gain * b1, gain * b2, -2 * z.real(), std::norm(z)};
  };
  const double from = std::tan(std::numbers::pi * low);
  const double to = std::tan(std::numbers::pi * high);
  for (const double eighths : {5, 7}) {
    const std::complex<double> pole = std::polar(1.0, std::numbers::pi * eighths / 8);
    if (low == 0) {
      add(to * pole, to * to, 2, 1);
    } else if (high == 0.5) {
      add(from / pole, 1, -2, 1);
    } else {
      const std::complex<double> middle = pole * (to - from) / 2.0;
      const std::complex<double> apart = std::sqrt(middle * middle - from * to);
      for (const auto own : {middle + apart, middle - apart}) add(own, to - from, 0, -1);
    }
  }
  return band;
}

Status parse_band(std::string_view text, const Clock& clock, Preparation& preparation) {
  const std::optional<Range> hertz = parse_range(text);
  if (!hertz || hertz->low < 0) {
    return error(Code::kUsage, "the band {} must be LO..HI in Hz, with LO from 0 and below HI",
                 quoted_text(text));
  }
  if (clock.kind != Clock::Kind::kRate)
    return error(Code::kUsage, "a band is in Hz, so it needs a rate; give one, as with --rate");
  const double half = clock.rate.hertz() / 2;
  if (hertz->low >= half || (hertz->high > half && hertz->high != kInfinity)) {
    return error(Code::kUsage,
                 "the band {} goes past {} Hz, which is half the rate; end it there, or at inf",
                 quoted_text(text), half);
  }
  if (hertz->low == 0 && hertz->high >= half)
    return error(Code::kUsage, "the band {} passes everything; leave it out", quoted_text(text));
  preparation.hertz = *hertz;
  preparation.band = design(hertz->low / half / 2, std::min(hertz->high / half, 1.0) / 2);
  return {};
}

}  // namespace

Result<Preparation> Preparation::parse(Parameters& from, const Clock& clock) {
  constexpr std::array<std::string_view, 2> kNan = {"propagate", "omit"};
  constexpr std::array<std::string_view, 3> kDetrends = {"none", "mean", "linear"};
  Preparation preparation;
  HARTLEY_ASSIGN(const size_t nan, from.take_choice("nan", kNan));
  preparation.omit_nan = nan != 0;
  if (from.asks("detrend", kDetrends[0])) {
    HARTLEY_ASSIGN(const size_t detrend, from.take_choice("detrend", kDetrends));
    preparation.detrend = static_cast<Detrend>(detrend);
  }
  if (from.asks("diff", "0")) {
    HARTLEY_ASSIGN(preparation.diffs, from.take_count("diff", 0, 0, kMostDiffs));
  }
  if (const auto band = from.take("band")) {
    HARTLEY_TRY(parse_band(*band, clock, preparation));
    from.settle("band", fmt::format("{}..{}", preparation.hertz.low, preparation.hertz.high));
  }
  return preparation;
}

}  // namespace hartley
