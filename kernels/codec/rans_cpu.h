// The predictor and the rANS coder on the CPU's vector units: a stripe to each vector lane.
#pragma once

#include "kernels/codec/group.h"
#include "kernels/core/scratch.h"

namespace hartley::rans {

// `values` is aligned to its samples. The tiles of the result point into `scratch`.
CodedGroup encode_group(const GroupShape& shape, Chain chain, const uint8_t* values,
                        Scratch& scratch);

// False if a tile is malformed.
bool decode_group(const GroupShape& shape, const CodedGroup& coded, uint8_t* values,
                  Scratch& scratch);

}  // namespace hartley::rans
