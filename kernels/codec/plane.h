// A plane, through `lag` and `rle` to one or two sequences.
#pragma once

#include "kernels/codec/plan.h"
#include "kernels/codec/sequence.h"
#include "kernels/codec/stages/lag.h"
#include "kernels/codec/stages/runs.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

HARTLEY_TEAM void write_constant(uint32_t value, Writer& out) {
  out.stage(Stage::kConstant, [&] { out.varint(zigzag(value)); });
}

template <typename Team>
HARTLEY_STAGE Cost estimate_all(Team& team, const Space& space, Source plane, Differences how) {
  const uint32_t count = plane.count - how.deltas;
  return count * kBit / 32 + with_residuals(plane, how, [&](auto residual) {
           return estimate(
               team, space.counts, count, count, kWeightCost,
               [=, divisor = Divisor(how.multiple)](Index i) {
                 return divisor.divide(residual(i));
               },
               [](Index) { return true; });
         });
}

// Judged on at most `most` runs from the middle, and on the stretch of the plane that they are in.
template <typename Team>
HARTLEY_TEAM bool runs_pay(Team& team, const Space& space, Source plane, Differences how, Runs runs,
                           uint32_t most) {
  const uint32_t count = least(runs.count, most);
  const uint32_t first = (runs.count - count) / 2;
  const uint32_t begin = first > 0 ? space.room[first] : 0;
  const uint32_t end = first > 0 ? space.room[first + count] + 1 : plane.count;
  const auto part = [](Source all, uint32_t from, uint32_t values) {
    return Source{all.words<uint8_t>() + from * all.width, values, all.width, all.is_float};
  };
  return estimate_all(team, space, part({runs.values, 0, plane.width}, first, count), {}) +
             estimate_all(team, space, part({runs.gaps}, first, count), {}) <
         estimate_all(team, space, part(plane, begin, end - begin), how) * 97 / 100;
}

// Returns false, with nothing written, if `rle` does not pay.
template <typename Team>
HARTLEY_STAGE bool encode_runs(Team& team, const Space& space, Source plane, Differences how,
                               Stages chain, Writer& out) {
  const bool fast = chain.effort == Effort::kFast;
  const Runs runs = Runs::in(space, find_runs(team, space, plane, how, space.room));
  const Source values{runs.values, runs.count, plane.width};
  const Source gaps{runs.gaps, runs.count};
  if (runs.count == 0 && (how.deltas == 0 || how.bias == 0)) {
    write_constant(wrapped(plane.at(0), plane.spare_bits()), out);
    return true;
  }
  const bool is_sure =
      chain.rle || runs.count <= (chain.chooses() ? plane.count / (fast ? 4 : 16) : 0);
  if (!is_sure && chain.effort < Effort::kDefault) return false;
  if (runs.count > 0) describe_runs(team, plane, how, space.room, runs);
  if (!is_sure &&
      !runs_pay(team, space, plane, how, runs, chain.effort == Effort::kMax ? runs.count : 2048))
    return false;
  how.before = wrapped(how.start_for(plane.at(0)), plane.spare_bits());
  write_differences(how, out);
  out.stage(Stage::kRle, [&] { out.varint(runs.count); });
  if (runs.count == 0) return true;
  encode_sequence(team, space, {values}, chain, out);
  encode_sequence(team, space, {gaps}, chain, out);
  return true;
}

// The plane's channels have `rows` each.
template <typename Team>
HARTLEY_STAGE void encode_plane(Team& team, const Space& space, Source plane, uint32_t rows,
                                Stages chain, Writer& out) {
  if (!out.fits()) return;
  Plan plan = plane.count > Sample::kFirst && !chain.as_is
                  ? Planner<Team>(team, space, plane, rows, chain).choose()
                  : Plan();
  const bool tries_runs = chain.rle || plan.is_sparse;
  // A lag as long as the plane is a delta that runs through it.
  if (tries_runs && plan.how.deltas == 2) {
    plan.lag = plane.count;
    plan.how.deltas = 1;
  }
  if (plan.lag > 0) plane = take_lag(team, plane, plan.lag, space.lagged, out);
  if (plan.how.multiple > 1 && !divides_all(team, plane, plan.how)) plan.how.multiple = 1;
  if (!tries_runs || !encode_runs(team, space, plane, plan.how, chain, out))
    encode_sequence(team, space, {plane, plan.how, plan.order, plan.bits}, chain, out);
}

template <typename Team>
HARTLEY_TEAM bool read_constant(Team& team, Reader& in, uint32_t& value) {
  return in.stage(team, Stage::kConstant, [&] { value = unzigzag(in.number()); });
}

template <typename Team>
HARTLEY_STAGE bool decode_plane(Team& team, const Space& space, Reader& in, Target plane) {
  team.note_plane(in.at);
  const Lag lag = read_lag(team, in, plane.count);
  const Target inner{plane.data, plane.count, plane.width, plane.is_float && lag.length == 0};
  if (uint32_t constant = 0; read_constant(team, in, constant)) {
    fill_levels({constant}, inner);
  } else if (const Differences how = read_differences(team, in);
             in.stage(team, Stage::kRle, [&] { constant = in.number(plane.count); })) {
    const Runs runs = Runs::in(space, constant);
    in.require(
        how.deltas < 2 &&
        (runs.count == 0 || (decode_sequence(team, space, in, {}, {runs.values, runs.count}) &&
                             decode_sequence(team, space, in, {}, {runs.gaps, runs.count}))) &&
        expand_runs(team, runs, how, inner));
  } else if (in.ok) {
    decode_sequence(team, space, in, how, inner);
  }
  if (in.ok && lag.length > 0) undo_lag(team, lag, plane);
  return in.ok;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
