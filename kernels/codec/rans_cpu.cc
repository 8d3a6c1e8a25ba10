#include "kernels/codec/rans_cpu.h"

#include <algorithm>
#include <array>

#include "kernels/codec/delta.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/codec/rans_cpu.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace hartley::rans::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<uint32_t, 16>;
using Vec = hn::Vec<Tag>;
using Mask = hn::Mask<Tag>;
constexpr Tag kU32;
constexpr hn::RebindToSigned<Tag> kI32;
constexpr hn::RebindToFloat<Tag> kF32;
constexpr size_t kLanes = hn::MaxLanes(kU32);
constexpr size_t kVectors = kStripes / kLanes;

HWY_INLINE Vec splat(uint32_t value) { return hn::Set(kU32, value); }
HWY_INLINE auto as_signed(Vec v) { return hn::BitCast(kI32, v); }
HWY_INLINE auto as_float(Vec v) { return hn::ConvertTo(kF32, as_signed(v)); }
// Signed, which every target has; both sides are below 2^31 unless they are meant to be negative.
HWY_INLINE Mask less(Vec a, Vec b) { return hn::RebindMask(kU32, as_signed(a) < as_signed(b)); }
HWY_INLINE Vec at_least_zero(Vec v) {
  return hn::BitCast(kU32, hn::Max(as_signed(v), hn::Zero(kI32)));
}
HWY_INLINE Vec low_bits(Vec v, Vec count) { return v & ((splat(1) << count) - splat(1)); }
HWY_INLINE Vec look_up(const uint32_t* table, Vec index) {
  return hn::GatherIndex(kU32, table, as_signed(index));
}

// Residuals as two 32-bit halves. `high` is used for 64-bit words only.
struct Residuals {
  Vec low;
  Vec high;
};

struct Tokens {
  Vec token;
  Vec raw_bits;
};

// The position of the leading one, or a negative number for 0. Floats are exact below 2^24.
template <typename Word>
HWY_INLINE Vec leading_bit(Vec v) {
  Vec bias = splat(127);
  if constexpr (sizeof(Word) > 2) {
    const Mask small = hn::ShiftRight<8>(v) == splat(0);
    v = hn::IfThenElse(small, v, hn::ShiftRight<8>(v));
    bias = hn::IfThenElse(small, bias, splat(127 - 8));
  }
  return hn::ShiftRight<23>(hn::BitCast(kU32, as_float(v))) - bias;
}

template <typename Word>
HWY_INLINE Tokens tokens_of(Residuals r, int mantissa) {
  Vec bits;
  Vec head;
  if constexpr (sizeof(Word) < 8) {
    bits = at_least_zero(leading_bit<Word>(r.low) - splat(mantissa));
    head = r.low >> bits;
  } else {
    const Mask narrow = r.high == splat(0);
    const Vec top = leading_bit<Word>(hn::IfThenElse(narrow, r.low, r.high));
    bits = at_least_zero(top + hn::IfThenZeroElse(narrow, splat(32)) - splat(mantissa));
    const Vec shift = bits & splat(31);
    const Vec across = (r.low >> shift) | (hn::ShiftLeft<1>(r.high) << (splat(31) - shift));
    head = hn::IfThenElse(less(bits, splat(32)), across, r.high >> shift);
  }
  return {hn::ShiftLeftSame(bits, mantissa) + head, bits};
}

HWY_INLINE Vec piece_bits(Vec raw_bits, uint32_t piece) {
  return hn::Min(at_least_zero(raw_bits - splat(piece * kPieceBits)), splat(kPieceBits));
}

// The residual's bits from 15 * `piece` up.
HWY_INLINE Vec piece_of(Residuals r, uint32_t piece) {
  const int shift = static_cast<int>(piece * kPieceBits);
  if (shift >= 32) return hn::ShiftRightSame(r.high, shift - 32);
  const Vec low = hn::ShiftRightSame(r.low, shift);
  return shift + kPieceBits > 32 ? low | hn::ShiftLeftSame(r.high, 32 - shift) : low;
}

