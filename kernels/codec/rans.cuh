// The rANS loops on the GPU: a warp to each tile, and a stripe to each of its threads.
#pragma once

#include "kernels/codec/bands.cuh"
#include "kernels/codec/stages/tables.h"
#include "kernels/codec/team_gpu.cuh"

namespace hartley::codec::inline HARTLEY_DEVICE {

using gpu::rank_in;

// The loops' own form of a code. Its low five bits are a shift, and so need no unpacking.
struct PackedCode {
  uint32_t bits;

  HARTLEY_INLINE static uint32_t of(uint32_t frequency, uint32_t offset, uint32_t shift) {
    return frequency << 19 | offset << 5 | shift;
  }
  HARTLEY_INLINE uint32_t frequency() const { return bits >> 19; }
  HARTLEY_INLINE uint32_t offset() const { return bits >> 5 & 0x3FFF; }
  HARTLEY_INLINE uint32_t shift() const { return bits & 31; }
};

// A warp's 32 states and the words that they have spilled.
struct WarpEncoder {
  uint16_t* end;
  int32_t next = 0;  // From the end.
  uint32_t state = kLeastState;

  HARTLEY_INLINE void spill_if(bool full) {
    const uint32_t lanes = __ballot_sync(kWholeWarp, full);
    next -= __popc(lanes);
    // A branch would end the run of instructions that the compiler may reorder.
    asm volatile(
        "{ .reg .pred p; .reg .u64 at; setp.ne.u32 p, %3, 0; mad.wide.s32 at, %2, 2, %1;"
        "  @p st.global.u16 [at], %0; @p shr.u32 %0, %0, 16; }"
        : "+r"(state)
        : "l"(end), "r"(next + rank_in(lanes)), "r"(uint32_t{full}));
  }

  HARTLEY_INLINE void push_bits(uint32_t value, uint32_t bits) {
    spill_if(state > ~0U >> 1 >> bits);
    state = state << bits | (value & ~(~0U << bits));
  }

