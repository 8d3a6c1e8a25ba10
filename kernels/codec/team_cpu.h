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
  std::vector<int32_t> residuals;  // Of a coder.
};
struct Trace {
  bool with_residuals = false;
  std::vector<Step> steps;
};

// `values` are aligned to their type. `to` has room for shape.most_bytes() or, with `plain`, for
// shape.most_plain_bytes().
EncodedGroup encode_on_cpu(const GroupShape& shape, const Recipe& recipe, const uint8_t* values,
                           uint8_t* to, Scratch& scratch);

// With `trace`, it also lists the stages that it met.
DecodedGroup decode_on_cpu(const GroupShape& shape, ByteView stored, uint8_t* values,
                           Scratch& scratch, Trace* trace = nullptr);

}  // namespace hartley::codec
