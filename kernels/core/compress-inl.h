// Highway includes this once for each instruction set.
#if defined(HARTLEY_COMPRESS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HARTLEY_COMPRESS_INL_H
#undef HARTLEY_COMPRESS_INL_H
#else
#define HARTLEY_COMPRESS_INL_H
#endif

#include <hwy/highway.h>

#include <array>

HWY_BEFORE_NAMESPACE();
namespace hartley::HWY_NAMESPACE {

// Moves the wanted lanes, of 32 bits, to the front. Below AVX-512, GCC makes Highway 1.0's Compress
// copy its whole table to the stack at every call.
template <typename Tag, typename Vec, typename Mask>
HWY_INLINE Vec compress(Tag tag, Vec lanes, Mask wanted) {
  namespace hn = hwy::HWY_NAMESPACE;
  constexpr size_t kCount = hn::MaxLanes(Tag());
  if constexpr (kCount == 1 || kCount > 8) {
    return hn::Compress(lanes, wanted);
  } else {
    alignas(32) static constexpr auto kSources = [] {
      std::array<std::array<int32_t, kCount>, size_t{1} << kCount> sources{};
      for (uint32_t mask = 0; mask < sources.size(); ++mask) {
        for (uint32_t lane = 0, next = 0; lane < kCount; ++lane) {
          if ((mask >> lane & 1) != 0) sources[mask][next++] = static_cast<int32_t>(lane);
        }
      }
      return sources;
    }();
    uint8_t mask[8];
    hn::StoreMaskBits(tag, wanted, mask);
    return hn::TableLookupLanes(lanes, hn::SetTableIndices(tag, kSources[mask[0]].data()));
  }
}

}  // namespace hartley::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
