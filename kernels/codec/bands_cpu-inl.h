// Bands on the CPU: 16 steps of a tile, striped, which vectors turn to and from the plane's order.
// Highway includes this once for each instruction set.
#if defined(HARTLEY_BANDS_CPU_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HARTLEY_BANDS_CPU_INL_H
#undef HARTLEY_BANDS_CPU_INL_H
#else
#define HARTLEY_BANDS_CPU_INL_H
#endif

#include <hwy/highway.h>

#include "kernels/codec/loops.h"

HWY_BEFORE_NAMESPACE();
namespace hartley::codec::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<uint32_t, 16>;
using Vec = hn::Vec<Tag>;
using Mask = hn::Mask<Tag>;
constexpr Tag kU32;
constexpr hn::RebindToSigned<Tag> kI32;
constexpr hn::RebindToFloat<Tag> kF32;
constexpr size_t kWidth = hn::MaxLanes(kU32);
constexpr size_t kVectors = kLanes / kWidth;
constexpr uint32_t kBandSteps = Stripes::kStepUnit;
constexpr size_t kBandSlots = size_t{kBandSteps} * kLanes;

HWY_INLINE Vec splat(uint32_t value) { return hn::Set(kU32, value); }
HWY_INLINE auto as_signed(Vec v) { return hn::BitCast(kI32, v); }
HWY_INLINE auto to_float(Vec v) { return hn::ConvertTo(kF32, as_signed(v)); }
// Signed, which every target has; both sides are below 2^31 unless they are meant to be negative.
HWY_INLINE Mask less(Vec a, Vec b) { return hn::RebindMask(kU32, as_signed(a) < as_signed(b)); }
HWY_INLINE Vec at_least_zero(Vec v) {
  return hn::BitCast(kU32, hn::Max(as_signed(v), hn::Zero(kI32)));
}
HWY_INLINE Vec signs(Vec v) { return hn::BitCast(kU32, hn::ShiftRight<31>(as_signed(v))); }

// These do what their namesakes do for one value.
HWY_INLINE Vec zigzag_all(Vec v) { return (v + v) ^ signs(v); }
HWY_INLINE Vec unzigzag_all(Vec v) { return hn::ShiftRight<1>(v) ^ (splat(0) - (v & splat(1))); }
HWY_INLINE Vec order_all(Vec v) { return v ^ hn::ShiftRight<1>(signs(v)); }
HWY_INLINE Vec all_float_bits(Vec v) {
  return hn::BitCast(kU32, to_float(hn::AndNot(hn::ShiftRight<8>(v), v)));
}
HWY_INLINE Vec leading_bits(Vec v) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  // Every processor with these vectors can count zeros, though Highway does not ask for it.
  Vec zeros;
  asm("vplzcntd %1, %0" : "=v"(zeros.raw) : "v"(v.raw));
  return splat(31) - zeros;
#else
  return hn::ShiftRight<23>(all_float_bits(hn::ShiftRight<1>(v))) - splat(126);
#endif
}

// Tokens, Context and their scale, for a vector of stripes.
class VectorTokens {
 public:
  explicit VectorTokens(Tokens tokens)
      : banded_(splat(1U << tokens.direct)),
        lead_(splat(1U << tokens.mantissa)),
        mantissa_(splat(tokens.mantissa)),
        first_band_(splat(tokens.first_band())),
        rate_(splat(tokens.rate)) {}

  struct Parts {
    Vec high;  // A token, a table, or the bits that a token keeps.
    Vec bits;  // How many go raw.
  };

