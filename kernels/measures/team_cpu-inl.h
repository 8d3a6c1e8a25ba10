// The CPU's team for a window's arithmetic, which preparation.h describes. It is compiled for each
// vector instruction set, with the bodies inlined into its loops.
#if defined(HARTLEY_MEASURES_TEAM_CPU) == defined(HWY_TARGET_TOGGLE)
#ifdef HARTLEY_MEASURES_TEAM_CPU
#undef HARTLEY_MEASURES_TEAM_CPU
#else
#define HARTLEY_MEASURES_TEAM_CPU
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "kernels/measures/preparation.h"

HWY_BEFORE_NAMESPACE();
namespace hartley::HWY_NAMESPACE {

struct VectorTeam {
  template <typename F>
  [[gnu::flatten, gnu::noinline]] static void each(size_t count, F f) {
    const F own = f;
    for (size_t i = 0; i < count; ++i) own(i);
  }
  template <typename F>
  static void shrink(size_t count, F f, double* to) {
    each(count, [=](size_t i) { to[i] = f(i); });
  }
  template <typename F>
  static double ordered_sum(size_t count, F f) {
    return reduce(count, 0, f, [](auto a, auto b) { return a + b; });
  }
  template <typename F>
  static double sum(size_t count, F f) {
    return ordered_sum(count, f);
  }
  template <typename F>
  static double least(size_t count, F f) {
    return reduce(count, kInfinity, f, [](double a, double b) { return a < b ? a : b; });
  }
  template <typename F>
  static double greatest(size_t count, F f) {
    return reduce(count, -kInfinity, f, [](double a, double b) { return a > b ? a : b; });
  }

 private:
  template <typename F, typename Combine>
  [[gnu::flatten, gnu::noinline]] static double reduce(size_t count, double start, F f,
                                                       Combine combine) {
    const F own = f;
    HWY_ALIGN double lanes[kOrderedSums];
    std::ranges::fill(lanes, start);
    size_t first = 0;
    for (; first + kOrderedSums <= count; first += kOrderedSums) {
      for (size_t k = 0; k < kOrderedSums; ++k) lanes[k] = combine(lanes[k], own(first + k));
    }
    for (size_t k = 0; k < count - first; ++k) lanes[k] = combine(lanes[k], own(first + k));
    for (size_t half = kOrderedSums / 2; half > 0; half /= 2) {
      for (size_t k = 0; k < half; ++k) lanes[k] = combine(lanes[k], lanes[k + half]);
    }
    return lanes[0];
  }
};

}  // namespace hartley::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
