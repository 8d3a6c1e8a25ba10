// What the encoding and decoding kernels share.
#pragma once

#include "kernels/codec/delta.h"
#include "kernels/codec/group.h"
#include "kernels/gpu/collective.cuh"

namespace hartley::gpu {

// Residuals pass between kernels a step to a row, so that a warp reads one step in one access.
// The blocks that turn stripes into steps, and back, take this many steps at a time.
struct TransposeTuning {
  static constexpr uint32_t kThreads = 256;
  static constexpr uint32_t kSteps = 128;
  static constexpr uint32_t kPitch = kSteps + 1;  // Odd, to spread a column over the banks.
};

struct TileSpan {
  uint32_t group;
  uint32_t first;  // Among the group's values.
  uint32_t values;
  uint8_t* residuals;

  __host__ __device__ uint32_t steps() const { return ceil_div(values, rans::kStripes); }
  __device__ bool has(uint32_t stripe, uint32_t step) const {
    return step < steps() && stripe * steps() + step < values;
  }
  size_t residual_bytes(uint32_t width) const { return size_t{steps()} * rans::kStripes * width; }
};

__device__ inline uint32_t piece_bits(uint32_t raw_bits, uint32_t piece) {
  const uint32_t done = piece * rans::kPieceBits;
  return raw_bits > done ? min(raw_bits - done, rans::kPieceBits) : 0;
}

}  // namespace hartley::gpu
