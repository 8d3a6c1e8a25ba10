#include "kernels/measures/differential.h"

#include <array>

#include "kernels/core/error.h"
#include "kernels/sort/sort_cpu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/measures/differential.cc"
#include <hwy/foreach_target.h>

#include "kernels/measures/team_cpu-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hartley::HWY_NAMESPACE {
namespace {

Finding estimate_density(const differential::Settings& settings, std::span<const double> sorted) {
  return settings.estimate(VectorTeam(), sorted.data(), sorted.size());
}

}  // namespace
}  // namespace hartley::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hartley::differential {

HWY_EXPORT(estimate_density);

std::vector<std::string_view> names() { return {"differential"}; }
std::vector<std::string> variants() { return {"differential"}; }

Result<std::shared_ptr<Measure>> parse(std::string_view /*name*/, Parameters& from) {
  constexpr std::array<std::string_view, 4> kMethods = {"auto", "vasicek", "van_es", "ebrahimi"};
  HARTLEY_ASSIGN(const size_t method, from.take_choice("method", kMethods));
  Settings settings{static_cast<Method>(method)};
  if (from.asks("spacing", "auto")) {
    HARTLEY_ASSIGN(settings.spacing, from.take_count("spacing", 1, 1, kMaxWindow / 2));
  } else {
    from.settle("spacing", "auto");
  }
  HARTLEY_ASSIGN(settings.divisor, from.take_base("e"));
  return {std::make_shared<Differential>(settings)};
}

Finding Differential::evaluate(std::span<double> values, Scratch& /*scratch*/) const {
  sort_finite(values);
  return HWY_DYNAMIC_DISPATCH(estimate_density)(settings_, values);
}

}  // namespace hartley::differential
#endif
