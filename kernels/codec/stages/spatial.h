// `spatial` predicts a pixel from the two lines above it and from the image before. It leaves the
// pixel's own line to `delta` or `lpc`, so nearly a whole line can be decoded at once.
#pragma once

#include "kernels/codec/stages/lpc_fit.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// Those of its own image come first.
constexpr uint32_t kOwnTaps = 7;
constexpr uint32_t kSpatialTaps = 12;
static_assert(kSpatialTaps <= Space::kLeastFittedOrder);
constexpr uint32_t kLeastSpatialWidth = 4;

// The pixels [first, end), which share their weights. Each tap is a pixel less the one above.
struct SpatialRegion {
  uint32_t first;
  uint32_t end;
  uint32_t width;
  uint32_t image;  // The pixels in one, or 0 if there is none before.
  uint32_t spare_bits;

  HARTLEY_INLINE Index lag(uint32_t tap) const {
    switch (tap) {
      case 0:
        return width + 1;
      case 1:
        return width - 1;
      case 2:
        return 2 * width;
      case 3:
        return width + 2;
      case 4:
        return width - 2;
      case 5:
        return 2 * width + 1;
      case 6:
        return 2 * width - 1;
      default:
        break;
    }
    if (image == 0) return width;
    return tap == 7    ? image
           : tap == 8  ? image + width
           : tap == 9  ? image + 1
           : tap == 10 ? image - 1
                       : image - width;
  }
  HARTLEY_INLINE int32_t rise(const uint32_t* pixels, Index i, Index back) const {
    return static_cast<int32_t>(wrapped(pixels[i - back] - pixels[i - width], spare_bits));
  }
};

class SpatialPredictor {
 public:
  HARTLEY_INLINE SpatialPredictor(SpatialRegion region, const float* weights) : region_(region) {
    HARTLEY_UNROLL
    for (uint32_t tap = 0; tap < kSpatialTaps; ++tap) {
      weights_[tap] = weights[tap];
      lags_[tap] = static_cast<uint32_t>(region.lag(tap));
    }
  }
  HARTLEY_INLINE uint32_t operator()(const uint32_t* pixels, Index i) const {
    float total = 0;
    HARTLEY_UNROLL
    for (uint32_t tap = 0; tap < kSpatialTaps; ++tap)
      total += weights_[tap] * static_cast<float>(region_.rise(pixels, i, lags_[tap]));
    return pixels[i - region_.width] + rounded(total);
  }

 private:
  SpatialRegion region_;
  float weights_[kSpatialTaps];
  uint32_t lags_[kSpatialTaps];
};

struct Spatial {
  uint32_t count;
  uint32_t spare_bits;
  uint32_t width;
  uint32_t height;
  uint32_t level = 0;  // Of the first line.

  HARTLEY_INLINE bool is_sound() const {
    return width >= kLeastSpatialWidth && width <= count && height > 0 && height <= count / width;
  }
  // Before the first, a pixel is predicted by the one above alone.
  HARTLEY_INLINE SpatialRegion region(uint32_t index) const {
    const uint32_t second = height > 1 ? least(width * height + width, count) : count;
    if (index == 0) return {least(2 * width + 1, count), second, width, 0, spare_bits};
    return {second, count, width, width * height, spare_bits};
  }
  HARTLEY_INLINE static bool has_weight(uint32_t k) { return k < kOwnTaps || k >= kSpatialTaps; }
};