  HWY_INLINE Parts split(Vec magnitude) const {
    const Vec bits = leading_bits(magnitude | banded_) - mantissa_;
    const Mask direct = hn::Min(magnitude, banded_ - splat(1)) == magnitude;
    return {
        hn::IfThenElse(direct, magnitude, first_band_ + (bits << mantissa_) + (magnitude >> bits)),
        hn::IfThenZeroElse(direct, bits)};
  }
  HWY_INLINE Parts expand(Vec token) const {
    const Mask direct = less(token, banded_);
    return {hn::IfThenElse(direct, token, lead_ | (token & (lead_ - splat(1)))),
            hn::IfThenZeroElse(direct, (token - first_band_ - lead_) >> mantissa_)};
  }
  HWY_INLINE static Parts context(Vec scale) {
    const Vec level = hn::ShiftRight<22>(all_float_bits(scale + splat(1))) - splat(2 * 127);
    const Vec shift = at_least_zero(hn::ShiftRight<1>(level) - splat(6));
    return {at_least_zero(level - shift - shift - splat(6)), shift};
  }
  HWY_INLINE Vec next_scale(Vec scale, Vec magnitude) const {
    const Vec change = hn::ShiftLeft<4>(hn::Min(magnitude, splat(kMostMagnitude))) - scale;
    return scale + hn::BitCast(kU32, as_signed(change) >> as_signed(rate_));
  }
  // The symbol in the scale's context, which then moves on.
  HWY_INLINE Parts split(Vec magnitude, Vec& scale) const {
    const auto [table, shift] = context(scale);
    const auto [token, bits] = split(magnitude >> shift);
    scale = next_scale(scale, magnitude);
    static_assert(kContextTokens == 1 << 7);
    return {hn::ShiftLeft<7>(table) + token, bits + shift};
  }

 private:
  Vec banded_;
  Vec lead_;
  Vec mantissa_;
  Vec first_band_;
  Vec rate_;
};

// Each round deals the even and the odd values apart.
HWY_INLINE void transpose(Vec (&square)[kWidth]) {
#if HWY_TARGET != HWY_SCALAR
  HARTLEY_UNROLL
  for (size_t round = 1; round < kWidth; round *= 2) {
    Vec dealt[kWidth];
    HARTLEY_UNROLL
    for (size_t i = 0; i < kWidth / 2; ++i) {
      dealt[i] = hn::ConcatEven(kU32, square[2 * i + 1], square[2 * i]);
      dealt[kWidth / 2 + i] = hn::ConcatOdd(kU32, square[2 * i + 1], square[2 * i]);
    }
    HARTLEY_UNROLL
    for (size_t i = 0; i < kWidth; ++i) square[i] = dealt[i];
  }
#endif
  static_cast<void>(square);
}

template <typename Word>
HWY_INLINE Vec load_words(const Word* from) {
  if constexpr (sizeof(Word) == 4) {
    return hn::LoadU(kU32, from);
  } else {
    return hn::PromoteTo(kU32, hn::LoadU(hn::Rebind<Word, Tag>(), from));
  }
}
template <typename Word>
HWY_INLINE void store_words(Vec v, Word* to) {
  if constexpr (sizeof(Word) == 4) {
    hn::StoreU(v, kU32, to);
  } else {
    hn::StoreU(hn::TruncateTo(hn::Rebind<Word, Tag>(), v), hn::Rebind<Word, Tag>(), to);
  }
}

// A band's place in the plane.
struct Band {
  size_t origin;    // Of its first stripe's part.
  uint32_t whole;   // The stripes that have all its steps.
  uint32_t beyond;  // The steps that the next stripe has.

  Band(Stripes stripes, uint32_t tile, uint32_t first)
      : origin(size_t{tile} * kLanes * stripes.steps + first), whole(kLanes), beyond(0) {
    const uint32_t left = stripes.values - least<uint32_t>(origin, stripes.values);
    if (left >= (kLanes - 1) * stripes.steps + kBandSteps) return;
    whole = (left + stripes.steps - kBandSteps) / stripes.steps;
    beyond = left - least(left, whole * stripes.steps);
  }
};

template <uint32_t kDeltas, bool kFloat, typename Word>
HWY_NOINLINE void difference_band(const Word* const* parts, uint32_t bias, uint32_t* to) {
  constexpr int kSpareBits = 32 - 8 * sizeof(Word);
  const auto load = [](const Word* from) HWY_ATTR {
    return kFloat ? order_all(load_words(from)) : load_words(from);
  };
  for (size_t lane = 0; lane < kLanes; lane += kWidth) {
    for (size_t step = 0; step < kBandSteps; step += kWidth) {
      Vec square[kWidth];
      HARTLEY_UNROLL
      for (size_t i = 0; i < kWidth; ++i) {
        const Word* const own = parts[lane + i] + step;
        square[i] = load(own) - splat(bias);
        if constexpr (kDeltas > 0) square[i] = square[i] - load(own - 1);
        if constexpr (kDeltas > 1) square[i] = square[i] - load(own - 1) + load(own - 2);
      }
      transpose(square);
      HARTLEY_UNROLL
      for (size_t i = 0; i < kWidth; ++i) {
        const auto high = as_signed(hn::ShiftLeft<kSpareBits>(square[i]));
        hn::Store(hn::BitCast(kU32, hn::ShiftRight<kSpareBits>(high)), kU32,
                  to + (step + i) * kLanes + lane);
      }
    }
  }
}

