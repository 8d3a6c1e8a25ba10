#include "kernels/measures/statistics.h"
#include "kernels/measures/team.cuh"

namespace hartley::statistics {
namespace {

using gpu::WindowTeam;

__device__ Finding binned_entropy(const gpu::PreparedWindow& window, const Summary& summary,
                                  const counts::Settings& settings, Terms term) {
  if (window.count == 0) return Finding::undefined(window.objection);
  const EqualBins bins =
      EqualBins::spanning(summary.least, summary.greatest, settings.binning.bins);
  if (!bins.finite()) return Finding::undefined(Reason::kInfinite);
  uint32_t* const counts = gpu::dynamic_shared<uint32_t>();
  WindowTeam::each(bins.count, [=](uint32_t bin) { counts[bin] = 0; });
  WindowTeam::each(window.count,
                   [&](uint32_t i) { atomicAdd(&counts[bins.bin_of(window.values[i])], 1); });
  uint64_t terms = 0;
  WindowTeam::each(bins.count, [&](uint32_t bin) { terms += term(counts[bin]); });
  return settings.from_terms({gpu::block_sum(terms), window.count}, term);
}

__global__ void __launch_bounds__(WindowTeam::kMostThreads)
    pass_kernel(const gpu::PreparedWindow* windows, const Pass* passes, uint32_t length,
                Terms term) {
  const gpu::PreparedWindow window = windows[blockIdx.x];
  const Pass& pass = passes[window.part];
  const Summary summary = Summary::of(WindowTeam(), window.values, window.count, pass.wanted);
  if (threadIdx.x == 0) pass.put(window.result, summary, window.nans, length, window.objection);
  if (pass.entropy.values == nullptr) return;
  const Finding entropy = binned_entropy(window, summary, pass.entropy_settings, term);
  if (threadIdx.x == 0) pass.entropy.put(window.result, entropy);
}

}  // namespace

void launch(std::span<const gpu::WindowTask> tasks, gpu::Workspace& workspace) {
  gpu::for_each_round(tasks, workspace, [&](const gpu::Round& round) {
    std::vector<Pass> passes;
    gpu::Grid grid = WindowTeam::grid_for(round);
    for (const gpu::Round::Part& part : round.parts) {
      passes.push_back(Pass::of(*part.task->measure, part.task->output, part.task->riders));
      grid.shared_bytes = std::max<uint32_t>(
          grid.shared_bytes, passes.back().entropy_settings.binning.bins * sizeof(uint32_t));
    }
    workspace.launch(pass_kernel, grid, round.windows, workspace.upload(passes), round.length,
                     gpu::terms_on(workspace));
  });
}

}  // namespace hartley::statistics