  template <uint32_t kBits>
  HARTLEY_INLINE void push_token(PackedCode code, uint32_t reciprocal) {
    spill_if(state >> (kStateBits - kBits) >= code.frequency());
    const uint32_t quotient = __umulhi(state, reciprocal) >> code.shift();
    state += code.offset() + quotient * ((1U << kBits) - code.frequency());
  }
};

template <bool kAdapts>
HARTLEY_STAGE void encode_tile(const Space& space, const Feed& feed, Tokens tokens, uint32_t tile) {
  const Stripes stripes = feed.stripes;
  const uint32_t stripe = tile * kLanes + lane();
  const uint32_t length = stripes.length_of(stripe);
  const SharedTable codes(space.codes);
  const SharedTable reciprocals(space.counts);
  const uint32_t* const scales = scales_of(space, stripes, stripe);
  uint32_t next_scale = kAdapts ? scales[(stripes.steps / kBandSteps - 1) * kLanes] : 0;
  WarpEncoder encoder{end_of_room(space, stripes, tile)};
  BandReader(feed, tile)
      .backwards(uniform(stripes.steps), [&](uint32_t first, const Band& residuals) {
        const Band magnitudes = magnitudes_of(residuals);
        uint32_t scale = next_scale;
        if (kAdapts && first > 0) next_scale = scales[(first / kBandSteps - 1) * kLanes];
        const Band splits =
            split_band<kAdapts>(magnitudes, tokens, length - least(first, length), scale);
        PackedSplit any{};
#pragma unroll
        for (const uint32_t split : splits.at) any.bits |= split;
        const auto push_band = [&]<uint32_t kPieces>(std::integral_constant<uint32_t, kPieces>) {
#pragma unroll
          for (uint32_t back = 1; back <= kBandSteps; ++back) {
            const uint32_t magnitude = magnitudes.at[kBandSteps - back];
            const PackedSplit split{splits.at[kBandSteps - back]};
            const uint32_t bits = split.raw_bits();
            if (kPieces == 2)
              encoder.push_bits(magnitude >> kPieceBits, greatest(bits, kPieceBits) - kPieceBits);
            if (kPieces > 0)
              encoder.push_bits(magnitude, kPieces == 2 ? least(bits, kPieceBits) : bits);
            encoder.push_token<kAdapts ? kContextPrecision : kPrecision>(
                {codes.get<uint32_t>(split.offset())}, reciprocals.get<uint32_t>(split.offset()));
          }
        };
        if (__any_sync(kWholeWarp, any.raw_bits() > kPieceBits)) {
          push_band(std::integral_constant<uint32_t, 2>());
        } else if (__any_sync(kWholeWarp, any.raw_bits() > 0)) {
          push_band(std::integral_constant<uint32_t, 1>());
        } else {
          push_band(std::integral_constant<uint32_t, 0>());
        }
      });
  uint16_t* const begin = encoder.end + encoder.next - 2 * stripes.lanes_of(tile);
  if (length > 0) {
    begin[2 * lane()] = static_cast<uint16_t>(encoder.state);
    begin[2 * lane() + 1] = static_cast<uint16_t>(encoder.state >> 16);
  }
  if (lane() == 0) space.tile_ends[tile] = 2 * static_cast<uint32_t>(encoder.end - begin);
}

HARTLEY_LOOPS void encode_tiles(const Space& space, const Feed& feed, Tokens tokens) {
  // A state below 2^31 is divided by a product and a shift. For a frequency of 1 that comes out one
  // short, which the offset makes up for.
  BlockTeam::each(0, tokens.none() + 1, [&](Index symbol) {
    const uint32_t slots = 1U << tokens.precision();
    // A certain token leaves a state as it is.
    const uint32_t code = symbol == tokens.none() ? slots : space.codes[symbol];
    const uint32_t frequency = frequency_of(code);
    if (frequency <= 1) {
      space.codes[symbol] = PackedCode::of(1, start_of(code) + slots - 1, 0);
      space.counts[symbol] = ~0U;
      return;
    }
    const uint32_t shift = leading_bit(2 * (frequency - 1)) - 1;
    space.codes[symbol] = PackedCode::of(frequency, start_of(code), shift);
    space.counts[symbol] = __double2uint_ru(0x1p32 * (1U << shift) / frequency);
  });
  BlockTeam::each(0, feed.stripes.tiles() * kLanes, [&](Index stripe) {
    tokens.rate > 0 ? encode_tile<true>(space, feed, tokens, stripe / kLanes)
                    : encode_tile<false>(space, feed, tokens, stripe / kLanes);
  });
}

// A warp's 32 states, and the words that they share. Those pass through a ring in shared memory,
// a part at a time, while the next is on its way. Zeros follow the tile.
class WarpDecoder {
 public:
  static constexpr uint32_t kRingBytes = 1024;
  static constexpr uint32_t kFetchBytes = kLanes * sizeof(uint4);

  HARTLEY_INLINE WarpDecoder(uint32_t first_state, const uint8_t* words, uint32_t bytes)
      : state(first_state),
        ring_(BlockTeam::memory() + blockDim.x / kLanes * Tray<void>::kBytes +
              threadIdx.x / kLanes * kRingBytes),
        skew_(reinterpret_cast<uintptr_t>(words) % sizeof(uint4)),
        aligned_(words - skew_),
        end_(skew_ + bytes),
        next_(skew_ & ~1U) {
    fetch();
  }

