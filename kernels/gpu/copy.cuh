// Copying bytes at any alignment, in whole vectors, since they may go across the bus.
#pragma once

#include "kernels/gpu/collective.cuh"

namespace hartley::gpu {

// A warp or more calls it together, as `member` of `members`. It reads nothing outside the bytes.
__device__ inline void copy_bytes(const uint8_t* from, uint8_t* to, uint32_t bytes, uint32_t member,
                                  uint32_t members) {
  constexpr uint32_t kAhead = 4;
  constexpr uint32_t kWord = sizeof(uint32_t);
  const uint32_t head =
      min(bytes, kWord + (0 - kWord - static_cast<uint32_t>(reinterpret_cast<uintptr_t>(to))) % 16);
  const uint32_t vectors = (max(bytes - head, kWord) - kWord) / sizeof(uint4);
  const uint32_t skew = reinterpret_cast<uintptr_t>(from + head) % kWord;
  const auto* const words = in_global(reinterpret_cast<const uint32_t*>(from + head - skew));
  auto* const out = in_global(reinterpret_cast<uint4*>(to + head));
  for (uint32_t first = member; first < vectors; first += kAhead * members) {
    uint32_t ahead[kAhead][5];
#pragma unroll
    for (uint32_t k = 0; k < kAhead; ++k) {
      const uint32_t* const own = words + 4 * min(first + k * members, vectors - 1);
#pragma unroll
      for (uint32_t i = 0; i < 5; ++i) ahead[k][i] = own[i];
    }
#pragma unroll
    for (uint32_t k = 0; k < kAhead; ++k) {
      const auto word = [&](uint32_t i) {
        return __funnelshift_r(ahead[k][i], ahead[k][i + 1], 8 * skew);
      };
      if (first + k * members < vectors)
        out[first + k * members] = {word(0), word(1), word(2), word(3)};
    }
  }
  if (member < head) to[member] = from[member];
  if (const uint32_t at = head + vectors * sizeof(uint4) + member; at < bytes) to[at] = from[at];
}

}  // namespace hartley::gpu