template <typename Word>
HWY_INLINE void read_band(Values<const Word> values, const Feed& feed, Band band, bool is_first,
                          uint32_t* to) {
  const size_t steps = feed.stripes.steps;
  const Differences how = feed.how;
  // Where a stripe starts or ends, its part is copied, with the two values before it.
  Word copies[kLanes][2 + kBandSteps];
  const Word* parts[kLanes];
  for (size_t lane = 0; lane < band.whole; ++lane)
    parts[lane] = values.words + band.origin + lane * steps;
  for (size_t lane = is_first ? 0 : band.whole; lane < least(band.whole + 1, kLanes); ++lane) {
    const size_t first = band.origin + lane * steps;
    const size_t count = lane < band.whole ? kBandSteps : band.beyond;
    std::memset(copies[lane], 0, sizeof copies[lane]);
    parts[lane] = copies[lane] + 2;
    if (count == 0) continue;
    std::memcpy(copies[lane] + 2, values.words + first, count * sizeof(Word));
    for (size_t k = 0; k < 2; ++k) {
      Values<Word>{copies[lane], values.is_float}.put(
          k, is_first ? how.start_for(values[first]) : values[first - 2 + k]);
    }
  }
  for (size_t lane = band.whole + 1; lane < kLanes; ++lane) parts[lane] = parts[band.whole];
  const auto difference = [&]<bool kFloat>(std::bool_constant<kFloat>) HWY_ATTR {
    if (how.deltas == 0) difference_band<0, kFloat>(parts, how.bias, to);
    if (how.deltas == 1) difference_band<1, kFloat>(parts, how.bias, to);
    if (how.deltas == 2) difference_band<2, kFloat>(parts, how.bias, to);
  };
  values.is_float ? difference(std::bool_constant<sizeof(Word) == 4>())
                  : difference(std::false_type());
}

// A band's residuals, which are in `buffer` unless the feed has them striped. Those past the end of
// a stripe may be anything.
HWY_NOINLINE inline const uint32_t* read_band(const Feed& feed, uint32_t tile, uint32_t first,
                                              uint32_t* buffer) {
  if (feed.striped != nullptr) return feed.striped + feed.stripes.slot(tile, first, 0);
  feed.plane.with_values([&](auto values) {
    read_band(values, feed, Band(feed.stripes, tile, first), first == 0, buffer);
  });
  if (feed.how.multiple > 1) {
    const Divisor divisor(feed.how.multiple);
    for (size_t i = 0; i < kBandSlots; ++i) buffer[i] = divisor.divide(buffer[i]);
  }
  return buffer;
}

// Sums up a tile's bands, in order, and writes them to the plane.
class BandWriter {
 public:
  BandWriter(const Sink& sink, uint32_t tile) : sink_(sink), tile_(tile) {
    if (sink.how.deltas == 0 || sink.striped != nullptr) return;
    for (uint32_t lane = 0, end = sink.stripes.lanes_of(tile); lane < end; ++lane)
      levels_[lane] = sink.how.before + sink.starts.of(tile * kLanes + lane);
  }

  // Where the residuals of the band from step `first` go, before write().
  uint32_t* buffer(uint32_t first) {
    return sink_.striped != nullptr ? sink_.striped + sink_.stripes.slot(tile_, first, 0) : buffer_;
  }

  void write(uint32_t first) {
    if (sink_.striped != nullptr) return;
    if (const uint32_t multiple = sink_.how.multiple; multiple != 1) {
      for (uint32_t& residual : buffer_) residual *= multiple;
    }
    const Band band(sink_.stripes, tile_, first);
    if (sink_.plane.width == 1) write_as<uint8_t>(band);
    if (sink_.plane.width == 2) write_as<uint16_t>(band);
    if (sink_.plane.width == 4) write_as<uint32_t>(band);
  }

