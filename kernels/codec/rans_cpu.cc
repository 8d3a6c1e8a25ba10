#include "kernels/codec/rans_cpu.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/codec/rans_cpu.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace hartley::codec::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<uint32_t, 16>;
using Vec = hn::Vec<Tag>;
using Mask = hn::Mask<Tag>;
constexpr Tag kU32;
constexpr hn::RebindToSigned<Tag> kI32;
constexpr hn::RebindToFloat<Tag> kF32;
constexpr hn::Rebind<uint16_t, Tag> kU16;
constexpr size_t kWidth = hn::MaxLanes(kU32);
constexpr size_t kVectors = kLanes / kWidth;
// The most words that one step of a tile moves, and a vector's worth that a load may pass them by.
constexpr size_t kStepWords = 3 * kLanes + kWidth;

HWY_INLINE Vec splat(uint32_t value) { return hn::Set(kU32, value); }
HWY_INLINE auto as_signed(Vec v) { return hn::BitCast(kI32, v); }
HWY_INLINE auto to_float(Vec v) { return hn::ConvertTo(kF32, as_signed(v)); }
// Signed, which every target has; both sides are below 2^31 unless they are meant to be negative.
HWY_INLINE Mask less(Vec a, Vec b) { return hn::RebindMask(kU32, as_signed(a) < as_signed(b)); }
HWY_INLINE Vec at_least_zero(Vec v) {
  return hn::BitCast(kU32, hn::Max(as_signed(v), hn::Zero(kI32)));
}
HWY_INLINE Vec low_bits(Vec v, Vec count) { return v & ((splat(1) << count) - splat(1)); }
HWY_INLINE Vec look_up(const uint32_t* table, Vec index) {
  return hn::GatherIndex(kU32, table, as_signed(index));
}
HWY_INLINE Vec reversed(Vec v) {
  if constexpr (kWidth == 1) return v;
  return hn::Reverse(kU32, v);
}

HWY_INLINE void spill(Vec& state, Mask full, uint32_t*& out) {
  hn::StoreU(hn::Compress(state, full), kU32, out);
  out += hn::CountTrue(kU32, full);
  state = hn::IfThenElse(full, hn::ShiftRight<16>(state), state);
}

HWY_INLINE void push_bits(Vec& state, Vec value, Vec bits, uint32_t*& out) {
  spill(state, less(splat(0), state >> (splat(kStateBits) - bits)), out);
  state = (state << bits) | low_bits(value, bits);
}

// The quotient is below 2^19, so a float estimate is off by at most one.
HWY_INLINE void push_token(Vec& state, Vec code, uint32_t*& out) {
  const Vec frequency = code & splat(0xFFFF);
  const auto inverse = hn::Set(kF32, 1.0F) / to_float(frequency);
  spill(state, hn::Not(less(hn::ShiftRight<kStateBits - kScaleBits>(state), frequency)), out);
  Vec quotient = hn::BitCast(kU32, hn::ConvertTo(kI32, to_float(state) * inverse));
  const Vec rest = state - quotient * frequency;
  quotient = quotient + hn::VecFromMask(kU32, less(rest, splat(0))) -
             hn::VecFromMask(kU32, hn::Not(less(rest, frequency)));
  state = state + hn::ShiftRight<16>(code) + quotient * (splat(kScale) - frequency);
}

