#include "kernels/measures/spectral.h"

#include "kernels/core/error.h"
#include "kernels/core/fourier.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/measures/spectral.cc"
#include <hwy/foreach_target.h>

#include "kernels/measures/team_cpu-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hartley::HWY_NAMESPACE {
namespace {

Finding spectrum_entropy(const spectral::Settings& settings, std::span<double> values,
                         Scratch& scratch) {
  spectral::centre(VectorTeam(), values.data(), values.size());
  auto* const bins = scratch.get<std::complex<double>>(Scratch::kSorted, values.size());
  fourier_transform(values, bins);
  return settings.entropy(VectorTeam(), reinterpret_cast<const double*>(bins), values.size());
}

}  // namespace
}  // namespace hartley::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hartley::spectral {

HWY_EXPORT(spectrum_entropy);

std::vector<std::string_view> names() { return {"spectral"}; }
std::vector<std::string> variants() { return {}; }

Result<std::shared_ptr<Measure>> parse(std::string_view /*name*/, Parameters& from) {
  HARTLEY_ASSIGN(const bool normalize, from.take_flag("normalize"));
  return {std::make_shared<Spectral>(Settings{normalize})};
}

Finding Spectral::evaluate(std::span<double> values, Scratch& scratch) const {
  return HWY_DYNAMIC_DISPATCH(spectrum_entropy)(settings_, values, scratch);
}

}  // namespace hartley::spectral
#endif
