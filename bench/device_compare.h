#pragma once

#include "kernels/gpu/workspace.h"

namespace hartley::bench {

// Of whole 64-bit words on the device.
bool are_same(const uint8_t* a, const uint8_t* b, size_t bytes, gpu::Workspace& workspace);

}  // namespace hartley::bench
