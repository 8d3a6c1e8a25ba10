// A plane, through a transform or `spatial`, to the planes that these leave. A transform in f32
// only comes near the plane, and a plane of corrections makes up the rest.
#pragma once

#include "kernels/codec/plane.h"
#include "kernels/codec/stages/dct.h"
#include "kernels/codec/stages/spatial.h"
#include "kernels/codec/stages/wavelets.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

struct Transformed {
  Stage stage;
  uint32_t count;
  Stack stack = {};  // Values behind it pass as they are.
  uint32_t depth = 0;
  uint32_t level = 0;
  // Of a transform in f32: the steps of its coefficients and of its corrections.
  uint32_t coarseness = 1;
  uint32_t multiple = 1;

  HARTLEY_INLINE bool is_exact() const { return stage == Stage::kWavelet53; }
  HARTLEY_INLINE Stack stack_at(uint32_t levels) const {
    return {stack.images, ceil_div(stack.width, 1U << levels),
            ceil_div(stack.height, 1U << levels)};
  }
  // The coefficients of the coarsest band, which come first.
  HARTLEY_INLINE uint32_t coarse() const {
    if (stage != Stage::kDct) return stack_at(depth).size();
    const auto blocks = [&](uint32_t length) {
      return length >> depth > 0 ? length >> depth : length;
    };
    return stack.images * blocks(stack.width) * blocks(stack.height);
  }
  // The others are a plane of their own, and so start on a vector.
  HARTLEY_INLINE uint32_t gap() const {
    return (0 - coarse()) % (kPlaneAlignment / sizeof(uint32_t));
  }
};

// In place, in the first half of space.runs.
template <bool kBack, typename Team>
HARTLEY_STAGE void transform(Team& team, const Space& space, const Transformed& how) {
  const auto run = [&]<typename Transform>(const Transform& own, uint32_t levels) {
    auto* const values = reinterpret_cast<typename Transform::Value*>(space.runs);
    HARTLEY_ROLLED
    for (uint32_t k = 0; k < levels; ++k) {
      transform_level<kBack>(team, own, how.stack_at(kBack ? levels - 1 - k : k), values,
                             values + round_up(how.count, kPlaneAlignment));
    }
  };
  if (how.stage == Stage::kWavelet53) return run(Wavelet53(), how.depth);
  if (how.stage == Stage::kWavelet97) return run(Wavelet97(), how.depth);
  run(Dct(team, how.depth, space.basis, reinterpret_cast<float*>(space.striped)), 1);
}

// Takes the coefficients in space.shaped back to the values that they stand for.
template <typename Team>
HARTLEY_STAGE void approximate(Team& team, const Space& space, const Transformed& how) {
  uint32_t* const work = space.runs;
  uint32_t* const shaped = space.shaped;
  const bool is_exact = how.is_exact();
  const auto widen = [&](uint32_t first, uint32_t count, uint32_t gap) {
    team.map(
        count, [from = shaped + first + gap](Index i) { return from[i]; },
        [=, to = work + first, step = as_float(how.coarseness)](Index i, uint32_t own) {
          to[i] = is_exact ? own : std::bit_cast<uint32_t>(as_float(own) * step);
          return 0U;
        });
  };
  widen(0, how.coarse(), 0);
  widen(how.coarse(), how.count - how.coarse(), how.gap());
  transform<true>(team, space, how);
  team.map(
      how.count, [=](Index i) { return work[i]; },
      [=, level = how.level](Index i, uint32_t own) {
        shaped[i] = level + (is_exact ? own : rounded(std::bit_cast<float>(own)));
        return 0U;
      });
}

// What a team needs to shape a plane.
struct Shaper {
  Shaping shaping;
  uint32_t level = 0;  // Of a narrow plane: the middle of its type.
  // Each value may move by up to half of this, and is then changed in the plane. It is odd.
  uint32_t slack = 1;
};

// Leaves the plane's values less the level in space.runs, as integers or as f32.
template <typename Team>
HARTLEY_STAGE void widen_plane(Team& team, const Space& space, Source plane, uint32_t level,
                               bool as_floats) {
  plane.with_values([&](auto values) {
    team.map(
        plane.count, [=](Index i) { return values[i]; },
        [=, work = space.runs](Index i, uint32_t value) {
          const uint32_t own = wrapped(value - level, plane.spare_bits());
          work[i] = as_floats ? std::bit_cast<uint32_t>(as_float(own)) : own;
          return 0U;
        });
  });
}

