// Coding batches of groups on the GPU, a block to each.
#pragma once

#include "kernels/codec/group.h"
#include "kernels/gpu/workspace.h"

namespace hartley::gpu {

struct GroupToEncode {
  GroupShape shape;
  Chain chain;
  const uint8_t* rows;
  uint8_t* to;  // With room for shape.most_bytes().
};

struct GroupToDecode {
  GroupShape shape;
  const uint8_t* stored;
  uint32_t bytes;
  uint8_t* rows;
};

// These queue a kernel, which leaves an outcome for each group. It takes the working memory that
// the workspace has left, and runs fewer groups at a time if that is little.
void encode_groups(const std::vector<GroupToEncode>& groups, EncodedGroup* outcomes,
                   Workspace& workspace);
void decode_groups(const std::vector<GroupToDecode>& groups, DecodedGroup* outcomes,
                   Workspace& workspace);

}  // namespace hartley::gpu