template <typename Word>
HWY_INLINE void add_piece(Residuals& r, Vec bits, uint32_t piece) {
  const int shift = static_cast<int>(piece * kPieceBits);
  if (shift < 32) r.low = r.low | hn::ShiftLeftSame(bits, shift);
  if (sizeof(Word) < 8 || shift + kPieceBits <= 32) return;
  r.high = r.high | (shift < 32 ? hn::ShiftRightSame(bits, 32 - shift)
                                : hn::ShiftLeftSame(bits, shift - 32));
}

// Transposes a matrix whose sides are multiples of 4.
void transpose(const uint32_t* from, size_t from_pitch, size_t rows, size_t columns, uint32_t* to,
               size_t to_pitch) {
  using Four = uint32_t __attribute__((vector_size(16)));
  for (size_t band = 0; band < columns; band += 16) {
    for (size_t row = 0; row < rows; row += 4) {
      for (size_t column = band; column < std::min(band + 16, columns); column += 4) {
        Four in[4];
        for (size_t i = 0; i < 4; ++i) {
          std::memcpy(&in[i], from + (row + i) * from_pitch + column, sizeof(Four));
        }
        const Four a = __builtin_shufflevector(in[0], in[1], 0, 4, 1, 5);
        const Four b = __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5);
        const Four c = __builtin_shufflevector(in[0], in[1], 2, 6, 3, 7);
        const Four d = __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7);
        const Four out[4] = {
            __builtin_shufflevector(a, b, 0, 1, 4, 5), __builtin_shufflevector(a, b, 2, 3, 6, 7),
            __builtin_shufflevector(c, d, 0, 1, 4, 5), __builtin_shufflevector(c, d, 2, 3, 6, 7)};
        for (size_t i = 0; i < 4; ++i) {
          std::memcpy(to + (column + i) * to_pitch + row, &out[i], sizeof(Four));
        }
      }
    }
  }
}

// One tile's residuals, held a stripe to a row and a step to a row. Each has a low and a high half.
struct Tile {
  uint32_t values;
  uint32_t steps;
  uint32_t pitch;  // Off a power of two, so that stripes fall in different cache sets.
  size_t half;
  uint32_t* by_stripe;
  uint32_t* by_step;

  Tile(uint32_t count, Scratch& scratch)
      : values(count),
        steps(ceil_div(count, kStripes)),
        pitch(round_up(steps, 32) + 16),
        half(size_t{pitch} * kStripes),
        by_stripe(scratch.get<uint32_t>(Scratch::kSymbols, 4 * half)),
        by_step(by_stripe + 2 * half) {}

  uint32_t length_of(uint32_t stripe) const {
    return std::min(steps, values - std::min(values, stripe * steps));
  }

  template <typename Word>
  HWY_INLINE Residuals load(const uint32_t* at) const {
    return {hn::Load(kU32, at), sizeof(Word) == 8 ? hn::Load(kU32, at + half) : splat(0)};
  }
};

// The encoder runs backwards, so it keeps stripe s in row 31 - s. Its words then come out in
// exactly the reverse of the order in which they are stored.
template <typename Word>
void predict(const Word* words, Predictor predictor, const Tile& tile) {
  for (uint32_t stripe = 0; stripe < kStripes; ++stripe) {
    uint32_t* HWY_RESTRICT low = tile.by_stripe + size_t{kStripes - 1 - stripe} * tile.pitch;
    uint32_t* HWY_RESTRICT high = low + tile.half;
    const size_t length = tile.length_of(stripe);
    const Word* HWY_RESTRICT in = words + std::min(tile.values, stripe * tile.steps);
    const auto put = [&](size_t i, Word residual) {
      low[i] = static_cast<uint32_t>(residual);
      if constexpr (sizeof(Word) == 8) high[i] = static_cast<uint32_t>(residual >> 32);
    };
    if (length > 0) put(0, predictor.residual<Word>(in[0], stripe > 0 ? in[-1] : 0));
    for (size_t i = 1; i < length; ++i) put(i, predictor.residual(in[i], in[i - 1]));
    for (size_t i = length; i < round_up(tile.steps, 16); ++i) put(i, 0);
  }
}

