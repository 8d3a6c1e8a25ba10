// Takes groups through `bwt`, `mtf` and `rle` over bytes on the GPU, and back. These stages work
// on many groups at once, and need their sizes on the host, so both calls wait for the stream.
#pragma once

#include "kernels/codec/group_gpu.h"

namespace hartley::gpu {

struct TextToEncode {
  size_t group;
  ByteStages stages;
};

// The groups have been encoded, into their texts. Each is replaced, and so is its outcome, which is
// on the device.
void encode_texts(std::span<const TextToEncode> texts, std::span<const GroupToEncode> groups,
                  EncodedGroup* outcomes, Workspace& workspace);

// Decodes the groups with these indexes, and sets their outcomes, which are on the host.
void decode_texts(std::span<const size_t> indexes, std::span<const GroupToDecode> groups,
                  DecodedGroup* outcomes, Workspace& workspace);

}  // namespace hartley::gpu
