#include "kernels/codec/group_kernel.cuh"

namespace hartley::gpu {
namespace {

struct Decoding {
  HARTLEY_HD static Placer place(Space& space, Placer at, const GroupToDecode& group) {
    return space.place_for_decoding(at, group.shape);
  }

  static uint32_t threads(const GroupToDecode& group) { return threads_for(group.shape); }

  static bool needs_as_much(const GroupToDecode& a, const GroupToDecode& b) {
    return are_alike(a.shape, b.shape);
  }

  __device__ static void code(const Space& space, const GroupToDecode& group,
                              DecodedGroup& outcome) {
    BlockTeam& team = BlockTeam::instance();
    const bool moves = !is_aligned(group.values);
    const DecodedGroup decoded = with_width(group.shape.width(), [&]<typename Word>(Word) {
      auto* const words = reinterpret_cast<Word*>(moves ? space.values : group.values);
      return codec::decode_group(team, space, group.shape, {group.stored, group.bytes}, words);
    });
    if (moves && decoded.is_sound)
      team.copy(1,
                [&](Index) { return Copy{space.values, group.values, group.shape.raw_bytes()}; });
    if (decoded.is_sound) return;
    // Otherwise the caller's buffer could get what an earlier batch left in the workspace.
    team.each(0, group.shape.raw_bytes(), [values = group.values](Index i) { values[i] = 0; });
    if (team.leads()) outcome = decoded;
  }
};

}  // namespace

void decode_groups(std::span<const GroupToDecode> groups, const GroupToDecode* uploaded,
                   DecodedGroup* outcomes, Workspace& workspace) {
  launch_groups<Decoding>(groups, uploaded, outcomes,
                          codec::Tray<void>::kBytes + codec::WarpDecoder::kRingBytes, workspace);
}

}  // namespace hartley::gpu
