// The rANS loops on the GPU: a warp to each tile, and a stripe to each of its threads.
#pragma once

#include "kernels/codec/stages/rans.h"
#include "kernels/gpu/collective.cuh"

namespace hartley::codec::inline HARTLEY_DEVICE {

using gpu::kWholeWarp;
using gpu::lane;
using gpu::rank_in;

// A warp's 32 states and the words that they have spilled.
struct WarpEncoder {
  uint16_t* next;
  uint32_t state = kLeastState;

  HARTLEY_INLINE void spill_if(bool full) {
    const uint32_t lanes = __ballot_sync(kWholeWarp, full);
    next -= __popc(lanes);
    if (full) {
      next[rank_in(lanes)] = static_cast<uint16_t>(state);
      state >>= 16;
    }
  }

  HARTLEY_INLINE void push_bits(uint32_t value, uint32_t bits) {
    spill_if(state >> (kStateBits - bits) != 0);
    state = state << bits | (value & ((1U << bits) - 1));
  }

  HARTLEY_INLINE void push_token(uint32_t code) {
    const uint32_t frequency = frequency_of(code);
    spill_if(state >> (kStateBits - kScaleBits) >= frequency);
    state += start_of(code) + state / frequency * (kScale - frequency);
  }
};

inline HARTLEY_STAGE void encode_tile(const RansEncoding job, uint32_t tile) {
  // Steps that are loaded together, since each coding step waits on the one before.
  constexpr uint32_t kAhead = 8;
  const Stripes stripes = job.stripes;
  const uint32_t length = stripes.length_of(tile * kLanes + lane());
  const uint16_t* const own_symbols = job.symbols + stripes.slot(tile, 0, lane());
  const uint32_t* const own_residuals = job.residuals + stripes.slot(tile, 0, lane());
  WarpEncoder encoder{job.end_of(tile)};
  for (uint32_t end = round_up(stripes.steps, kAhead); end > 0; end -= kAhead) {
    uint32_t symbols[kAhead];
    uint32_t residuals[kAhead];
    uint32_t codes[kAhead];
#pragma unroll
    for (uint32_t i = 0; i < kAhead; ++i) {
      const uint32_t step = end - 1 - i;
      symbols[i] = step < length ? own_symbols[step * kLanes] : 0;
      residuals[i] = step < length ? own_residuals[step * kLanes] : 0;
    }
    // A stripe that has no value here takes a certain token, which leaves its state alone.
#pragma unroll
    for (uint32_t i = 0; i < kAhead; ++i)
      codes[i] = end - 1 - i < length ? job.codes[symbols[i] % kSymbols] : kScale;
#pragma unroll
    for (uint32_t i = 0; i < kAhead; ++i) {
      const uint32_t bits = symbols[i] / kSymbols;
      const uint32_t magnitude = zigzag(residuals[i]);
      if (__any_sync(kWholeWarp, bits > kPieceBits))
        encoder.push_bits(magnitude >> kPieceBits, greatest(bits, kPieceBits) - kPieceBits);
      encoder.push_bits(magnitude, least(bits, kPieceBits));
      encoder.push_token(codes[i]);
    }
  }
  uint16_t* const begin = encoder.next - 2 * stripes.lanes_of(tile);
  if (length > 0) {
    begin[2 * lane()] = static_cast<uint16_t>(encoder.state);
    begin[2 * lane() + 1] = static_cast<uint16_t>(encoder.state >> 16);
  }
  if (lane() == 0) job.lengths[tile] = 2 * static_cast<uint32_t>(job.end_of(tile) - begin);
}

// A warp's 32 states and the words that they share. Reads stay inside the tile whatever it holds.
struct WarpDecoder {
  uint32_t state;
  const uint8_t* words;
  uint32_t count;
  uint32_t next = 0;

  HARTLEY_INLINE void refill() {
    const bool low = state < kLeastState;
    const uint32_t lanes = __ballot_sync(kWholeWarp, low);
    const uint32_t at = next + rank_in(lanes);
    if (low) state = state << 16 | (at < count ? words[2 * at] | words[2 * at + 1] << 8 : 0);
    next += __popc(lanes);
  }

  // A word that is wanted holds up the whole warp if it is not in the cache.
  HARTLEY_INLINE void fetch_ahead() const {
    if (const uint32_t at = next + 16 * lane(); at < count)
      asm volatile("prefetch.L1 [%0];" ::"l"(words + 2 * at));
  }

  HARTLEY_INLINE uint32_t pop_token(const uint32_t* slots, bool active) {
    const uint32_t entry = slots[state & (kScale - 1)];
    const uint32_t frequency = (entry >> 8 & (kScale - 1)) + 1;
    if (active) state = frequency * (state >> kScaleBits) + (entry >> (8 + kScaleBits));
    refill();
    return entry & 0xFF;
  }

  HARTLEY_INLINE uint32_t pop_bits(uint32_t bits) {
    const uint32_t value = state & ((1U << bits) - 1);
    state >>= bits;
    refill();
    return value;
  }
};

// Returns whether this thread's stripe was sound.
template <bool kAdapts>
HARTLEY_STAGE bool decode_tile(const RansDecoding job, uint32_t tile) {
  const Stripes stripes = job.stripes;
  const Tokens tokens = job.tokens;
  const uint32_t length = stripes.length_of(tile * kLanes + lane());
  const uint8_t* const stored = job.bytes + job.starts[tile];
  const uint32_t state_bytes = 4 * stripes.lanes_of(tile);
  WarpDecoder decoder{length > 0 ? load<uint32_t>(stored + 4 * lane()) : kLeastState,
                      stored + state_bytes,
                      (job.starts[tile + 1] - job.starts[tile] - state_bytes) / 2};
  const bool sound = decoder.state >= kLeastState && decoder.state >> kStateBits == 0;
  uint32_t* const out = job.residuals + stripes.slot(tile, 0, lane());
  uint32_t scale = tokens.first_scale;
  for (uint32_t step = 0; step < stripes.steps; ++step) {
    if (step % 8 == 0) decoder.fetch_ahead();
    const Context context = kAdapts ? Context::of(scale) : Context{};
    const uint32_t token = decoder.pop_token(job.slots + context.table * kScale, step < length);
    const uint32_t bits =
        step < length ? least(tokens.raw_bits(token) + context.shift, kMostRawBits) : 0;
    uint32_t magnitude = tokens.kept_bits(token) << bits;
    if (__any_sync(kWholeWarp, bits > 0)) magnitude |= decoder.pop_bits(least(bits, kPieceBits));
    if (__any_sync(kWholeWarp, bits > kPieceBits))
      magnitude |= decoder.pop_bits(greatest(bits, kPieceBits) - kPieceBits) << kPieceBits;
    out[step * kLanes] = unzigzag(magnitude);
    if (kAdapts) scale = tokens.next_scale(scale, magnitude);
  }
  return sound && decoder.state == kLeastState && decoder.next == decoder.count;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