using Counts = std::array<std::array<uint32_t, kTokens>, 4>;

template <typename Word>
void count_tokens(const Tile& tile, int mantissa, Counts& counts) {
  for (uint32_t stripe = 0; stripe < kStripes; ++stripe) {
    const uint32_t* row = tile.by_stripe + size_t{kStripes - 1 - stripe} * tile.pitch;
    const uint32_t length = tile.length_of(stripe);
    uint32_t* tokens = tile.by_step;
    for (size_t i = 0; i < length; i += kLanes) {
      hn::Store(tokens_of<Word>(tile.load<Word>(row + i), mantissa).token, kU32, tokens + i);
    }
    // Four tables, so that a run of one token does not wait on one counter.
    size_t i = 0;
    for (; i + 4 <= length; i += 4) {
      for (size_t k = 0; k < 4; ++k) ++counts[k][tokens[i + k]];
    }
    for (; i < length; ++i) ++counts[0][tokens[i]];
  }
}

Table scale_counts(Counts& counts, uint32_t values) {
  uint32_t used = 0;
  for (uint32_t t = 0; t < kTokens; ++t) {
    counts[0][t] += counts[1][t] + counts[2][t] + counts[3][t];
    used += counts[0][t] > 0;
  }
  Table table{};
  for (uint32_t t = 0, count = 0, seen = 0; t < kTokens; ++t) {
    count += counts[0][t];
    seen += counts[0][t] > 0;
    table.start[t + 1] = scaled_start(count, seen, values, used);
  }
  return table;
}

HWY_INLINE void spill(Vec& state, Mask full, uint32_t*& out) {
  hn::StoreU(hn::Compress(state, full), kU32, out);
  out += hn::CountTrue(kU32, full);
  state = hn::IfThenElse(full, hn::ShiftRight<16>(state), state);
}

// The quotient is below 2^19, so a float estimate is off by at most one.
HWY_INLINE Vec push_token(Vec state, Vec frequency, Vec start) {
  const auto inverse = hn::Set(kF32, 1.0F) / as_float(frequency);
  Vec quotient = hn::BitCast(kU32, hn::ConvertTo(kI32, as_float(state) * inverse));
  const Vec rest = state - quotient * frequency;
  quotient = quotient + hn::VecFromMask(kU32, less(rest, splat(0))) -
             hn::VecFromMask(kU32, hn::Not(less(rest, frequency)));
  return state + start + quotient * (splat(kScale) - frequency);
}

