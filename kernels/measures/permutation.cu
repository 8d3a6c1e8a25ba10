#include "kernels/measures/permutation.h"
#include "kernels/measures/team.cuh"
#include "kernels/measures/window_gpu.h"

namespace hartley::permutation {
namespace {

using gpu::WindowTeam;

constexpr uint32_t kMostSharedPatterns = 5040;
// Blocks with a table in device memory take several windows each, to bound that memory.
constexpr uint32_t kMostFarTables = 128;

__global__ void __launch_bounds__(WindowTeam::kMostThreads)
    count_kernel(const gpu::PreparedWindow* windows, uint32_t window_count, const Settings* all,
                 uint32_t* far_tables, uint32_t table_size, Terms term) {
  uint32_t* const counts = far_tables == nullptr ? gpu::dynamic_shared<uint32_t>()
                                                 : far_tables + blockIdx.x * table_size;
  for (uint32_t w = blockIdx.x; w < window_count; w += gridDim.x) {
    const gpu::PreparedWindow window = windows[w];
    if (window.count == 0) continue;
    const Settings settings = all[window.part];
    const uint32_t count = settings.patterns_in(window.count);
    WindowTeam::each(settings.patterns, [=](uint32_t pattern) { counts[pattern] = 0; });
    WindowTeam::each(
        count, [=](uint32_t i) { atomicAdd(&counts[settings.pattern_at(window.values + i)], 1); });
    uint64_t terms = 0;
    WindowTeam::each(settings.patterns, [&](uint32_t pattern) { terms += term(counts[pattern]); });
    terms = gpu::block_sum(terms);
    if (threadIdx.x == 0) window.put(settings.finish(terms, count, term));
  }
}

}  // namespace

void launch(std::span<const gpu::WindowTask> tasks, gpu::Workspace& workspace) {
  gpu::for_each_round(tasks, workspace, [&](const gpu::Round& round) {
    uint32_t patterns = 0;
    for (const gpu::Round::Part& part : round.parts)
      patterns = std::max(patterns, part.measure<Permutation>().settings().patterns);
    gpu::Grid grid = WindowTeam::grid_for(round);
    uint32_t* far_tables = nullptr;
    if (patterns <= kMostSharedPatterns) {
      grid.shared_bytes = patterns * sizeof(uint32_t);
    } else {
      grid.blocks = std::min(round.count, kMostFarTables);
      far_tables = workspace.device<uint32_t>(grid.blocks.x * patterns);
    }
    workspace.launch(count_kernel, grid, round.windows, round.count,
                     round.settings<Permutation>(workspace), far_tables, patterns,
                     gpu::terms_on(workspace));
  });
}

}  // namespace hartley::permutation
