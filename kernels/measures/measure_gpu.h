// Running measures on the GPU.
#pragma once

#include "kernels/gpu/workspace.h"
#include "kernels/measures/measure.h"
#include "kernels/measures/terms.h"

namespace hartley::gpu {

// Windows over every channel of interleaved rows, which are on the device.
struct WindowRows {
  const uint8_t* data = nullptr;
  SampleType type = SampleType::kU8;
  uint32_t channels = 1;
  const Scale* scales = nullptr;  // One per channel, or null if none is calibrated.
  Windows windows;

  // They go by window, then by channel.
  HARTLEY_HD uint32_t results() const { return windows.count * channels; }
};

// One channel of one window.
template <typename T>
struct Samples {
  const T* first;
  uint32_t stride;
  Scale scale;

  HARTLEY_HD Samples(const WindowRows& rows, uint32_t result) : stride(rows.channels) {
    const uint32_t channel = result % stride;
    first = reinterpret_cast<const T*>(rows.data) + result / stride * rows.windows.hop * stride +
            channel;
    if (rows.scales != nullptr) scale = rows.scales[channel];
  }
  HARTLEY_HD T operator[](uint32_t row) const { return first[size_t{row} * stride]; }
  HARTLEY_HD double value(uint32_t row) const { return scale(static_cast<double>((*this)[row])); }
};

// Its outputs are ones that kernels can write.
struct WindowTask {
  const Measure* measure = nullptr;
  WindowRows rows;
  Outlet output;
  std::vector<Rider> riders;
};

inline Terms terms_on(Workspace& workspace) {
  const Terms on_host = Terms::tabulated();
  return {workspace.constant(on_host.span()), on_host.size};
}

// False if the measure needs a library that cannot be loaded.
bool can_launch(const Measure& measure);

// Queues the kernels for tasks from any number of streams, with few launches for each family.
void launch_measures(std::span<const WindowTask> tasks, Workspace& workspace);

}  // namespace hartley::gpu
