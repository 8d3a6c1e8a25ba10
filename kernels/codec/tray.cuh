// A warp's tray in shared memory holds the next 64 bytes of each of its stripes. A thread that went
// to the plane for its own stripe would take part of a sector from each of 32 lines, and hold up
// every other load on the processor; so the warp fills and empties the tray together.
#pragma once

#include "kernels/codec/stripes.h"
#include "kernels/codec/team_gpu.cuh"

namespace hartley::codec::inline HARTLEY_DEVICE {

using gpu::SharedTable;

// The steps of a stripe that a thread has in registers. More would make the loops too long to stay
// in the instruction cache, where the processor's blocks are all at different stages.
constexpr uint32_t kBandSteps = 4;

struct Band {
  uint32_t at[kBandSteps];

  template <typename F>
  HARTLEY_INLINE static Band of(F f) {
    Band band;
#pragma unroll
    for (uint32_t k = 0; k < kBandSteps; ++k) band.at[k] = f(k);
    return band;
  }
};

template <typename Void>
class Tray {
 public:
  static constexpr uint32_t kRowBytes = 64;
  static constexpr uint32_t kPitch = kRowBytes + 16;  // To spread the rows over the banks.
  static constexpr uint32_t kBytes = kLanes * kPitch;

  // For the tile of `plane` that starts at value `origin`.
  HARTLEY_INLINE Tray(PlaneOf<Void> plane, uint32_t origin, uint32_t steps)
      : row_(start() + lane() * kPitch),
        width_(plane.width),
        stripe_bytes_(steps * plane.width),
        is_float_(plane.is_float) {
    const uint32_t first = origin * width_ + lane() / kParts * stripe_bytes_ + part();
    part_ = plane.template words<uint8_t>() + first;
    left_ = static_cast<int32_t>(plane.count * width_ - first);
  }
  // For a tile that is striped.
  HARTLEY_INLINE explicit Tray(Void* tile)
      : row_(start() + lane() * kPitch), part_(static_cast<Byte*>(tile) + 4 * lane()) {}

  // Whether a row starts at this step.
  HARTLEY_INLINE bool starts_at(uint32_t step) const { return step * width_ % kRowBytes == 0; }

  // Brings the row that has `step`, and asks for the one that is `next` rows on.
  HARTLEY_INLINE void fill(uint32_t step, int32_t next) const {
    const uint32_t at = step * width_ / kRowBytes * kRowBytes;
    if (stripe_bytes_ == 0) return fill_striped(at, next);
    uint4 ahead[kParts];
#pragma unroll
    for (uint32_t r = 0; r < kParts; ++r) {
      const auto own = static_cast<int32_t>(at + r * kLanes / kParts * stripe_bytes_);
      ahead[r] = own + 16 <= left_ ? *gpu::in_global(reinterpret_cast<const uint4*>(part_ + own))
                                   : uint4();
    }
    const auto later = static_cast<int32_t>(
        at + next * kRowBytes + lane() % kParts * (kLanes / kParts * stripe_bytes_ - 16));
    if (later >= 0 && later < left_) gpu::prefetch(part_ + later);
    __syncwarp();
#pragma unroll
    for (uint32_t r = 0; r < kParts; ++r)
      row_.put(to_part() + r * kLanes / kParts * kPitch, ahead[r]);
    if (left_ % 16 != 0) move_last(at);
    __syncwarp();
  }

  // Writes out the row that has `step`, but for what lies past a stripe's end.
  HARTLEY_INLINE void drain(uint32_t step) const {
    const uint32_t at = step * width_ / kRowBytes * kRowBytes;
    __syncwarp();
    if (at + part() < stripe_bytes_) {
#pragma unroll
      for (uint32_t r = 0; r < kParts; ++r) {
        const auto own = static_cast<int32_t>(at + r * kLanes / kParts * stripe_bytes_);
        const uint4 words = row_.template get<uint4>(to_part() + r * kLanes / kParts * kPitch);
        if (own + 16 <= left_) *reinterpret_cast<uint4*>(part_ + own) = words;
      }
      if (left_ % 16 != 0) move_last(at);
    }
    __syncwarp();
  }