// Leaves the region's weights in `weights`. They are fitted to pixels that have lost half of the
// one before, as the stages behind will take at least that much.
template <typename Team>
HARTLEY_STAGE void fit_spatial(Team& team, const Space& space, const uint32_t* pixels,
                               uint32_t count, SpatialRegion region, float* weights) {
  constexpr uint32_t kSide = kSpatialTaps + 1;
  const uint32_t span = region.end - least(region.first + 1, region.end);
  const uint32_t samples = least(least(span, count / kSide), 4096U);
  if (samples < 4 * kSide) return team.each(0, kSpatialTaps, [=](Index k) { weights[k] = 0; });
  const auto term = [=, pitch = span / samples](Index row, Index k) {
    const Index i = region.first + 1 + scattered(k, pitch);
    const Index back = row < kSpatialTaps ? region.lag(static_cast<uint32_t>(row)) : 0;
    return 2 * int64_t{region.rise(pixels, i, back)} - region.rise(pixels, i - 1, back);
  };
  const FitBound bound(team, samples,
                       [=](Index k) { return static_cast<uint32_t>(term(kSpatialTaps, k)); });
  auto* const terms = reinterpret_cast<int32_t*>(space.room);
  team.each_in(kSide, samples,
               [=](Index row, Index k) { terms[row * samples + k] = bound(term(row, k)); });
  auto* const sums = reinterpret_cast<int64_t*>(space.matrix + kSide * kSide);
  HARTLEY_ROLLED
  for (uint32_t row = 0; row < kSide; ++row) {
    team.template sums<kSide>(
        samples,
        [=, own = terms + row * samples](Index k, uint32_t other) {
          return int64_t{own[k]} * (terms + Index{other} * samples)[k];
        },
        sums + row * kSide, 1);
  }
  team.each(0, kSide * kSide, [=, matrix = space.matrix](Index at) {
    matrix[at] = damped(sums[at], at / kSide == at % kSide);
  });
  solve(team, space, kSpatialTaps, samples, {span, span});
  team.each(0, kSpatialTaps, [=, fit = space.fit](Index k) { weights[k] = fit[k]; });
}

// Writes the stage, and leaves what it misses the pixels by in `residuals`.
template <typename Team>
HARTLEY_STAGE void take_spatial(Team& team, const Space& space, Spatial spatial,
                                const uint32_t* pixels, uint32_t* residuals, Writer& out) {
  const auto subtract = [&](uint32_t first, uint32_t end, auto predict) {
    team.each(first, end, [=](Index i) {
      residuals[i] = wrapped(pixels[i] - predict(pixels, i), spatial.spare_bits);
    });
  };
  subtract(0, spatial.region(0).first, [=](const uint32_t*, Index i) {
    return i < spatial.width ? spatial.level : pixels[i - spatial.width];
  });
  HARTLEY_ROLLED
  for (uint32_t index = 0; index < 2; ++index) {
    const SpatialRegion region = spatial.region(index);
    float* const weights = space.coefficients + index * kSpatialTaps;
    fit_spatial(team, space, pixels, spatial.count, region, weights);
    subtract(region.first, region.end, SpatialPredictor(region, weights));
  }
  out.stage(Stage::kSpatial, [&] {
    out.varint(spatial.width);
    out.varint(spatial.height);
    out.varint(zigzag(spatial.level));
    HARTLEY_ROLLED
    for (uint32_t k = 0; k < 2 * kSpatialTaps; ++k) {
      if (Spatial::has_weight(k)) write_coefficient(space.coefficients[k], out);
    }
  });
}

// `weights` is at them among the stage's parameters.
template <typename Team>
HARTLEY_STAGE void undo_spatial(Team& team, const Space& space, Spatial spatial, Reader weights,
                                uint32_t* pixels) {
  read_once(team, weights, [to = space.coefficients](Reader& own) {
    HARTLEY_ROLLED
    for (uint32_t k = 0; k < 2 * kSpatialTaps; ++k)
      to[k] = Spatial::has_weight(k) ? read_coefficient(own) : 0;
  });
  const auto add = [&](uint32_t first, uint32_t end, uint32_t at_once, auto predict) {
    HARTLEY_ROLLED
    for (; first < end; first += at_once)
      team.each(first, least(first + at_once, end),
                [=](Index i) { pixels[i] += predict(pixels, i); });
  };
  add(0, spatial.region(0).first, spatial.width, [=](const uint32_t*, Index i) {
    return i < spatial.width ? spatial.level : pixels[i - spatial.width];
  });
  HARTLEY_ROLLED
  for (uint32_t index = 0; index < 2; ++index) {
    const SpatialRegion region = spatial.region(index);
    add(region.first, region.end, spatial.width - 2,
        SpatialPredictor(region, space.coefficients + index * kSpatialTaps));
  }
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