// Writes the tile's states and words to `out`, and returns how many bytes they take.
template <typename Word>
size_t encode_tile(const Tile& tile, const uint32_t* codes, int mantissa, uint32_t* spilled,
                   uint8_t* out) {
  for (size_t half = 0; half <= (sizeof(Word) == 8 ? tile.half : 0); half += tile.half) {
    transpose(tile.by_stripe + half, tile.pitch, kStripes, round_up(tile.steps, 4),
              tile.by_step + half, kStripes);
  }
  HWY_ALIGN uint32_t lanes[kStripes];
  for (uint32_t s = 0; s < kStripes; ++s) lanes[kStripes - 1 - s] = tile.length_of(s);
  Vec state[kVectors];
  for (Vec& x : state) x = splat(kLeastState);

  uint32_t* next = spilled;
  for (uint32_t step = tile.steps; step-- > 0;) {
    Residuals residuals[kVectors];
    Tokens tokens[kVectors];
    Vec most_bits = splat(0);
    for (size_t v = 0; v < kVectors; ++v) {
      residuals[v] = tile.load<Word>(tile.by_step + size_t{step} * kStripes + v * kLanes);
      tokens[v] = tokens_of<Word>(residuals[v], mantissa);
      most_bits = hn::Max(most_bits, tokens[v].raw_bits);
    }
    for (uint32_t done = 1; done <= most_pieces(sizeof(Word)); ++done) {
      const uint32_t piece = most_pieces(sizeof(Word)) - done;
      if (hn::AllFalse(kU32, less(splat(piece * kPieceBits), most_bits))) continue;
      for (size_t v = 0; v < kVectors; ++v) {
        const Vec bits = piece_bits(tokens[v].raw_bits, piece);
        spill(state[v], less(splat(0), state[v] >> (splat(kStateBits) - bits)), next);
        state[v] = (state[v] << bits) | low_bits(piece_of(residuals[v], piece), bits);
      }
    }
    for (size_t v = 0; v < kVectors; ++v) {
      // A stripe that has no value here takes a certain token, which leaves its state alone.
      const Mask active = less(splat(step), hn::Load(kU32, lanes + v * kLanes));
      const Vec code = hn::IfThenElse(active, look_up(codes, tokens[v].token), splat(kScale));
      const Vec frequency = code & splat(0xFFFF);
      spill(state[v], hn::Not(less(hn::ShiftRight<kStateBits - kScaleBits>(state[v]), frequency)),
            next);
      state[v] = push_token(state[v], frequency, hn::ShiftRight<16>(code));
    }
  }

  for (size_t v = 0; v < kVectors; ++v) hn::Store(state[v], kU32, lanes + v * kLanes);
  for (size_t s = 0; s < kStripes; ++s) store(lanes[kStripes - 1 - s], out + s * 4);
  const auto words = static_cast<size_t>(next - spilled);
  uint8_t* HWY_RESTRICT to = out + kStateBytes;
  for (size_t i = 0; i < words; ++i) store(static_cast<uint16_t>(*--next), to + 2 * i);
  return kStateBytes + 2 * words;
}

template <typename Word>
CodedGroup encode_words(const GroupShape& shape, Chain chain, const Word* words, Scratch& scratch) {
  const uint32_t values = shape.values();
  const Predictor predictor = Predictor::of(shape.type, chain.delta);
  CodedGroup coded{.chain = chain, .mantissa = choose_mantissa(sizeof(Word), values)};
  const int mantissa = static_cast<int>(coded.mantissa);

  // Predicting twice costs less than keeping a whole group's residuals, which leave the cache.
  Counts counts{};
  for (uint32_t first = 0; first < values; first += kTile) {
    const Tile tile(std::min(kTile, values - first), scratch);
    predict(words + first, predictor, tile);
    count_tokens<Word>(tile, mantissa, counts);
  }
  coded.table = scale_counts(counts, values);
  uint32_t codes[kTokens];
  for (uint32_t t = 0; t < kTokens; ++t) {
    codes[t] = coded.table.frequency(t) | uint32_t{coded.table.start[t]} << 16;
  }

  const size_t most =
      size_t{ceil_div(values, kTile)} * kStateBytes + size_t{most_words(values, sizeof(Word))} * 2;
  auto* out = scratch.get<uint8_t>(Scratch::kTiles, most);
  auto* spilled = scratch.get<uint32_t>(Scratch::kSorted, most_words(kTile, sizeof(Word)));
  for (uint32_t first = 0; first < values; first += kTile) {
    const Tile tile(std::min(kTile, values - first), scratch);
    if (values > kTile) predict(words + first, predictor, tile);
    coded.tiles.emplace_back(out, encode_tile<Word>(tile, codes, mantissa, spilled, out));
    out += coded.tiles.back().size();
  }
  return coded;
}

