// Running measures on the GPU.
#pragma once

#include "kernels/gpu/workspace.h"
#include "kernels/measures/measure.h"

namespace hartley::gpu {

// Windows over every channel of interleaved rows. Every pointer but `measure` is to the device.
struct WindowTask {
  const Measure* measure = nullptr;
  const uint8_t* rows = nullptr;
  SampleType type = SampleType::kU8;
  uint32_t channels = 1;
  const Scale* scales = nullptr;  // One per channel, or null if none is calibrated.
  Windows windows;
  double* values = nullptr;  // By window, then by channel.
  Reason* reasons = nullptr;
};

// Queues the kernels for tasks from any number of streams, with few launches for each measure.
void launch_measures(std::span<const WindowTask> tasks, Workspace& workspace);

}  // namespace hartley::gpu
