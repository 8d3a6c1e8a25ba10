// A whole group: raw, exact, or within its error bounds. docs/format.md has the layout.
#pragma once

#include "kernels/codec/group_coder.h"
#include "kernels/codec/stages/quantize.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

struct Quantized {
  uint32_t bytes = ~0U;
  uint32_t exceptions = 0;
  double width = 0;  // Of the first channel's steps.
};

// Writes nothing if there is nothing to gain.
template <typename Team, typename Kind, typename Word>
HARTLEY_STAGE Quantized encode_quantized(Team& team, const Space& space, Kind kind,
                                         const GroupShape& shape, const Recipe& recipe,
                                         const Word* words, Writer out) {
  const Lattices lattices = Lattices::in(space, shape.channels);
  fit_bounds(team, kind, shape, words, recipe, lattices);
  const double width = lattices.widths[0];
  if (any_bits(team, shape.channels, [=](Index channel) {
        return uint32_t{lattices.widths[channel] > (Kind::kAreFloats ? 0 : 1)};
      }) == 0)
    return {};
  const Stage transform = recipe.shaping.stage;
  const bool is_fine =
      (transform == Stage::kDct || transform == Stage::kWavelet97) && !recipe.stages.dictionary;
  const uint32_t slack = lay_lattices(team, kind, shape, words, is_fine, lattices);
  uint32_t* const steps = space.planes[0];
  const bool may_miss = take_steps(team, kind, shape, words, lattices, steps) || slack > 1;

  const Stages extras = stages_for_extras(recipe.stages);
  const auto put = [&](const uint32_t* plane, uint32_t count, Stages own) {
    if (count == 1) return write_constant(plane[0], out);
    encode_plane(team, space, {plane, count}, count, own, out);
  };
  out.stage(Stage::kQuantize, [] {});
  put(lattices.steps, shape.channels, extras);
  put(lattices.origins.low, shape.channels, extras);
  put(lattices.origins.high, shape.channels, extras);
  if (!out.fits()) return {};
  GroupEncoder of_steps(
      team, space, {.type = SampleType::kI32, .rows = shape.rows, .channels = shape.channels},
      static_cast<const uint32_t*>(steps), recipe.stages, {recipe.shaping, 0, slack});
  out.size += of_steps.encode(out.data + out.size, out.room - out.size, Role::kSteps).bytes;

  Exceptions<Word> misses{0, space.shaped, Planes<Word>::in(space, 1)};
  if (may_miss)
    misses.count = find_misses(team, space, kind, shape, words, lattices, steps, misses);
  out.varint(misses.count);
  if (misses.count > 0) {
    put(misses.places, misses.count, stages_for_rising(recipe.stages));
    put(misses.distances.low, misses.count, extras);
    if (sizeof(Word) == 8) put(misses.distances.high, misses.count, extras);
  }
  return {out.fits() ? out.size : ~0U, misses.count, width};
}

// `to` has room for a stage's id and the values or, with `plain`, for most_plain_bytes().
template <typename Team, typename Word>
HARTLEY_TEAM EncodedGroup encode_group(Team& team, const Space& space, const GroupShape& shape,
                                       const Recipe& recipe, const Word* words, uint8_t* to) {
  const Stages stages = recipe.stages;
  const uint32_t room =
      stages.coder == Stage::kPlain ? shape.most_plain_bytes() : shape.raw_bytes();
  EncodedGroup encoded{~0U, stages.coder == Stage::kZstd};
  if (stages.coder != Stage::kRaw && stages.coder != Stage::kZstd) {
    const uint32_t middle =
        is_signed(shape.type) || sizeof(Word) >= 4 ? 0 : 1U << (8 * sizeof(Word) - 1) % 32;
    GroupEncoder exact(team, space, shape, words, stages, {recipe.shaping, middle});
    const Quantized lossy =
        recipe.bounds == nullptr ? Quantized() : with_kind<Word>(shape.type, [&](auto kind) {
          return encode_quantized(team, space, kind, shape, recipe, words,
                                  {to, room, team.leads()});
        });
    if (lossy.bytes > room) {
      encoded = exact.encode(to, room);
    } else {
      encoded.bytes = lossy.bytes;
      // Samples may take less as they are if the bound is finer than they are.
      const bool is_long = stages.effort == Effort::kDefault && lossy.bytes > shape.values() / 2;
      if (stages.effort == Effort::kMax || lossy.exceptions > shape.values() / 8 ||
          (is_long && exact.has_unit_over(lossy.width / 2))) {
        const uint32_t bytes = exact.encode(space.rival, lossy.bytes, Role::kRival).bytes;
        team.copy(bytes <= lossy.bytes ? 1 : 0,
                  [&](Index) { return Copy{space.rival, to, bytes}; });
        encoded.bytes = least(bytes, lossy.bytes);
      }
    }
  }
  if (encoded.bytes <= room) return encoded;
  team.once([=] { return *to = static_cast<uint8_t>(Stage::kRaw); });
  team.copy(1, [&](Index) { return Copy{words, to + 1, shape.raw_bytes()}; });
  return {shape.most_bytes(), encoded.repeats};
}

template <typename Team, typename Kind, typename Word>
HARTLEY_STAGE void decode_quantized(Team& team, const Space& space, Kind kind,
                                    const GroupShape& shape, Reader& in, Word* words) {
  const uint32_t count = shape.values();
  const Lattices lattices = Lattices::in(space, shape.channels);
  const auto take = [&](uint32_t* plane, uint32_t values) {
    return plane == nullptr || decode_plane(team, space, in, {plane, values});
  };
  if (!take(lattices.steps, shape.channels) || !take(lattices.origins.low, shape.channels) ||
      !take(lattices.origins.high, shape.channels))
    return;
  in.require(!Kind::kAreFloats || 0 == any_bits(team, shape.channels, [=](Index channel) {
                                    return uint32_t{lattices.steps[channel] >= kInfiniteStep};
                                  }));
  if (in.ok) decode_exact(team, space, in, Role::kSteps, false, count, space.planes[0]);
  if (!in.ok) return;
  put_points(team, kind, shape, lattices, space.planes[0], words);
  const Exceptions<Word> misses{in.number(count), space.shaped, Planes<Word>::in(space, 0)};
  if (misses.count == 0) return;
  in.require(take(misses.places, misses.count) && take(misses.distances.low, misses.count) &&
             take(misses.distances.high, misses.count) &&
             add_exceptions(team, misses, count, Kind::kAreFloats, words));
}

// Of any group but one that starts with `zstd` or `bytes`.
template <typename Team, typename Word>
HARTLEY_TEAM DecodedGroup decode_group(Team& team, const Space& space, const GroupShape& shape,
                                       Reader in, Word* words) {
  if (in.next_stage() == Stage::kRaw) {
    team.note(Stage::kRaw, 0);
    const uint8_t* bytes = in.raw(shape.most_bytes());
    team.copy(in.ok ? 1 : 0, [&](Index) { return Copy{bytes + 1, words, shape.raw_bytes()}; });
    return {in.ok && !in.more()};
  }
  if (shape.values() > kMostGroupValues) return {false, static_cast<uint8_t>(in.next_stage())};
  if (in.stage(team, Stage::kQuantize, [] {})) {
    with_kind<Word>(shape.type,
                    [&](auto kind) { decode_quantized(team, space, kind, shape, in, words); });
  } else {
    decode_exact(team, space, in, Role::kSamples, is_float(shape.type), shape.values(), words);
  }
  return {in.ok && !in.more(), in.refused};
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