// Hands the next words to the lanes in `wanted`, in order.
HWY_INLINE Vec spread(const uint16_t* words, Mask wanted) {
  const Vec next = hn::PromoteTo(kU32, hn::LoadU(hn::Rebind<uint16_t, Tag>(), words));
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return Vec{_mm512_maskz_expand_epi32(wanted.raw, next.raw)};
#else
  static constexpr auto kSources = [] {
    std::array<std::array<int32_t, kLanes>, size_t{1} << kLanes> sources{};
    for (uint32_t mask = 0; mask < sources.size(); ++mask) {
      for (uint32_t lane = 0; lane < kLanes; ++lane) {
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

HWY_INLINE void refill(Vec& state, const uint16_t*& words) {
  const Mask low = less(state, splat(kLeastState));
  state = hn::IfThenElse(low, hn::ShiftLeft<16>(state) | spread(words, low), state);
  words += hn::CountTrue(kU32, low);
}

// Leaves the residuals in tile.by_stripe.
template <typename Word>
bool decode_tile(ByteView stored, const uint32_t* slots, int mantissa, const Tile& tile,
                 Scratch& scratch) {
  // A step may read this far past the end before the check that follows it.
  constexpr size_t kOverrun = size_t{most_words(kStripes, sizeof(Word))} + kLanes;
  const size_t count = (stored.size() - kStateBytes) / 2;
  auto* copy = scratch.get<uint16_t>(Scratch::kSorted, count + kOverrun);
  std::memcpy(copy, stored.data() + kStateBytes, count * 2);
  std::fill_n(copy + count, kOverrun, 0);
  const uint16_t* words = copy;

  HWY_ALIGN uint32_t lanes[kStripes];
  std::memcpy(lanes, stored.data(), kStateBytes);
  Vec state[kVectors];
  for (size_t v = 0; v < kVectors; ++v) {
    state[v] = hn::Load(kU32, lanes + v * kLanes);
    if (!hn::AllFalse(kU32, less(state[v], splat(kLeastState)))) return false;
  }
  for (uint32_t s = 0; s < kStripes; ++s) lanes[s] = tile.length_of(s);

  for (uint32_t step = 0; step < tile.steps; ++step) {
    Residuals residuals[kVectors];
    Vec raw_bits[kVectors];
    Vec most_bits = splat(0);
    for (size_t v = 0; v < kVectors; ++v) {
      const Mask active = less(splat(step), hn::Load(kU32, lanes + v * kLanes));
      const Vec entry = look_up(slots, state[v] & splat(kScale - 1));
      const Vec frequency = (hn::ShiftRight<8>(entry) & splat(kScale - 1)) + splat(1);
      const Vec popped =
          frequency * hn::ShiftRight<kScaleBits>(state[v]) + hn::ShiftRight<8 + kScaleBits>(entry);
      state[v] = hn::IfThenElse(active, popped, state[v]);
      refill(state[v], words);

      const Vec token = hn::IfThenElseZero(active, entry & splat(0xFF));
      const Vec bits = at_least_zero(hn::ShiftRightSame(token, mantissa) - splat(1));
      const Vec head = token - hn::ShiftLeftSame(bits, mantissa);
      const Vec shift = bits & splat(31);
      residuals[v] = {head << shift, splat(0)};
      if constexpr (sizeof(Word) == 8) {
        const Mask narrow = less(bits, splat(32));
        residuals[v] = {
            hn::IfThenElseZero(narrow, head << shift),
            hn::IfThenElse(narrow, hn::ShiftRight<1>(head) >> (splat(31) - shift), head << shift)};
      }
      raw_bits[v] = bits;
      most_bits = hn::Max(most_bits, bits);
    }
    for (uint32_t piece = 0; piece < most_pieces(sizeof(Word)); ++piece) {
      if (hn::AllFalse(kU32, less(splat(piece * kPieceBits), most_bits))) break;
      for (size_t v = 0; v < kVectors; ++v) {
        const Vec bits = piece_bits(raw_bits[v], piece);
        add_piece<Word>(residuals[v], low_bits(state[v], bits), piece);
        state[v] = state[v] >> bits;
        refill(state[v], words);
      }
    }
    if (words > copy + count) return false;
    for (size_t v = 0; v < kVectors; ++v) {
      uint32_t* to = tile.by_step + size_t{step} * kStripes + v * kLanes;
      hn::Store(residuals[v].low, kU32, to);
      if constexpr (sizeof(Word) == 8) hn::Store(residuals[v].high, kU32, to + tile.half);
    }
  }

  for (size_t half = 0; half <= (sizeof(Word) == 8 ? tile.half : 0); half += tile.half) {
    transpose(tile.by_step + half, kStripes, round_up(tile.steps, 4), kStripes,
              tile.by_stripe + half, tile.pitch);
  }
  bool spent = words == copy + count;
  for (const Vec& x : state) spent = spent && hn::AllTrue(kU32, x == splat(kLeastState));
  return spent;
}

template <typename Word>
void restore(const Tile& tile, Predictor predictor, Word* HWY_RESTRICT words) {
  Word sum = 0;
  for (uint32_t stripe = 0; stripe < kStripes; ++stripe) {
    const uint32_t* low = tile.by_stripe + size_t{stripe} * tile.pitch;
    const uint32_t* high = low + tile.half;
    const size_t length = tile.length_of(stripe);
    for (size_t i = 0; i < length; ++i) {
      auto residual = static_cast<Word>(low[i]);
      if constexpr (sizeof(Word) == 8) residual |= Word{high[i]} << 32;
      words[i] = predictor.unfold(residual);
    }
    if (predictor.delta) {
#pragma GCC unroll 8
      for (size_t i = 0; i < length; ++i) words[i] = sum += words[i];
    }
    if (predictor.order) {
      for (size_t i = 0; i < length; ++i) words[i] = predictor.ordered(words[i]);
    }
    words += length;
  }
}

template <typename Word>
bool decode_words(const GroupShape& shape, const CodedGroup& coded, Word* words, Scratch& scratch) {
  auto* slots = scratch.get<uint32_t>(Scratch::kCounts, kScale);
  for (uint32_t t = 0; t < kTokens; ++t) {
    const uint32_t frequency = coded.table.frequency(t);
    uint32_t* owned = slots + coded.table.start[t];
    for (uint32_t rank = 0; rank < frequency; ++rank) owned[rank] = slot_entry(t, frequency, rank);
  }
  uint32_t left = shape.values();
  for (const ByteView stored : coded.tiles) {
    const Tile tile(std::min(1U << coded.tile_bits, left), scratch);
    if (!decode_tile<Word>(stored, slots, static_cast<int>(coded.mantissa), tile, scratch)) {
      return false;
    }
    restore(tile, Predictor::of(shape.type, coded.chain.delta), words);
    words += tile.values;
    left -= tile.values;
  }
  return true;
}

}  // namespace

CodedGroup encode_group(const GroupShape& shape, Chain chain, const uint8_t* values,
                        Scratch& scratch) {
  return with_width(shape.width(), [&]<typename Word>(Word) {
    return encode_words(shape, chain, reinterpret_cast<const Word*>(values), scratch);
  });
}

bool decode_group(const GroupShape& shape, const CodedGroup& coded, uint8_t* values,
                  Scratch& scratch) {
  return with_width(shape.width(), [&]<typename Word>(Word) {
    return decode_words(shape, coded, reinterpret_cast<Word*>(values), scratch);
  });
}

}  // namespace hartley::rans::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hartley::rans {

HWY_EXPORT(encode_group);
HWY_EXPORT(decode_group);

CodedGroup encode_group(const GroupShape& shape, Chain chain, const uint8_t* values,
                        Scratch& scratch) {
  return HWY_DYNAMIC_DISPATCH(encode_group)(shape, chain, values, scratch);
}

bool decode_group(const GroupShape& shape, const CodedGroup& coded, uint8_t* values,
                  Scratch& scratch) {
  return HWY_DYNAMIC_DISPATCH(decode_group)(shape, coded, values, scratch);
}

}  // namespace hartley::rans
#endif