  // Makes sure of the words for this many bits of each state, which take half the ring at most.
  template <uint32_t kBits>
  HARTLEY_INLINE void top_up() {
    constexpr uint32_t kMostBytes = (kBits / 16 + 1) * 2 * kLanes;
    static_assert(kMostBytes + 16 <= kFetchBytes && 2 * kFetchBytes == kRingBytes);
    if (next_ + kMostBytes <= filled_) return;
    const auto even = [&](uint32_t low, uint32_t high) {
      return __funnelshift_r(low, high, skew_ * 8 & 8);
    };

    __syncwarp();
    ring_.put(filled_ % kRingBytes + lane() * 16,
              uint4{even(ahead_.x, ahead_.y), even(ahead_.y, ahead_.z), even(ahead_.z, ahead_.w),
                    even(ahead_.w, byte_behind_)});
    __syncwarp();
    filled_ += kFetchBytes;
    fetch();
  }

  HARTLEY_INLINE void refill() {
    const bool low = state < kLeastState;
    const uint32_t lanes = __ballot_sync(kWholeWarp, low);
    const uint32_t word = ring_.get<uint16_t>((next_ + 2 * rank_in(lanes)) % kRingBytes);
    state = low ? state * 65536 + word : state;
    next_ += 2 * __popc(lanes);
  }

  HARTLEY_INLINE uint32_t pop_bits(uint32_t bits) {
    const uint32_t value = state & ~(~0U << bits);
    state >>= bits;
    refill();
    return value;
  }

  HARTLEY_INLINE bool is_spent() const { return state == kLeastState && next_ + skew_ % 2 == end_; }

  uint32_t state;

 private:
  HARTLEY_INLINE void fetch() {
    const uint32_t at = filled_ + lane() * 16;
    if (at + 16 < end_) {
      ahead_ = __ldg(reinterpret_cast<const uint4*>(aligned_ + at));
      byte_behind_ = __ldg(aligned_ + at + sizeof(uint4));
    } else {
      ahead_ = {};
      byte_behind_ = 0;
#pragma unroll 1
      for (uint32_t byte = end_; byte-- > at;) {
        const auto up = [](uint32_t lower, uint32_t own) { return __funnelshift_l(lower, own, 8); };
        ahead_ = {ahead_.x << 8 | aligned_[byte], up(ahead_.x, ahead_.y), up(ahead_.y, ahead_.z),
                  up(ahead_.z, ahead_.w)};
      }
    }
  }

