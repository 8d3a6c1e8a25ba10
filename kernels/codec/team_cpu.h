// Coding one group on the calling thread.
#pragma once

#include <optional>
#include <vector>

#include "kernels/codec/group.h"
#include "kernels/core/scratch.h"

namespace hartley::codec {

// Where a stage starts in its group. A plane starts with an entry that has no stage.
struct Step {
  std::optional<Stage> stage;
  uint32_t position = 0;
};

// `values` are aligned to their type. `to` has room for shape.most_bytes().
EncodedGroup encode_on_cpu(const GroupShape& shape, Stages chain, const uint8_t* values, uint8_t* to,
                           Scratch& scratch);

// With `steps`, it also lists the stages that it met.
DecodedGroup decode_on_cpu(const GroupShape& shape, ByteView stored, uint8_t* values,
                           Scratch& scratch, std::vector<Step>* steps = nullptr);

}  // namespace hartley::codec
