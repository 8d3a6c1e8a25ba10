// The rANS loops on the CPU: a stripe to each lane of the vectors.
#include <algorithm>
#include <array>

#include "kernels/codec/stages/tables.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/codec/rans_cpu.cc"
#include <hwy/foreach_target.h>

#include "kernels/codec/bands_cpu-inl.h"
#include "kernels/core/compress-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hartley::codec::HWY_NAMESPACE {
namespace {

constexpr hn::Rebind<uint16_t, Tag> kU16;
// The most words that a band moves, and a vector's worth that a load or store may pass them by.
constexpr size_t kBandWords = 3 * kBandSlots + kWidth;

HWY_INLINE Vec low_bits(Vec v, Vec count) { return hn::AndNot(splat(~0U) << count, v); }
HWY_INLINE Vec look_up(const uint32_t* table, Vec index) {
  return hn::GatherIndex(kU32, table, as_signed(index));
}

// The encoder runs backwards, so it holds the stripes in reverse too. Its words then come out in
// exactly the reverse of the order in which they are stored.
template <typename D>
HWY_INLINE hn::Vec<D> reversed(D tag, hn::Vec<D> v) {
  if constexpr (kWidth == 1) return v;
  return hn::Reverse(tag, v);
}
HWY_INLINE Vec load_reversed(const uint32_t* row, size_t vector) {
  return reversed(kU32, hn::Load(kU32, row + kLanes - (vector + 1) * kWidth));
}

HWY_INLINE void spill(Vec& state, Mask full, uint32_t*& out) {
  hn::StoreU(hartley::HWY_NAMESPACE::compress(kU32, state, full), kU32, out);
  out += hn::CountTrue(kU32, full);
  state = hn::IfThenElse(full, hn::ShiftRight<16>(state), state);
}

HWY_INLINE void push_bits(Vec& state, Vec value, Vec bits, uint32_t*& out) {
  spill(state, less(splat(~0U >> 1) >> bits, state), out);
  state = (state << bits) | low_bits(value, bits);
}

// The quotient is below 2^21, so a float estimate is off by less than one. It is made to err low.
template <uint32_t kBits>
HWY_INLINE void push_token(Vec& state, Vec code, uint32_t*& out) {
  const Vec frequency = code & splat(0xFFFF);
  const auto inverse = hn::Set(kF32, 1.0F - 0x1p-22F) / to_float(frequency);
  spill(state, less(hn::ShiftLeft<kStateBits - kBits>(frequency) - splat(1), state), out);
  const Vec quotient = hn::BitCast(kU32, hn::ConvertTo(kI32, to_float(state) * inverse));
  const Vec rest = state - quotient * frequency;
  const Vec carry =
      hn::IfThenElseZero(less(frequency - splat(1), rest), splat(1U << kBits) - frequency);
  state = hn::ShiftLeft<kBits>(quotient) + hn::ShiftRight<16>(code) + rest + carry;
}

template <bool kAdapts>
void encode_tile(const Space& space, const Feed& feed, Tokens tokens, uint32_t tile) {
  const Stripes stripes = feed.stripes;
  const Lengths lengths(stripes, tile);
  alignas(64) uint32_t buffer[kBandSlots];
  alignas(64) uint32_t symbols[kBandSlots];
  alignas(64) uint32_t lanes[kLanes] = {};
  uint32_t held[kBandWords];
  Vec state[kVectors];
  for (Vec& x : state) x = splat(kLeastState);
  uint16_t* out = end_of_room(space, stripes, tile);
  for (uint32_t end = stripes.steps; end > 0; end -= kBandSteps) {
    const uint32_t first = end - kBandSteps;
    const uint32_t* const residuals = read_band(feed, tile, first, buffer);
    if (kAdapts) std::copy_n(scales_at(space, stripes, tile, first), kLanes, lanes);
    split_band<kAdapts>(residuals, tokens, lengths, first, lanes, symbols);
    uint32_t most_bits = 0;
    for (const uint32_t symbol : symbols) most_bits = std::max(most_bits, symbol >> 16);

    uint32_t* next = held;
    for (size_t row = kBandSlots; row > 0;) {
      row -= kLanes;
      for (size_t v = 0; v < kVectors && most_bits > kPieceBits; ++v) {
        push_bits(
            state[v], hn::ShiftRight<kPieceBits>(zigzag_all(load_reversed(residuals + row, v))),
            at_least_zero(hn::ShiftRight<16>(load_reversed(symbols + row, v)) - splat(kPieceBits)),
            next);
      }
      for (size_t v = 0; v < kVectors && most_bits > 0; ++v) {
        push_bits(state[v], zigzag_all(load_reversed(residuals + row, v)),
                  hn::Min(hn::ShiftRight<16>(load_reversed(symbols + row, v)), splat(kPieceBits)),
                  next);
      }
      for (size_t v = 0; v < kVectors; ++v) {
        push_token<kAdapts ? kContextPrecision : kPrecision>(
            state[v], look_up(space.codes, load_reversed(symbols + row, v) & splat(0xFFFF)), next);
      }
    }
    // The last vector may write below the words, where the next band's or the states will go.
    for (const uint32_t* word = held; word < next; word += kWidth)
      store_words(reversed(kU32, hn::LoadU(kU32, word)), out - (word - held) - kWidth);
    out -= next - held;
  }

  for (size_t v = 0; v < kVectors; ++v) hn::Store(state[v], kU32, lanes + v * kWidth);
  for (uint32_t s = stripes.lanes_of(tile); s-- > 0;) store(lanes[kLanes - 1 - s], out -= 2);
  space.tile_ends[tile] = 2 * static_cast<uint32_t>(end_of_room(space, stripes, tile) - out);
}

void encode_all(const Space& space, const Feed& feed, Tokens tokens) {
  // A certain token leaves a state as it is.
  space.codes[tokens.none()] = 1U << tokens.precision();
  for (uint32_t tile = 0; tile < feed.stripes.tiles(); ++tile) {
    tokens.rate > 0 ? encode_tile<true>(space, feed, tokens, tile)
                    : encode_tile<false>(space, feed, tokens, tile);
  }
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

// What a slot holds: its token, the token's frequency less one, and its rank among the token's.
void fill_entries(const uint32_t* codes, Tokens tokens, uint32_t* entries) {
  for (uint32_t table = 0; table < tokens.contexts(); ++table) {
    for (uint32_t token = 0; token < tokens.count(); ++token) {
      const uint32_t code = codes[table * kContextTokens + token];
      uint32_t* const own = entries + (table << tokens.precision()) + start_of(code);
      // A vector may pass the token's slots, since the next token's are written over it.
      for (uint32_t rank = 0; rank < frequency_of(code); rank += kWidth) {
        hn::StoreU(splat(token | (frequency_of(code) - 1) << 8 | rank << 20) +
                       hn::ShiftLeft<20>(hn::Iota(kU32, 0)),
                   kU32, own + rank);
      }
    }
  }
}

// A tile's words. A band may read past them before it is checked, so the last are moved aside.
class Words {
 public:
  Words(const uint8_t* first, const uint8_t* end) : next(first), end_(end) {}

  bool prepare_band() {
    if (next > end_) return false;
    if (is_moved_ || end_ - next >= static_cast<ptrdiff_t>(2 * kBandWords)) return true;
    uint8_t* const end = std::copy(next, end_, last_);
    std::fill_n(end, 2 * kBandWords, 0);
    next = last_;
    end_ = end;
    is_moved_ = true;
    return true;
  }
  bool are_spent() const { return next == end_; }

  const uint8_t* next;

 private:
  const uint8_t* end_;
  bool is_moved_ = false;
  uint8_t last_[4 * kBandWords];
};

template <bool kAdapts>
class TileDecoder {
 public:
  HWY_INLINE TileDecoder(const Sink& sink, Tokens tokens, const uint8_t* stored, size_t bytes,
                         uint32_t tile)
      : words_(stored + size_t{4} * sink.stripes.lanes_of(tile), stored + bytes),
        writer_(sink, tile),
        lengths_(sink.stripes, tile) {
    std::ranges::fill(states_, kLeastState);
    std::ranges::fill(scales_, tokens.first_scale);
    std::memcpy(states_, stored, words_.next - stored);
  }

  bool starts_soundly() const {
    return std::ranges::all_of(states_,
                               [](uint32_t x) { return x >= kLeastState && x >> kStateBits == 0; });
  }
  bool ends_soundly() const {
    return words_.are_spent() && std::ranges::count(states_, kLeastState) == kLanes;
  }

  // Each step waits on the one before, so several tiles at once keep the core busy.
  template <size_t kTiles>
  HWY_INLINE static bool decode_band(TileDecoder* tiles, const uint32_t* entries, Tokens tokens,
                                     uint32_t first) {
    constexpr size_t kAll = kTiles * kVectors;
    constexpr uint32_t kBits = kAdapts ? kContextPrecision : kPrecision;
    const VectorTokens splitter(tokens);
    const uint8_t* words[kTiles];
    uint32_t* out[kTiles];
    Vec state[kAll];
    Vec scale[kAll];
    for (size_t t = 0; t < kTiles; ++t) {
      if (!tiles[t].words_.prepare_band()) return false;
      words[t] = tiles[t].words_.next;
      out[t] = tiles[t].writer_.buffer(first);
    }
    HARTLEY_UNROLL
    for (size_t i = 0; i < kAll; ++i) {
      state[i] = hn::Load(kU32, tiles[i / kVectors].states_ + i % kVectors * kWidth);
      scale[i] = hn::Load(kU32, tiles[i / kVectors].scales_ + i % kVectors * kWidth);
    }
    for (uint32_t step = 0; step < kBandSteps; ++step) {
      Vec magnitude[kAll];
      Vec bits[kAll];
      Vec most = splat(0);
      HARTLEY_UNROLL
      for (size_t i = 0; i < kAll; ++i) {
        const Mask active = tiles[i / kVectors].lengths_.has(first + step, i % kVectors);
        const auto [table, shift] =
            kAdapts ? splitter.context(scale[i]) : VectorTokens::Parts{splat(0), splat(0)};
        const Vec entry =
            look_up(entries, (state[i] & splat((1U << kBits) - 1)) | hn::ShiftLeft<kBits>(table));
        const Vec high = hn::ShiftRight<kBits>(state[i]);
        const Vec popped = (hn::ShiftRight<8>(entry) & splat(kSlots - 1)) * high +
                           (high + hn::ShiftRight<20>(entry));
        state[i] = hn::IfThenElse(active, popped, state[i]);
        refill(state[i], words[i / kVectors]);
        const auto [kept, own] = splitter.expand(entry & splat(0xFF));
        bits[i] = hn::IfThenElseZero(active, hn::Min(own + shift, splat(kMostRawBits)));
        magnitude[i] = kept << bits[i];
        most = most | bits[i];
      }
      if (!hn::AllFalse(kU32, less(splat(kPieceBits), most))) {
        HARTLEY_UNROLL
        for (size_t i = 0; i < kAll; ++i)
          magnitude[i] = magnitude[i] | pop_bits(state[i], hn::Min(bits[i], splat(kPieceBits)),
                                                 words[i / kVectors]);
        HARTLEY_UNROLL
        for (size_t i = 0; i < kAll; ++i) {
          const Vec rest =
              pop_bits(state[i], at_least_zero(bits[i] - splat(kPieceBits)), words[i / kVectors]);
          magnitude[i] = magnitude[i] | hn::ShiftLeft<kPieceBits>(rest);
        }
      } else if (!hn::AllTrue(kU32, most == splat(0))) {
        HARTLEY_UNROLL
        for (size_t i = 0; i < kAll; ++i)
          magnitude[i] = magnitude[i] | pop_bits(state[i], bits[i], words[i / kVectors]);
      }
      HARTLEY_UNROLL
      for (size_t i = 0; i < kAll; ++i) {
        hn::Store(unzigzag_all(magnitude[i]), kU32,
                  out[i / kVectors] + step * kLanes + i % kVectors * kWidth);
        if constexpr (kAdapts) scale[i] = splitter.next_scale(scale[i], magnitude[i]);
      }
    }
    HARTLEY_UNROLL
    for (size_t i = 0; i < kAll; ++i) {
      hn::Store(state[i], kU32, tiles[i / kVectors].states_ + i % kVectors * kWidth);
      hn::Store(scale[i], kU32, tiles[i / kVectors].scales_ + i % kVectors * kWidth);
    }
    for (size_t t = 0; t < kTiles; ++t) {
      tiles[t].words_.next = words[t];
      tiles[t].writer_.write(first);
    }
    return true;
  }

 private:
  alignas(64) uint32_t states_[kLanes];
  alignas(64) uint32_t scales_[kLanes];
  Words words_;
  BandWriter writer_;
  Lengths lengths_;
};

// Decodes the tiles `tile` + kEach.
template <bool kAdapts, size_t... kEach>
HWY_NOINLINE bool decode_some(const Sink& sink, Tokens tokens, const uint32_t* entries,
                              const uint8_t* bytes, const uint32_t* starts, uint32_t tile) {
  using Decoder = TileDecoder<kAdapts>;
  Decoder tiles[] = {Decoder(sink, tokens, bytes + starts[tile + kEach],
                             starts[tile + kEach + 1] - starts[tile + kEach], tile + kEach)...};
  bool sound = std::ranges::all_of(tiles, &Decoder::starts_soundly);
  for (uint32_t first = 0; sound && first < sink.stripes.steps; first += kBandSteps)
    sound = Decoder::template decode_band<sizeof...(kEach)>(tiles, entries, tokens, first);
  return sound && std::ranges::all_of(tiles, &Decoder::ends_soundly);
}

template <bool kAdapts>
bool decode_with(const Space& space, const Sink& sink, Tokens tokens, const uint8_t* bytes) {
  uint32_t entries[kMostSlots + kWidth];
  fill_entries(space.codes, tokens, entries);
  const uint32_t tiles = sink.stripes.tiles();
  uint32_t tile = 0;
  // Narrower vectors are many already.
  if constexpr (kVectors <= 2) {
    for (; tile + 2 <= tiles; tile += 2) {
      if (!decode_some<kAdapts, 0, 1>(sink, tokens, entries, bytes, space.tile_ends, tile))
        return false;
    }
  }
  for (; tile < tiles; ++tile) {
    if (!decode_some<kAdapts, 0>(sink, tokens, entries, bytes, space.tile_ends, tile)) return false;
  }
  return true;
}

bool decode_all(const Space& space, const Sink& sink, Tokens tokens, const uint8_t* bytes) {
  return tokens.rate > 0 ? decode_with<true>(space, sink, tokens, bytes)
                         : decode_with<false>(space, sink, tokens, bytes);
}

}  // namespace
}  // namespace hartley::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hartley::codec::inline HARTLEY_DEVICE {

HWY_EXPORT(encode_all);
HWY_EXPORT(decode_all);

void encode_tiles(const Space& space, const Feed& feed, Tokens tokens) {
  HWY_DYNAMIC_DISPATCH(encode_all)(space, feed, tokens);
}
bool decode_tiles(const Space& space, const Sink& sink, Tokens tokens, const uint8_t* bytes) {
  return HWY_DYNAMIC_DISPATCH(decode_all)(space, sink, tokens, bytes);
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
#endif