  const SharedTable ring_;
  const uint32_t skew_;  // Of the first word. An odd one is moved down a byte in the ring.
  const uint8_t* const aligned_;
  const uint32_t end_;
  uint32_t next_;
  uint32_t filled_ = 0;
  uint4 ahead_;
  uint32_t byte_behind_;
};

// Returns whether this thread's stripe was sound. No token has more than kPieces of raw bits.
template <bool kAdapts, uint32_t kPieces>
HARTLEY_STAGE bool decode_tile(const Space& space, const Sink& sink, Tokens tokens,
                               const uint8_t* bytes, uint32_t tile) {
  constexpr uint32_t kBits = kAdapts ? kContextPrecision : kPrecision;
  constexpr uint32_t kSureSteps = kPieces == 2 ? kBandSteps / 2 : kBandSteps;
  const Stripes stripes = sink.stripes;
  const uint32_t length = stripes.length_of(tile * kLanes + lane());
  const uint8_t* const stored = bytes + space.tile_ends[tile];
  const uint32_t state_bytes = 4 * stripes.lanes_of(tile);
  const SharedTable slots(space.slots);
  const SharedTable codes(space.codes);
  const SharedTable kept_bits(space.weights);
  WarpDecoder decoder(length > 0 ? load<uint32_t>(stored + 4 * lane()) : kLeastState,
                      stored + state_bytes,
                      space.tile_ends[tile + 1] - space.tile_ends[tile] - state_bytes);
  const bool sound = decoder.state >= kLeastState && decoder.state >> kStateBits == 0;
  BandWriter writer(sink, tile);
  uint32_t scale = tokens.first_scale;
#pragma unroll 1
  for (uint32_t first = 0, end = uniform(stripes.steps); first < end; first += kBandSteps) {
    const auto left = static_cast<int32_t>(length - first);
    writer.write(
        first, end, Band::of([&](uint32_t k) {
          if (k % kSureSteps == 0) decoder.top_up<kSureSteps*(kBits + kPieces * kPieceBits)>();
          const Context context = kAdapts ? Context::of(scale) : Context{};
          const uint32_t slot = decoder.state % (1U << kBits);
          const uint32_t token = slots.get<uint8_t>((context.table << kBits) + slot);
          const PackedCode code{codes.get<uint32_t>(4 * (context.table * kContextTokens + token))};
          const uint32_t kept = kPieces == 0 ? token : kept_bits.get<uint8_t>(token);
          const uint32_t popped =
              code.frequency() * (decoder.state >> kBits) + slot - code.offset();
          const uint32_t own_bits =
              kAdapts ? least(code.shift() + context.shift, kMostRawBits) : code.shift();
          const bool is_active = static_cast<int32_t>(k) < left;
          const uint32_t bits = is_active && kPieces > 0 ? own_bits : 0;
          decoder.state = is_active ? popped : decoder.state;
          decoder.refill();
          uint32_t magnitude = kept << bits;
          if (kPieces > 0)
            magnitude |= decoder.pop_bits(kPieces == 2 ? least(bits, kPieceBits) : bits);
          if (kPieces == 2 && __any_sync(kWholeWarp, bits > kPieceBits))
            magnitude |= decoder.pop_bits(greatest(bits, kPieceBits) - kPieceBits) << kPieceBits;
          if (kAdapts) scale = tokens.next_scale(scale, magnitude);
          return unzigzag(magnitude);
        }));
  }
  return sound && decoder.is_spent();
}

HARTLEY_LOOPS bool decode_tiles(const Space& space, const Sink& sink, Tokens tokens,
                                const uint8_t* bytes) {
  // A thread finds the token of one slot, and goes on from there.
  constexpr uint32_t kRun = 32;
  BlockTeam::each(0, (tokens.contexts() << tokens.precision()) / kRun, [&](Index run) {
    const uint32_t* const codes =
        in_shared(space.codes) + (run * kRun >> tokens.precision()) * kContextTokens;
    const uint32_t first = run * kRun % (1U << tokens.precision());
    uint32_t token = 0;
#pragma unroll 1
    for (uint32_t step = kTokens / 2; step > 0; step /= 2) {
      if (token + step < tokens.count() && start_of(codes[token + step]) <= first) token += step;
    }
    uint32_t end = start_of(codes[token]) + frequency_of(codes[token]);
    uint8_t* const slots = in_shared(space.slots) + run * kRun;
#pragma unroll 1
    for (uint32_t i = 0; i < kRun; ++i) {
      while (first + i == end) end += frequency_of(codes[++token]);
      slots[i] = static_cast<uint8_t>(token);
    }
  });
  const uint32_t raw_bits = any_bits(BlockTeam::instance(), tokens.none(), [&](Index symbol) {
    const uint32_t token = tokens.rate > 0 ? symbol % kContextTokens : symbol;
    const uint32_t code = space.codes[symbol];
    space.codes[symbol] = PackedCode::of(frequency_of(code), start_of(code),
                                         least(tokens.raw_bits(token), kMostRawBits));
    space.weights[symbol] = static_cast<uint8_t>(tokens.kept_bits(token));
    return frequency_of(code) > 0 ? tokens.raw_bits(token) : 0;
  });
  bool sound = true;
  BlockTeam::each(0, sink.stripes.tiles() * kLanes, [&](Index stripe) {
    const uint32_t tile = stripe / kLanes;
    sound &= tokens.rate > 0         ? decode_tile<true, 2>(space, sink, tokens, bytes, tile)
             : raw_bits > kPieceBits ? decode_tile<false, 2>(space, sink, tokens, bytes, tile)
             : raw_bits > 0          ? decode_tile<false, 1>(space, sink, tokens, bytes, tile)
                                     : decode_tile<false, 0>(space, sink, tokens, bytes, tile);
  });
  return __syncthreads_and(sound) != 0;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
