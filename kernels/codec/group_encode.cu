#include "kernels/codec/group_kernel.cuh"

namespace hartley::gpu {
namespace {

struct Encoding {
  HARTLEY_HD static Placer place(Space& space, Placer at, const GroupToEncode& group) {
    return space.place_for_encoding(at, group.shape, group.recipe);
  }

  static uint32_t threads(const GroupToEncode& group) {
    const Effort effort = group.recipe.stages.coder_effort();
    return std::max(threads_for(group.shape), effort == Effort::kMax ? GroupTuning::kThreadsForMax
                                              : effort == Effort::kDefault
                                                  ? GroupTuning::kThreadsForDefault
                                                  : 0);
  }

  static bool needs_as_much(const GroupToEncode& a, const GroupToEncode& b) {
    return are_alike(a.shape, b.shape) && a.recipe.stages == b.recipe.stages &&
           a.recipe.shaping == b.recipe.shaping &&
           (a.recipe.bounds == nullptr) == (b.recipe.bounds == nullptr);
  }
  __device__ static void code(const Space& space, const GroupToEncode& group,
                              EncodedGroup& outcome) {
    BlockTeam& team = BlockTeam::instance();
    const bool moves = !is_aligned(group.values);
    if (moves)
      team.copy(1,
                [&](Index) { return Copy{group.values, space.values, group.shape.raw_bytes()}; });
    const EncodedGroup encoded = with_width(group.shape.width(), [&]<typename Word>(Word) {
      const auto* const words = reinterpret_cast<const Word*>(moves ? space.values : group.values);
      return codec::encode_group(team, space, group.shape, group.recipe, words, group.to);
    });
    if (team.leads()) outcome = encoded;
  }
};

}  // namespace

void encode_groups(std::span<const GroupToEncode> groups, const GroupToEncode* uploaded,
                   EncodedGroup* outcomes, Workspace& workspace) {
  launch_groups<Encoding>(groups, uploaded, outcomes, codec::Tray<void>::kBytes, workspace);
}

}  // namespace hartley::gpu
