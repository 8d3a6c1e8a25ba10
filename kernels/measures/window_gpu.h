// Windows as prepared doubles, on the GPU.
#pragma once

#include <functional>

#include "kernels/measures/measure_gpu.h"

namespace hartley::gpu {

struct PreparedWindow {
  double* values;  // NaN follows them, up to the round's length.
  uint32_t count;  // 0 if there is an objection, which has been put in the output.
  uint32_t nans;
  uint32_t part;    // Of the round.
  uint32_t result;  // Among its task's.
  Reason objection;
  Outlet output;

  HARTLEY_HD void put(Finding finding) const { output.put(result, finding); }
};

// Windows of one length, from any number of tasks. Their values lie one after another.
struct Round {
  struct Part {
    const WindowTask* task;
    uint32_t first_result;
    uint32_t first_window;  // In the round.
    uint32_t count;

    template <typename OwnMeasure>
    const OwnMeasure& measure() const {
      return static_cast<const OwnMeasure&>(*task->measure);
    }
  };

  std::vector<Part> parts;
  uint32_t length = 0;
  uint32_t count = 0;
  PreparedWindow* windows = nullptr;  // On the device, like the values.
  double* values = nullptr;

  uint32_t samples() const { return length * count; }

  // For each part, on the device.
  template <typename OwnMeasure>
  const auto* settings(Workspace& workspace) const {
    std::vector<std::decay_t<decltype(parts[0].measure<OwnMeasure>().settings())>> all;
    for (const Part& part : parts) all.push_back(part.measure<OwnMeasure>().settings());
    return workspace.upload(all);
  }
};

// Prepares the tasks' windows a few million samples at a time. The device memory that `launch`
// takes for a round is used again by the next.
void for_each_round(std::span<const WindowTask> tasks, Workspace& workspace,
                    const std::function<void(const Round&)>& launch);

}  // namespace hartley::gpu
