// Interleaved rows to channels and back, on the GPU.
#pragma once

#include "kernels/gpu/workspace.h"

namespace hartley::gpu {

// Both sides are aligned to their samples.
struct Transposition {
  const uint8_t* from;
  uint8_t* to;
  uint32_t rows;
  uint32_t channels;
  uint32_t pitch;  // Samples from the start of one channel to that of the next.
  uint32_t width;
};

// These queue a kernel. `uploaded` is the tasks' copy on the device. They are fastest where every
// channel starts on 16 bytes.
void split_channels(std::span<const Transposition> tasks, const Transposition* uploaded,
                    Workspace& workspace);
void join_channels(std::span<const Transposition> tasks, const Transposition* uploaded,
                   Workspace& workspace);

}  // namespace hartley::gpu