// Turns the approximation in space.shaped into the corrections.
template <typename Team>
HARTLEY_STAGE void find_corrections(Team& team, const Space& space, Source plane, uint32_t slack) {
  uint32_t* const shaped = space.shaped;
  if (slack == 1) {
    return plane.with_values([&](auto values) {
      team.map(
          plane.count, [=](Index i) { return values[i] - shaped[i]; },
          [=](Index i, uint32_t miss) {
            shaped[i] = wrapped(miss, plane.spare_bits());
            return 0U;
          });
    });
  }
  auto* const values = const_cast<uint32_t*>(plane.words<uint32_t>());
  team.map(
      plane.count, [=](Index i) { return values[i] - shaped[i]; },
      [=, inverse = 1.0 / slack](Index i, uint32_t miss) {
        const double steps = static_cast<int32_t>(miss) * inverse;
        const uint32_t correction = static_cast<int32_t>(steps + __builtin_copysign(0.5, steps));
        values[i] = shaped[i] + correction * slack;
        shaped[i] = correction;
        return 0U;
      });
}

template <typename Team>
HARTLEY_STAGE void encode_transformed(Team& team, const Space& space, Source plane,
                                      const Transformed& how, Stages chain, Writer& out) {
  const bool is_exact = how.is_exact();
  out.stage(how.stage, [&] {
    out.varint(how.stack.width);
    out.varint(how.stack.height);
    out.varint(how.depth);
    out.varint(zigzag(how.level));
    if (is_exact) return;
    out.varint(how.coarseness);
    out.varint(how.multiple);
  });
  widen_plane(team, space, plane, how.level, !is_exact);
  transform<false>(team, space, how);
  const uint32_t coarse = how.coarse();
  const auto put = [&](uint32_t first, uint32_t count, uint32_t gap, Stages own) {
    if (count == 0) return;
    team.map(
        count, [from = space.runs + first](Index i) { return from[i]; },
        [=, to = space.shaped + first + gap, inverse = 1 / as_float(how.coarseness)](
            Index i, uint32_t item) {
          to[i] = is_exact ? item : rounded(std::bit_cast<float>(item) * inverse);
          return 0U;
        });
    if (own.coder != Stage::kRaw)
      encode_plane(team, space, {space.shaped + first + gap, count}, count, own, out);
  };
  // Coding a plane spoils the coefficients that are still in space.runs.
  put(coarse, how.count - coarse, how.gap(), {});
  put(0, coarse, 0, chain.chooses() ? chain : Stages{.coder = chain.coder, .deltas = 1});
  if (const uint32_t details = how.count - coarse; details > 0)
    encode_plane(team, space, {space.shaped + coarse + how.gap(), details}, details, chain, out);
  if (is_exact) return;
  approximate(team, space, how);
  find_corrections(team, space, plane, how.multiple);
  encode_plane(team, space, {space.shaped, how.count}, how.count,
               {greatest(chain.effort, Effort::kFast), chain.coder}, out);
}

// The plane's channels have `rows` each. One that is too small for the stage goes without.
template <typename Team>
HARTLEY_STAGE void encode_shaped(Team& team, const Space& space, Source plane, uint32_t rows,
                                 const Shaper& shaper, Stages chain, Writer& out) {
  const Shaping& shaping = shaper.shaping;
  const ImageShape image = shaping.image;
  const bool is_flat = image.width == 0 || image.width > rows;
  // Lines that are not whole images are taken as one tall image.
  const uint32_t height = is_flat                      ? 1
                          : rows % image.pixels() == 0 ? image.height
                                                       : plane.count / image.width;
  const bool is_spatial = shaping.stage == Stage::kSpatial;
  if (shaping.stage == Stage::kRaw || plane.count < 2 || !out.fits() ||
      (is_spatial && (is_flat || image.width < kLeastSpatialWidth)))
    return encode_plane(team, space, plane, rows, chain, out);
  chain.adapts = chain.effort != Effort::kFast;
  if (is_spatial) {
    const Spatial spatial{plane.count, plane.spare_bits(), image.width,
                          least(image.height, plane.count / image.width),
                          wrapped(plane.at(0), plane.spare_bits())};
    widen_plane(team, space, plane, 0, false);
    take_spatial(team, space, spatial, space.runs, space.shaped, out);
    return encode_plane(team, space, {space.shaped, plane.count}, rows, chain, out);
  }
  const uint32_t width = is_flat ? rows : image.width;
  const uint32_t usual = shaping.stage == Stage::kDct ? (is_flat ? 5 : 3) : (is_flat ? 6 : 4);
  encode_transformed(team, space, plane,
                     {shaping.stage,
                      plane.count,
                      {plane.count / (width * height), width, height},
                      shaping.depth > 0 ? shaping.depth : usual,
                      plane.width < 4 ? shaper.level : plane.at(0),
                      shaper.slack,
                      shaper.slack},
                     chain, out);
}