  // Narrow words may have anything above them.
  HARTLEY_INLINE Band get(uint32_t step) const {
    const uint32_t at = step * width_ % kRowBytes;
    if (width_ == 2) {
      const auto words = row_.template get<uint2>(at);
      return {words.x, words.x >> 16, words.y, words.y >> 16};
    }
    if (width_ == 1)
      return Band::of(
          [word = row_.template get<uint32_t>(at)](uint32_t k) { return word >> 8 * k; });
    const auto words = row_.template get<uint4>(at);
    return in_order({words.x, words.y, words.z, words.w});
  }

  HARTLEY_INLINE void put(uint32_t step, Band band) const {
    const uint32_t at = step * width_ % kRowBytes;
    const auto halves = [&](uint32_t k) { return __byte_perm(band.at[k], band.at[k + 1], 0x5410); };
    if (width_ == 2) return row_.put(at, uint2{halves(0), halves(2)});
    if (width_ == 1) return row_.put(at, __byte_perm(halves(0), halves(2), 0x6420));
    band = in_order(band);
    row_.put(at, uint4{band.at[0], band.at[1], band.at[2], band.at[3]});
  }

 private:
  using Byte = typename PlaneOf<Void>::template Like<uint8_t>;
  // The threads that share a row, and so the rows that each has a part of.
  static constexpr uint32_t kParts = kRowBytes / sizeof(uint4);

  HARTLEY_INLINE static uint8_t* start() {
    return BlockTeam::memory() + threadIdx.x / kLanes * kBytes;
  }
  HARTLEY_INLINE static uint32_t part() { return lane() % kParts * 16; }
  // From this thread's own row to its part of the first.
  HARTLEY_INLINE static uint32_t to_part() { return (lane() / kParts - lane()) * kPitch + part(); }

  HARTLEY_INLINE Band in_order(const Band& band) const {
    return is_float_ ? Band::of([&](uint32_t k) { return ordered(band.at[k]); }) : band;
  }

  HARTLEY_INLINE void fill_striped(uint32_t at, int32_t next) const {
    const uint32_t* const column =
        gpu::in_global(reinterpret_cast<const uint32_t*>(part_ + at * kLanes));
    uint4 ahead[kParts];
#pragma unroll
    for (uint32_t r = 0; r < kParts; ++r) {
      const uint32_t* const own = column + 4 * r * kLanes;
      ahead[r] = {own[0], own[kLanes], own[2 * kLanes], own[3 * kLanes]};
    }
    gpu::prefetch(column + (next * static_cast<int32_t>(kRowBytes / 4 * kLanes) +
                            static_cast<int32_t>(15 * lane())));
#pragma unroll
    for (uint32_t r = 0; r < kParts; ++r) row_.put(r * 16, ahead[r]);
  }

  // The plane may end within a part.
  HARTLEY_INLINE void move_last(uint32_t at) const {
    const uint32_t rows_on = left_ / 16 * 16 - at;
    const uint32_t pitch = kLanes / kParts * stripe_bytes_;
    const uint32_t r =
        uint32_t{rows_on == pitch} + 2 * (rows_on == 2 * pitch) + 3 * (rows_on == 3 * pitch);
    if (left_ < 0 || rows_on != r * pitch) return;
    uint8_t* const held = start() + (r * kLanes / kParts + lane() / kParts) * kPitch + part();
#pragma unroll 1
    for (int32_t i = 0; i < left_ % 16; ++i) {
      if constexpr (std::is_const_v<Void>) {
        held[i] = part_[at + rows_on + i];
      } else {
        part_[at + rows_on + i] = held[i];
      }
    }
  }

  const SharedTable row_;
  Byte* part_;
  int32_t left_ = 0;  // From there to the plane's end.
  const uint32_t width_ = 4;
  const uint32_t stripe_bytes_ = 0;  // 0 if it is striped.
  const bool is_float_ = false;
};

}  // namespace hartley::codec::inline HARTLEY_DEVICE
