#include "kernels/measures/window_cpu.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/measures/window_cpu.cc"
#include <hwy/foreach_target.h>

#include "kernels/measures/team_cpu-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hartley::HWY_NAMESPACE {
namespace {

// Returns whether they are all finite.
template <typename T>
bool convert(const T* __restrict samples, size_t count, Scale scale, double* __restrict values) {
  uint64_t others = 0;
  for (size_t i = 0; i < count; ++i) {
    values[i] = scale(static_cast<double>(samples[i]));
    others |= std::bit_cast<uint64_t>(values[i] * 0) << 1;
  }
  return others == 0;
}

bool convert_samples(const ChannelTask& task, uint64_t first, std::span<double> values) {
  return with_type(task.type, [&]<typename T>(T) {
    return convert(reinterpret_cast<const T*>(task.samples) + first, values.size(), task.scale,
                   values.data());
  });
}

double average(std::span<const double> values) {
  return mean_of(VectorTeam(), values.data(), values.size());
}

PreparedWindow prepare_window(const ChannelTask& task, uint64_t first, uint32_t length,
                              const Measure& measure, Scratch& scratch) {
  const Preparation& preparation = measure.preparation();
  auto* const values = scratch.get<double>(Scratch::kWindow, length);
  uint32_t count = convert_samples(task, first, {values, length}) ? length : 0;
  bool has_infinity = false;
  for (uint32_t i = count; i < length; ++i) {
    has_infinity |= std::isinf(values[i]);
    values[count] = values[i];
    count += std::isnan(values[i]) ? 0 : 1;
  }
  const uint32_t nans = length - count;
  const Reason objection =
      preparation.objection(length, nans, has_infinity, measure.takes_infinity());
  if (objection != Reason::kNone) return {{}, nans, objection};
  if (preparation.alters()) {
    count = preparation.flatten(VectorTeam(), values, count);
    if (preparation.band.count > 0) preparation.band.apply(values, count);
    if (!are_finite(VectorTeam(), values, count)) return {{}, nans, Reason::kInfinite};
  }
  return {{values, count}, nans};
}

}  // namespace
}  // namespace hartley::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hartley {

HWY_EXPORT(convert_samples);
HWY_EXPORT(average);
HWY_EXPORT(prepare_window);

double mean_of(std::span<const double> values) { return HWY_DYNAMIC_DISPATCH(average)(values); }

bool to_doubles(const ChannelTask& task, uint64_t first, std::span<double> values) {
  return HWY_DYNAMIC_DISPATCH(convert_samples)(task, first, values);
}

PreparedWindow prepare(const ChannelTask& task, uint64_t first, uint32_t length,
                       const Measure& measure, Scratch& scratch) {
  return HWY_DYNAMIC_DISPATCH(prepare_window)(task, first, length, measure, scratch);
}

void WindowMeasure::run(const ChannelTask& task, Scratch& scratch) const {
  for (uint32_t k = 0; k < task.windows.count; ++k) {
    const PreparedWindow window =
        prepare(task, k * task.windows.hop, task.windows.length, *this, scratch);
    task.output.put(task.result_of(k), window.values.empty() ? Finding::undefined(window.objection)
                                                             : evaluate(window.values, scratch));
  }
}

}  // namespace hartley
#endif
