// A group's values, through a value map to planes. docs/format.md has the layout.
#pragma once

#include "kernels/codec/plane.h"
#include "kernels/codec/stages/dictionary.h"
#include "kernels/codec/stages/grid.h"
#include "kernels/codec/stages/repeats.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// Encodes the planes that hold words, from `first`. `varying` has a bit for each of those planes.
template <typename Word, typename Team>
HARTLEY_TEAM void encode_planes(Team& team, const Space& space, uint32_t first, uint32_t count,
                                uint32_t rows, uint32_t varying, Chain chain, Writer& out) {
  constexpr uint32_t kSpareBits = 32 - 8 * least<uint32_t>(sizeof(Word), 4);
  for (uint32_t i = 0; i < Planes<Word>::kCount; ++i) {
    encode_plane(team, space, {space.planes[first + i], count, rows, kSpareBits},
                 (varying >> i & 1) != 0, chain, out);
  }
}

template <typename Word, typename Team>
HARTLEY_TEAM bool decode_planes(Team& team, const Space& space, Reader& in, uint32_t first,
                                uint32_t count) {
  for (uint32_t i = 0; i < Planes<Word>::kCount && in.ok; ++i)
    decode_plane(team, space, in, count, space.planes[first + i]);
  return in.ok;
}

// By `decimal`, by `wide_delta`, or with no map.
template <typename Team, typename Word>
HARTLEY_STAGE void encode_mapped(Team& team, const Space& space, const GroupShape& shape,
                                 const Word* words, Chain chain, Writer& out) {
  constexpr uint32_t kCount = Planes<Word>::kCount;
  const uint32_t count = shape.values();
  if constexpr (sizeof(Word) >= 4) {
    if (is_float(shape.type) && (chain.chooses() || chain.decimal)) {
      const DecimalFit fit =
          fit_decimals(team, space, words, count, chain.effort == Effort::kFast ? 32 : 256);
      if (fit.pays || chain.decimal) {
        out.stage(Stage::kDecimal, [&] { out.varint(fit.exponent); });
        const uint32_t varying = split_decimals(team, space, words, count, fit.exponent);
        encode_planes<Word>(team, space, 0, count, shape.rows, varying, chain, out);
        // Nothing predicts the distances as it does the steps, whatever the SPEC names.
        if (!chain.chooses()) chain = {.coder = chain.coder};
        return encode_planes<Word>(team, space, kCount, count, shape.rows, varying >> kCount, chain,
                                   out);
      }
    }
  }
  uint32_t varying = split_plainly(team, space, words, count, is_float(shape.type));
  if constexpr (sizeof(Word) == 8) {
    if (chain.chooses() && !is_float(shape.type) && varying > 1) {
      const uint64_t before = 2 * words[0] - words[1];
      out.stage(Stage::kWideDelta, [&] { out.varint(before); });
      varying = split_deltas(team, space, words, count, before);
    }
  }
  encode_planes<Word>(team, space, 0, count, shape.rows, varying, chain, out);
}

// Returns false, with nothing written, if the group has too many distinct values.
template <typename Team, typename Word>
HARTLEY_STAGE bool encode_by_dictionary(Team& team, const Space& space, const GroupShape& shape,
                                        const Word* words, Chain chain, Writer& out) {
  const uint32_t count = shape.values();
  const uint32_t most = least(chain.chooses() ? count * 2 / 3 : count, kMostEntries);
  const uint32_t entries =
      most == 0 ? 0 : build_dictionary(team, space, words, count, shape.type, most);
  if (entries == 0) return false;
  out.stage(Stage::kDictionary, [&] { out.varint(entries); });
  encode_plane(team, space, {space.planes[0], count, shape.rows, 0}, entries > 1, chain, out);
  if (!chain.chooses()) chain = {.coder = chain.coder, .delta = true};
  encode_planes<Word>(team, space, 1, entries, entries, entries > 1 ? 3 : 0, chain, out);
  return true;
}

// Returns false, with nothing written, if the group lies on no grid.
template <typename Team, typename Word>
HARTLEY_STAGE bool encode_on_grid(Team& team, const Space& space, const GroupShape& shape,
                                  const Word* words, Chain chain, Writer& out) {
  constexpr uint32_t kCount = Planes<Word>::kCount;
  const uint32_t count = shape.values();
  const Grid grid = find_grid(team, space, words, count);
  if (grid.step == 0) return false;
  out.stage(Stage::kGrid, [&] {
    out.varint(grid.origin);
    out.varint(grid.step);
  });
  encode_planes<Word>(team, space, 0, count, shape.rows,
                      split_on_grid(team, space, words, count, grid), chain, out);
  encode_plane(team, space, {space.planes[kCount], count, shape.rows, 0}, true, chain, out);
  return true;
}

