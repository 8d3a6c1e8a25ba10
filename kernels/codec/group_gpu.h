// Coding batches of groups on the GPU, a block to each.
#pragma once

#include "kernels/codec/group.h"
#include "kernels/gpu/workspace.h"

namespace hartley::gpu {

// A group's values lie one after another, and are aligned to their type.
struct GroupToEncode {
  GroupShape shape;
  Recipe recipe;
  const uint8_t* values;
  uint8_t* to;  // With room for shape.most_bytes() or, with `plain`, most_plain_bytes().
};

struct GroupToDecode {
  GroupShape shape;
  const uint8_t* stored;
  uint32_t bytes;
  uint32_t checksum;
  uint8_t* values;
};

// These queue a kernel. It borrows the working memory that the workspace has left, and runs fewer
// groups at a time if that is little. `uploaded` is the groups' copy on the device.
void encode_groups(std::span<const GroupToEncode> groups, const GroupToEncode* uploaded,
                   EncodedGroup* outcomes, Workspace& workspace);
// It writes an outcome only for a group that is not sound.
void decode_groups(std::span<const GroupToDecode> groups, const GroupToDecode* uploaded,
                   DecodedGroup* outcomes, Workspace& workspace);

}  // namespace hartley::gpu
