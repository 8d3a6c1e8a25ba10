// Transforms work along one axis at a time, and leave bands that each lie in one piece.
#pragma once

#include "kernels/codec/team.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// Values that lie as [outer][length][inner].
struct Axis {
  uint32_t outer;
  uint32_t length;
  uint32_t inner;

  HARTLEY_INLINE uint32_t size() const { return outer * length * inner; }
  HARTLEY_INLINE uint32_t size_of(uint32_t band_length) const {
    return outer * band_length * inner;
  }
};

// Images that follow one another. One that is a line high is a signal.
struct Stack {
  uint32_t images;
  uint32_t width;
  uint32_t height;

  HARTLEY_INLINE uint32_t size() const { return images * width * height; }
};

// Moves item j of run o along the axis to item place(o, j) of the bands, or back.
template <bool kBack, typename Team, typename T, typename Place>
HARTLEY_STAGE void deal(Team& team, Axis axis, T* whole, T* bands, Place place) {
  const auto move = [&](Index rows, Index columns, auto in_bands) {
    team.map_in(
        rows, columns,
        [=](Index row, Index k) {
          return kBack ? bands[in_bands(row, k)] : whole[row * columns + k];
        },
        [=](Index row, Index k, T item) {
          (kBack ? whole[row * columns + k] : bands[in_bands(row, k)]) = item;
        });
  };
  if (axis.inner == 1) return move(axis.outer, axis.length, place);
  move(axis.outer * axis.length, axis.inner, [=](Index line, Index i) {
    const Index o = static_cast<uint32_t>(line) / axis.length;
    return place(o, line - o * axis.length) * axis.inner + i;
  });
}

// One level in place: along the lines, and then down the columns of each band that this makes. A
// transform has bands(length), band_length(length, band), and forward and inverse(team, axis,
// whole, bands), of which the second may spoil the bands.
template <bool kBack, typename Team, typename Transform, typename T>
HARTLEY_STAGE void transform_level(Team& team, const Transform& transform, Stack stack, T* values,
                                   T* between) {
  const auto along = [&](Axis axis, T* whole, T* bands) {
    if (axis.size() == 0) return;
    if (transform.bands(axis.length) > 1) {
      return kBack ? transform.inverse(team, axis, whole, bands)
                   : transform.forward(team, axis, whole, bands);
    }
    team.copy(1, [=](Index) {
      return Copy{kBack ? bands : whole, kBack ? whole : bands, axis.size() * uint32_t{sizeof(T)}};
    });
  };
  const Axis lines{stack.images * stack.height, stack.width, 1};
  if (!kBack) along(lines, values, between);
  const uint32_t bands = stack.height > 1 ? transform.bands(stack.width) : 1;
  HARTLEY_ROLLED
  for (uint32_t band = 0, at = 0; band < bands; ++band) {
    const Axis columns{stack.images, stack.height,
                       bands > 1 ? transform.band_length(stack.width, band) : stack.width};
    along(columns, between + at, values + at);
    at += columns.size();
  }
  if (kBack) along(lines, values, between);
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