// The encoder runs backwards, so it holds the stripes in reverse too. Its words then come out in
// exactly the reverse of the order in which they are stored.
void encode_tile(const RansEncoding& job, uint32_t tile) {
  constexpr size_t kHeldWords = 2048;
  const Stripes stripes = job.stripes;
  HWY_ALIGN uint32_t lanes[kLanes];
  for (uint32_t s = 0; s < kLanes; ++s)
    lanes[kLanes - 1 - s] = stripes.length_of(tile * kLanes + s);
  Vec state[kVectors];
  for (Vec& x : state) x = splat(kLeastState);

  uint32_t held[kHeldWords + kStepWords];
  uint32_t* next = held;
  uint16_t* out = job.end_of(tile);
  for (uint32_t step = stripes.steps; step-- > 0;) {
    Vec symbols[kVectors];
    Vec magnitudes[kVectors];
    Vec most = splat(0);
    for (size_t v = 0; v < kVectors; ++v) {
      const size_t slot = stripes.slot(tile, step, kLanes - (v + 1) * kWidth);
      symbols[v] = reversed(hn::PromoteTo(kU32, hn::LoadU(kU16, job.symbols + slot)));
      const Vec residual = reversed(hn::LoadU(kU32, job.residuals + slot));
      magnitudes[v] =
          hn::ShiftLeft<1>(residual) ^ hn::BitCast(kU32, hn::ShiftRight<31>(as_signed(residual)));
      most = most | symbols[v];
    }
    if (!hn::AllTrue(kU32, less(most, splat((kPieceBits + 1) * kSymbols)))) {
      for (size_t v = 0; v < kVectors; ++v) {
        push_bits(state[v], hn::ShiftRight<kPieceBits>(magnitudes[v]),
                  at_least_zero(hn::ShiftRight<11>(symbols[v]) - splat(kPieceBits)), next);
      }
    }
    if (!hn::AllTrue(kU32, less(most, splat(kSymbols)))) {
      for (size_t v = 0; v < kVectors; ++v) {
        push_bits(state[v], magnitudes[v],
                  hn::Min(hn::ShiftRight<11>(symbols[v]), splat(kPieceBits)), next);
      }
    }
    for (size_t v = 0; v < kVectors; ++v) {
      // A stripe that has no value here takes a certain token, which leaves its state alone.
      const Mask active = less(splat(step), hn::Load(kU32, lanes + v * kWidth));
      push_token(state[v],
                 hn::IfThenElse(active, look_up(job.codes, symbols[v] & splat(kSymbols - 1)),
                                splat(kScale)),
                 next);
    }
    if (step > 0 && next < held + kHeldWords) continue;
    const auto words = static_cast<size_t>(std::exchange(next, held) - held);
    out -= words;
    for (size_t i = 0; i < words; ++i) out[i] = static_cast<uint16_t>(held[words - 1 - i]);
  }

  for (size_t v = 0; v < kVectors; ++v) hn::Store(state[v], kU32, lanes + v * kWidth);
  for (uint32_t s = stripes.lanes_of(tile); s-- > 0;) store(lanes[kLanes - 1 - s], out -= 2);
  job.lengths[tile] = 2 * static_cast<uint32_t>(job.end_of(tile) - out);
}

// Hands the next words to the lanes in `wanted`, in order.
HWY_INLINE Vec spread(const uint8_t* words, Mask wanted) {
  auto narrow = hn::Zero(kU16);
  std::memcpy(&narrow.raw, words, kWidth * sizeof(uint16_t));
  const Vec next = hn::PromoteTo(kU32, narrow);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return Vec{_mm512_maskz_expand_epi32(wanted.raw, next.raw)};
#else
  static constexpr auto kSources = [] {
    std::array<std::array<int32_t, kWidth>, size_t{1} << kWidth> sources{};
    for (uint32_t mask = 0; mask < sources.size(); ++mask) {
      for (uint32_t lane = 0; lane < kWidth; ++lane) {
        sources[mask][lane] = std::popcount(mask & ((1U << lane) - 1));
      }
    }
    return sources;
  }();
  uint8_t mask[8];
  hn::StoreMaskBits(kU32, wanted, mask);
  return hn::TableLookupLanes(next, hn::SetTableIndices(kU32, kSources[mask[0]].data()));
#endif
}

HWY_INLINE void refill(Vec& state, const uint8_t*& words) {
  const Mask low = less(state, splat(kLeastState));
  state = hn::IfThenElse(low, hn::ShiftLeft<16>(state) | spread(words, low), state);
  words += 2 * hn::CountTrue(kU32, low);
}

HWY_INLINE Vec pop_bits(Vec& state, Vec bits, const uint8_t*& words) {
  const Vec value = low_bits(state, bits);
  state = state >> bits;
  refill(state, words);
  return value;
}

