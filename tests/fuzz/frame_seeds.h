// Small sound frames for the fuzzer to start from.
#pragma once

#include "kernels/core/scratch.h"

namespace hartley::fuzz {

// One for each type, shape and chain of stages that the presets and named stages give. It aborts if
// some stage is in none of them.
std::vector<Bytes> make_seeds(Scratch& scratch);

}  // namespace hartley::fuzz
