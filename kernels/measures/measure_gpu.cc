#include "kernels/measures/measure_gpu.h"

#include "kernels/gpu/fourier.h"
#include "kernels/measures/registry.h"

namespace hartley {

#define HARTLEY_DECLARE(name)                                                     \
  namespace name {                                                                \
  void launch(std::span<const gpu::WindowTask> tasks, gpu::Workspace& workspace); \
  }
HARTLEY_MEASURES(HARTLEY_DECLARE)

bool gpu::can_launch(const Measure& measure) {
  return measure.family() != "spectral" || Fourier::is_installed();
}

void gpu::launch_measures(std::span<const WindowTask> tasks, Workspace& workspace) {
  std::vector<WindowTask> alike;
  const auto launch = [&](std::string_view name, auto launch_measure) {
    alike.clear();
    for (const WindowTask& task : tasks) {
      if (task.measure->family() == name) alike.push_back(task);
    }
    if (!alike.empty()) launch_measure(alike, workspace);
  };
#define HARTLEY_LAUNCH(name) launch(#name, name::launch);
  HARTLEY_MEASURES(HARTLEY_LAUNCH)
}

}  // namespace hartley