// `to` has room for shape.most_bytes(). `words` are not in the space, unless they are its values.
template <typename Team, typename Word>
HARTLEY_TEAM EncodedGroup encode_group(Team& team, const Space& space, const GroupShape& shape,
                                       const Word* words, Chain chain, uint8_t* to) {
  constexpr uint32_t kLeastWorthMore = 64;
  // In 256ths. With fewer repeats, zstd seldom wins by enough to repay its time.
  const uint32_t least_repeated = chain.effort == Effort::kMax ? 64 : 192;
  Writer best{space.outputs[0], shape.raw_bytes(), team.leads()};
  if (chain.coder == Stage::kRaw || chain.coder == Stage::kZstd) {
    best.size = best.room + 1;
  } else if (!chain.dictionary || !encode_by_dictionary(team, space, shape, words, chain, best)) {
    encode_mapped(team, space, shape, words, chain, best);
  }
  const bool looks_further = chain.effort >= Effort::kDefault && best.size > kLeastWorthMore;
  const auto consider = [&](auto encode) {
    Writer other{space.outputs[best.data == space.outputs[0] ? 1 : 0],
                 least(best.size - best.size / 128, best.room), team.leads()};
    if (looks_further && encode(team, space, shape, words, chain, other) && other.fits())
      best = other;
  };
  if constexpr (sizeof(Word) >= 4) {
    if (!is_float(shape.type)) consider([](auto&... all) { return encode_on_grid(all...); });
  }
  // Integers that are dense in their range would come out as they are.
  if (is_float(shape.type) || sizeof(Word) == 1 || chain.effort == Effort::kMax) {
    consider([](auto&... all) { return encode_by_dictionary(all...); });
  }

  EncodedGroup encoded{best.fits() ? best.size : shape.most_bytes(), chain.coder == Stage::kZstd};
  if (looks_further)
    encoded.repeats =
        share_repeated(team, space, words, shape.values(), encoded.bytes) >= least_repeated;
  if (best.fits()) {
    team.copy(best.data, best.size, to);
  } else {
    team.once([=] { return *to = static_cast<uint8_t>(Stage::kRaw); });
    team.copy(reinterpret_cast<const uint8_t*>(words), shape.raw_bytes(), to + 1);
  }
  return encoded;
}

// Of any group but one that zstd made.
template <typename Team, typename Word>
HARTLEY_TEAM DecodedGroup decode_group(Team& team, const Space& space, const GroupShape& shape,
                                       Reader in, Word* words) {
  const uint32_t count = shape.values();
  const bool floats = is_float(shape.type);
  uint64_t parameter = 0;
  const auto has_map = [&](Stage id, uint64_t most) {
    return in.stage(team, id, [&] { parameter = in.varint(most); });
  };
  if (in.next_stage() == Stage::kRaw) {
    team.note(Stage::kRaw, 0);
    const uint8_t* bytes = in.raw(shape.most_bytes());
    if (in.ok) team.copy(bytes + 1, shape.raw_bytes(), reinterpret_cast<uint8_t*>(words));
  } else if (has_map(Stage::kDictionary, least(count, kMostEntries))) {
    const auto entries = static_cast<uint32_t>(parameter);
    in.require(entries > 0 && decode_plane(team, space, in, count, space.planes[0]) &&
               decode_planes<Word>(team, space, in, 1, entries) &&
               look_up(team, space, count, entries, floats, words));
  } else if (floats && has_map(Stage::kDecimal, kMostExponent)) {
    if constexpr (sizeof(Word) >= 4) {
      if (decode_planes<Word>(team, space, in, 0, count) &&
          decode_planes<Word>(team, space, in, Planes<Word>::kCount, count)) {
        join_decimals(team, space, count, static_cast<uint32_t>(parameter), words);
      }
    }
  } else if (sizeof(Word) == 8 && !floats && has_map(Stage::kWideDelta, ~uint64_t{0})) {
    if constexpr (sizeof(Word) == 8) {
      if (decode_planes<Word>(team, space, in, 0, count))
        join_deltas(team, space, count, parameter, words);
    }
  } else if (Grid grid; sizeof(Word) >= 4 && !floats &&
                        in.stage(team, Stage::kGrid, [&] { grid = {in.varint(), in.number()}; })) {
    if (decode_planes<Word>(team, space, in, 0, count) &&
        decode_plane(team, space, in, count, space.planes[Planes<Word>::kCount])) {
      join_on_grid(team, space, count, grid, words);
    }
  } else if (decode_planes<Word>(team, space, in, 0, count)) {
    join_plainly(team, space, count, floats, words);
  }
  return {in.ok && !in.more(), in.refused};
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