 private:
  template <typename Word>
  HWY_NOINLINE void write_as(Band band) {
    const size_t steps = sink_.stripes.steps;
    const Vec bias = splat(sink_.how.bias);
    const Vec once = splat(sink_.how.deltas > 0 ? ~0U : 0);
    const Vec twice = splat(sink_.how.deltas > 1 ? ~0U : 0);
    const Vec flip = splat(sink_.plane.is_float ? ~0U >> 1 : 0);
    Word* const words = sink_.plane.words<Word>() + band.origin;
    Word last[kBandSteps];
    for (size_t lane = 0; lane < least(band.whole + 1, kLanes); lane += kWidth) {
      Vec level = hn::Load(kU32, levels_ + lane);
      Vec slope = hn::Load(kU32, slopes_ + lane);
      for (size_t step = 0; step < kBandSteps; step += kWidth) {
        Vec square[kWidth];
        HARTLEY_UNROLL
        for (size_t i = 0; i < kWidth; ++i) {
          slope = (slope & twice) + (hn::Load(kU32, buffer_ + (step + i) * kLanes + lane) + bias);
          level = (level & once) + slope;
          square[i] = sizeof(Word) == 4 ? level ^ (signs(level) & flip) : level;
        }
        transpose(square);
        HARTLEY_UNROLL
        for (size_t i = 0; i < kWidth; ++i) {
          if (lane + i > band.whole) break;
          store_words(square[i],
                      (lane + i < band.whole ? words + (lane + i) * steps : last) + step);
        }
      }
      hn::Store(level, kU32, levels_ + lane);
      hn::Store(slope, kU32, slopes_ + lane);
    }
    if (band.beyond > 0) std::memcpy(words + band.whole * steps, last, band.beyond * sizeof(Word));
  }

  alignas(64) uint32_t buffer_[kBandSlots];
  alignas(64) uint32_t levels_[kLanes] = {};
  alignas(64) uint32_t slopes_[kLanes] = {};
  const Sink& sink_;
  const uint32_t tile_;
};

// How many steps each stripe of a tile has.
struct Lengths {
  alignas(64) uint32_t of[kLanes];

  Lengths(Stripes stripes, uint32_t tile) {
    for (uint32_t lane = 0; lane < kLanes; ++lane)
      of[lane] = stripes.length_of(tile * kLanes + lane);
  }
  HWY_INLINE Mask has(uint32_t step, size_t vector) const {
    return less(splat(step), hn::Load(kU32, of + vector * kWidth));
  }
};

// Where the scales of a band's stripes are kept.
HWY_INLINE uint32_t* scales_at(const Space& space, Stripes stripes, uint32_t tile, uint32_t first) {
  return space.scales + stripes.slot(tile, first, 0) / kBandSteps;
}

// Gives a band's residuals their symbols, with the count of raw bits in the high half. `scales`
// move on to the next band's.
template <bool kAdapts>
HWY_INLINE void split_band(const uint32_t* residuals, Tokens tokens, const Lengths& lengths,
                           uint32_t first, uint32_t* scales, uint32_t* symbols) {
  const VectorTokens splitter(tokens);
  const Vec none = splat(tokens.none());
  for (uint32_t step = 0; step < kBandSteps; ++step) {
    for (size_t v = 0; v < kVectors; ++v) {
      const size_t slot = step * kLanes + v * kWidth;
      const Vec magnitude = zigzag_all(hn::Load(kU32, residuals + slot));
      Vec scale = hn::Load(kU32, scales + v * kWidth);
      const auto [symbol, bits] =
          kAdapts ? splitter.split(magnitude, scale) : splitter.split(magnitude);
      if constexpr (kAdapts) hn::Store(scale, kU32, scales + v * kWidth);
      hn::Store(
          hn::IfThenElse(lengths.has(first + step, v), symbol | hn::ShiftLeft<16>(bits), none),
          kU32, symbols + slot);
    }
  }
}

}  // namespace hartley::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
