// A plane of 32-bit integers, through its predictor and `rle` to one or two sequences.
#pragma once

#include "kernels/codec/plan.h"
#include "kernels/codec/sequence.h"
#include "kernels/codec/stages/runs.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

HARTLEY_TEAM void write_constant(uint32_t value, Writer& out) {
  out.stage(Stage::kConstant, [&] { out.varint(zigzag(value)); });
}

template <typename Team>
HARTLEY_STAGE Cost estimate_all(Team& team, const Space& space, const uint32_t* residuals,
                                uint32_t count) {
  return estimate(team, space, count, kWeightCost, [=](Index i) { return residuals[i]; }) +
         count * kBit / 32;
}

template <typename Team>
HARTLEY_STAGE void encode_plane(Team& team, const Space& space, Plane plane, bool varies,
                                Chain chain, Writer& out) {
  if (!varies) return write_constant(plane.values[0], out);
  if (!out.fits()) return;
  Plan plan = Planner<Team>(team, space, plane, chain).choose();
  const bool any = take_differences(team, plane.values, plane.count, plane.spare_bits, plan.how,
                                    space.residuals);
  write_differences(plan.how, out);
  if (!any) return write_constant(0, out);

  const bool are_bytes = plane.spare_bits == 24;
  if (chain.rle || (chain.chooses() && plan.is_sparse)) {
    const Runs runs = find_runs(team, space, space.residuals, plane.count, plane.values);
    const bool pays = chain.rle ||
                      runs.count < plane.count / (chain.effort == Effort::kFast ? 4 : 16) ||
                      (chain.effort >= Effort::kDefault &&
                       estimate_all(team, space, runs.values, runs.count) +
                               estimate_all(team, space, runs.gaps, runs.count) <
                           estimate_all(team, space, space.residuals, plane.count) * 97 / 100);
    if (pays) {
      out.stage(Stage::kRle, [&] { out.varint(runs.count); });
      encode_sequence(team, space, {runs.values, runs.count, 0, are_bytes}, chain, plane.values,
                      out);
      return encode_sequence(team, space, {runs.gaps, runs.count}, chain, plane.values, out);
    }
  }
  encode_sequence(team, space, {space.residuals, plane.count, plan.order, are_bytes}, chain,
                  plane.values, out);
}

template <typename Team>
HARTLEY_STAGE bool decode_plane(Team& team, const Space& space, Reader& in, uint32_t count,
                                uint32_t* plane) {
  team.note_plane(in.at);
  const Differences how = read_differences(team, in, count);
  uint32_t constant = 0;
  Runs runs{};
  if (in.stage(team, Stage::kConstant, [&] { constant = unzigzag(in.number()); })) {
    team.each(0, count, [=](Index i) { plane[i] = constant; });
  } else if (in.stage(team, Stage::kRle, [&] { runs.count = in.number(count); })) {
    runs = {runs.count, space.runs, space.runs + runs.count};
    in.require(runs.count > 0 && decode_sequence(team, space, in, runs.count, runs.values) &&
               decode_sequence(team, space, in, runs.count, runs.gaps) &&
               expand_runs(team, runs, count, plane));
  } else if (in.ok) {
    decode_sequence(team, space, in, count, plane);
  }
  if (in.ok) undo_differences(team, how, count, plane);
  return in.ok;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