template <bool kAdapts>
bool decode_tile(const RansDecoding& job, uint32_t tile) {
  const Stripes stripes = job.stripes;
  const Tokens tokens = job.tokens;
  const uint32_t* const slots = job.slots;
  const uint8_t* words = job.bytes + job.starts[tile];
  const uint8_t* end = job.bytes + job.starts[tile + 1];
  HWY_ALIGN uint32_t lanes[kLanes];
  std::ranges::fill(lanes, kLeastState);
  std::memcpy(lanes, words, size_t{4} * stripes.lanes_of(tile));
  words += size_t{4} * stripes.lanes_of(tile);
  Vec state[kVectors];
  Vec scale[kVectors];
  for (size_t v = 0; v < kVectors; ++v) {
    state[v] = hn::Load(kU32, lanes + v * kWidth);
    scale[v] = splat(tokens.first_scale);
    if (!hn::AllFalse(kU32, less(state[v], splat(kLeastState)))) return false;
  }
  for (uint32_t s = 0; s < kLanes; ++s) lanes[s] = stripes.length_of(tile * kLanes + s);

  const Vec banded = splat(1U << tokens.direct);
  const Vec lead = splat(1U << tokens.mantissa);
  const Vec mantissa = splat(tokens.mantissa);
  const Vec first_band = splat(tokens.first_band() + (1U << tokens.mantissa));
  // A step may read past the words before it is checked, so the last of them are moved here.
  uint8_t last[4 * kStepWords] = {};
  bool in_last = false;
  uint32_t* out = job.residuals + stripes.slot(tile, 0, 0);
  for (uint32_t step = 0; step < stripes.steps; ++step, out += kLanes) {
    if (!in_last && end - words < static_cast<ptrdiff_t>(2 * kStepWords)) {
      end = std::copy(words, end, last);
      words = last;
      in_last = true;
    }
    Vec magnitude[kVectors];
    Vec bits[kVectors];
    Vec most = splat(0);
    for (size_t v = 0; v < kVectors; ++v) {
      const Mask active = less(splat(step), hn::Load(kU32, lanes + v * kWidth));
      Vec slot = state[v] & splat(kScale - 1);
      Vec shift = splat(0);
      if constexpr (kAdapts) {
        const Vec above = scale[v] + splat(1);
        const Vec level = hn::ShiftRight<22>(hn::BitCast(
                              kU32, to_float(hn::AndNot(hn::ShiftRight<8>(above), above)))) -
                          splat(2 * 127);
        shift = at_least_zero(hn::ShiftRight<1>(level) - splat(6));
        slot = slot | hn::ShiftLeft<kScaleBits>(at_least_zero(level - shift - shift - splat(6)));
      }
      const Vec entry = look_up(slots, slot);
      const Vec frequency = (hn::ShiftRight<8>(entry) & splat(kScale - 1)) + splat(1);
      const Vec popped =
          frequency * hn::ShiftRight<kScaleBits>(state[v]) + hn::ShiftRight<8 + kScaleBits>(entry);
      state[v] = hn::IfThenElse(active, popped, state[v]);
      refill(state[v], words);

      const Vec token = entry & splat(0xFF);
      const Mask direct = less(token, banded);
      const Vec own = hn::IfThenZeroElse(direct, (token - first_band) >> mantissa);
      bits[v] = hn::IfThenElseZero(active, hn::Min(own + shift, splat(kMostRawBits)));
      magnitude[v] = hn::IfThenElse(direct, token, lead | (token & (lead - splat(1)))) << bits[v];
      most = most | bits[v];
    }
    if (!hn::AllTrue(kU32, most == splat(0))) {
      for (size_t v = 0; v < kVectors; ++v) {
        magnitude[v] =
            magnitude[v] | pop_bits(state[v], hn::Min(bits[v], splat(kPieceBits)), words);
      }
    }
    if (!hn::AllFalse(kU32, less(splat(kPieceBits), most))) {
      for (size_t v = 0; v < kVectors; ++v) {
        magnitude[v] =
            magnitude[v] | hn::ShiftLeft<kPieceBits>(pop_bits(
                               state[v], at_least_zero(bits[v] - splat(kPieceBits)), words));
      }
    }
    if (words > end) return false;
    for (size_t v = 0; v < kVectors; ++v) {
      hn::StoreU(hn::ShiftRight<1>(magnitude[v]) ^ (splat(0) - (magnitude[v] & splat(1))), kU32,
                 out + v * kWidth);
      if constexpr (kAdapts) {
        const Vec change =
            hn::ShiftLeft<4>(hn::Min(magnitude[v], splat(kMostMagnitude))) - scale[v];
        scale[v] = scale[v] + hn::BitCast(kU32, hn::ShiftRightSame(as_signed(change),
                                                                   static_cast<int>(tokens.rate)));
      }
    }
  }
  bool spent = words == end;
  for (const Vec& x : state) spent = spent && hn::AllTrue(kU32, x == splat(kLeastState));
  return spent;
}

void encode_tiles(const RansEncoding& job) {
  for (uint32_t tile = 0; tile < job.stripes.tiles(); ++tile) encode_tile(job, tile);
}

bool decode_tiles(const RansDecoding& job) {
  for (uint32_t tile = 0; tile < job.stripes.tiles(); ++tile) {
    if (!(job.tokens.rate > 0 ? decode_tile<true>(job, tile) : decode_tile<false>(job, tile)))
      return false;
  }
  return true;
}

}  // namespace
}  // namespace hartley::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hartley::codec {

HWY_EXPORT(encode_tiles);
HWY_EXPORT(decode_tiles);

void encode_rans_on_cpu(const RansEncoding& job) { HWY_DYNAMIC_DISPATCH(encode_tiles)(job); }
bool decode_rans_on_cpu(const RansDecoding& job) { return HWY_DYNAMIC_DISPATCH(decode_tiles)(job); }

}  // namespace hartley::codec
#endif
