#include "kernels/measures/differential.h"
#include "kernels/measures/team.cuh"
#include "kernels/sort/sort_gpu.h"

namespace hartley::differential {
namespace {

using gpu::WindowTeam;

__global__ void __launch_bounds__(WindowTeam::kMostThreads)
    estimate_kernel(const gpu::PreparedWindow* windows, const Settings* all) {
  const gpu::PreparedWindow window = windows[blockIdx.x];
  if (window.count == 0) return;
  const Finding finding = all[window.part].estimate(WindowTeam(), window.values, window.count);
  if (threadIdx.x == 0) window.put(finding);
}

}  // namespace

void launch(std::span<const gpu::WindowTask> tasks, gpu::Workspace& workspace) {
  gpu::for_each_round(tasks, workspace, [&](const gpu::Round& round) {
    gpu::sort_windows({round.values, round.values, nullptr, round.length, round.count}, workspace);
    workspace.launch(estimate_kernel, WindowTeam::grid_for(round), round.windows,
                     round.settings<Differential>(workspace));
  });
}

}  // namespace hartley::differential