template <typename Team>
HARTLEY_STAGE void put_plane(Team& team, const uint32_t* from, Target plane) {
  plane.with_values([&](auto values) {
    team.map(
        plane.count, [=](Index i) { return from[i]; },
        [=](Index i, uint32_t value) {
          values.put(i, value);
          return 0U;
        });
  });
}

template <typename Team>
HARTLEY_STAGE void decode_spatial(Team& team, const Space& space, Reader& in, Target plane) {
  Spatial spatial{plane.count, plane.spare_bits(), 0, 0};
  Reader weights = in;
  in.stage(team, Stage::kSpatial, [&] {
    spatial.width = in.number();
    spatial.height = in.number();
    spatial.level = unzigzag(in.number());
    weights = in;
    HARTLEY_ROLLED
    for (uint32_t k = 0; k < kOwnTaps + kSpatialTaps; ++k) read_coefficient(in);
  });
  if (!in.require(spatial.is_sound()) ||
      !decode_plane(team, space, in, {space.shaped, plane.count}))
    return;
  undo_spatial(team, space, spatial, weights, space.shaped);
  put_plane(team, space.shaped, plane);
}

template <typename Team>
HARTLEY_STAGE void decode_transformed(Team& team, const Space& space, Reader& in, Target plane) {
  constexpr uint32_t kMostCoarseness = 1U << 24;
  Transformed how{in.next_stage(), plane.count};
  Stack& stack = how.stack;
  in.stage(team, how.stage, [&] {
    stack.width = in.number(plane.count);
    stack.height = in.number(plane.count / greatest(stack.width, 1U));
    how.depth = in.number(how.stage == Stage::kDct ? kMostDctBits : Shaping::kMostLevels);
    how.level = unzigzag(in.number());
    if (how.is_exact()) return;
    how.coarseness = in.number(kMostCoarseness);
    how.multiple = in.number();
  });
  if (!in.require(stack.width > 0 && stack.height > 0 &&
                  how.depth >= (how.stage == Stage::kDct ? kLeastDctBits : 1)))
    return;
  stack.images = plane.count / (stack.width * stack.height);
  const auto next_plane = [&](Target own) {
    team.note(how.stage, in.at);
    return decode_plane(team, space, in, own);
  };
  const uint32_t coarse = how.coarse();
  if (!decode_plane(team, space, in, {space.shaped, coarse}) ||
      (coarse < plane.count &&
       !next_plane({space.shaped + coarse + how.gap(), plane.count - coarse})))
    return;
  approximate(team, space, how);
  if (how.is_exact()) return put_plane(team, space.shaped, plane);
  if (!next_plane({plane.data, plane.count, plane.width})) return;
  plane.with_values([&](auto values) {
    team.map(
        plane.count,
        [=, near = space.shaped, multiple = how.multiple](Index i) {
          return near[i] + values.words[i] * multiple;
        },
        [=](Index i, uint32_t value) {
          values.put(i, value);
          return 0U;
        });
  });
}

template <typename Team>
HARTLEY_TEAM bool decode_shaped(Team& team, const Space& space, Reader& in, Target plane) {
  const Stage next = in.next_stage();
  if (next < Stage::kSpatial || next > Stage::kWavelet97)
    return decode_plane(team, space, in, plane);
  next == Stage::kSpatial ? decode_spatial(team, space, in, plane)
                          : decode_transformed(team, space, in, plane);
  return in.ok;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
