// `dct`: the orthonormal DCT-II of each block, in f32. Each frequency is a band, and what is left
// behind a run's last whole block is one more.
#pragma once

#include "kernels/codec/stages/axis.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

constexpr uint32_t kLeastDctBits = 3;
constexpr uint32_t kMostDctBits = 6;

// The cosine of `part` / `parts` of a turn, by a series, since the devices' own may differ.
HARTLEY_INLINE double cosine_of(uint32_t part, uint32_t parts) {
  part = least(part % parts, parts - part % parts);
  const double angle = 6.283185307179586 * part / parts;
  double total = 1;
  HARTLEY_ROLLED
  for (uint32_t k = 30; k > 0; k -= 2) total = 1 - total * (angle * angle) / (k * (k - 1));
  return total;
}

class Dct {
 public:
  using Value = float;

  // `basis` has room for a block's square, and `spare` for the values.
  template <typename Team>
  HARTLEY_TEAM Dct(Team& team, uint32_t bits, float* basis, float* spare)
      : bits_(bits), basis_(basis), spare_(spare) {
    team.each(0, 1U << 2 * bits, [=, block = 1U << bits](Index at) {
      const uint32_t k = static_cast<uint32_t>(at) / block;
      const uint32_t n = static_cast<uint32_t>(at) % block;
      basis[at] = static_cast<float>(__builtin_sqrt((k == 0 ? 1.0 : 2.0) / block) *
                                     cosine_of((2 * n + 1) * k, 4 * block));
    });
  }

  HARTLEY_INLINE uint32_t bands(uint32_t length) const {
    return length < block() ? 1 : block() + 1;
  }
  HARTLEY_INLINE uint32_t band_length(uint32_t length, uint32_t band) const {
    return band == block() || length < block() ? length % block() : length >> bits_;
  }

  template <typename Team>
  HARTLEY_STAGE void forward(Team& team, Axis axis, float* whole, float* bands) const {
    deal<false>(team, axis, whole, spare_, place_in(axis));
    mix(team, axis, spare_, bands, block(), 1);
  }
  template <typename Team>
  HARTLEY_STAGE void inverse(Team& team, Axis axis, float* whole, float* bands) const {
    mix(team, axis, bands, spare_, 1, block());
    deal<true>(team, axis, whole, spare_, place_in(axis));
  }

 private:
  static constexpr uint32_t kAtOnce = 1U << kLeastDctBits;

  struct Place {
    uint32_t bits;
    uint32_t blocks;
    uint32_t rest;
    uint32_t outer;

    HARTLEY_INLINE Index operator()(Index o, Index j) const {
      const Index body = Index{blocks} << bits;
      return j < body ? ((j & ((1U << bits) - 1)) * outer + o) * blocks + (j >> bits)
                      : body * outer + o * rest + (j - body);
    }
  };

  HARTLEY_INLINE uint32_t block() const { return 1U << bits_; }
  HARTLEY_INLINE Place place_in(Axis axis) const {
    return {bits_, axis.length >> bits_, axis.length % block(), axis.outer};
  }

  // Band k becomes the sum, in order, of each band n times basis[k * k_pitch + n * n_pitch].
  template <typename Team>
  HARTLEY_STAGE void mix(Team& team, Axis axis, const float* from, float* to, uint32_t k_pitch,
                         uint32_t n_pitch) const {
    const Index size = axis.size_of(axis.length >> bits_);
    HARTLEY_ROLLED
    for (uint32_t first = 0; first < block(); first += kAtOnce) {
      team.each_in(block() / kAtOnce, size,
                   [=, basis = basis_ + first * n_pitch, terms = from + first * size,
                    kept = first > 0 ? ~0U : 0](Index eight, Index i) {
                     float own[kAtOnce];
                     float totals[kAtOnce];
                     HARTLEY_UNROLL
                     for (uint32_t n = 0; n < kAtOnce; ++n) {
                       own[n] = terms[n * size + i];
                       totals[n] = to[(eight * kAtOnce + n) * size + i];
                     }
                     HARTLEY_UNROLL
                     for (uint32_t step = 0; step < kAtOnce; ++step) {
                       const Index k = eight * kAtOnce + step;
                       auto total =
                           std::bit_cast<float>(std::bit_cast<uint32_t>(totals[step]) & kept);
                       HARTLEY_UNROLL
                       for (uint32_t n = 0; n < kAtOnce; ++n)
                         total += basis[k * k_pitch + n * n_pitch] * own[n];
                       to[k * size + i] = total;
                     }
                   });
    }
    team.each(size << bits_, axis.size(), [=](Index i) { to[i] = from[i]; });
  }

  const uint32_t bits_;
  const float* const basis_;
  float* const spare_;
};

}  // namespace hartley::codec::inline HARTLEY_DEVICE
