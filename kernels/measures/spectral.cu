#include "kernels/gpu/fourier.h"
#include "kernels/measures/spectral.h"
#include "kernels/measures/team.cuh"

namespace hartley::spectral {
namespace {

using gpu::PreparedWindow;
using gpu::WindowTeam;

// Leaves each window's centred values `pitch` apart in `input`, with zeros behind them.
__global__ void __launch_bounds__(WindowTeam::kMostThreads)
    centre_kernel(const PreparedWindow* windows, double* input, uint32_t pitch) {
  const PreparedWindow window = windows[blockIdx.x];
  if (window.count > 0) centre(WindowTeam(), window.values, window.count);
  WindowTeam::each(pitch, [=, to = input + size_t{blockIdx.x} * pitch](uint32_t i) {
    to[i] = i < window.count ? window.values[i] : 0;
  });
}

__global__ void __launch_bounds__(WindowTeam::kMostThreads)
    entropy_kernel(const PreparedWindow* windows, const Settings* all, const double2* bins,
                   uint32_t pitch) {
  const PreparedWindow window = windows[blockIdx.x];
  if (window.count == 0) return;
  const auto* const own = reinterpret_cast<const double*>(bins + size_t{blockIdx.x} * pitch);
  const Finding finding = all[window.part].entropy(WindowTeam(), own, window.count);
  if (threadIdx.x == 0) window.put(finding);
}

void launch_round(const gpu::Round& round, gpu::Workspace& workspace) {
  gpu::Fourier& fourier = workspace.fourier();
  const uint32_t length = round.length - round.parts[0].task->measure->preparation().diffs;
  const uint32_t batch = gpu::Fourier::batch_for(length, round.count);
  const uint32_t pitch = batch == 1 ? round_up(length, 2) : length;
  const uint32_t bin_pitch = length / 2 + 1;
  const size_t slots = round_up(round.count, batch);
  auto* const input = workspace.device<double>(slots * pitch);
  auto* const bins = workspace.device<double2>(slots * bin_pitch);
  workspace.clear(input + size_t{round.count} * pitch,
                  (slots - round.count) * pitch * sizeof *input);
  workspace.launch(centre_kernel, WindowTeam::grid_for(round), round.windows, input, pitch);
  for (size_t first = 0; first < slots; first += batch)
    fourier.transform(input + first * pitch, length, batch, bins + first * bin_pitch);

  // A window that has lost NaNs is shorter, and needs a transform of its own.
  if (std::ranges::any_of(round.parts, [](const gpu::Round::Part& part) {
        return part.task->measure->preparation().omit_nan && is_float(part.task->rows.type);
      })) {
    const PreparedWindow* const windows = workspace.download(round.windows, round.count);
    workspace.wait();
    std::vector<uint32_t> shorter;
    for (uint32_t w = 0; w < round.count; ++w) {
      if (windows[w].count > 0 && windows[w].count < length) shorter.push_back(w);
    }
    std::ranges::sort(shorter, {}, [=](uint32_t w) { return windows[w].count; });
    for (const uint32_t w : shorter) {
      workspace.copy(input, windows[w].values, windows[w].count * sizeof *input);
      fourier.transform(input, windows[w].count, 1, bins + size_t{w} * bin_pitch);
    }
  }
  workspace.launch(entropy_kernel, WindowTeam::grid_for(round), round.windows,
                   round.settings<Spectral>(workspace), bins, bin_pitch);
}

}  // namespace

void launch(std::span<const gpu::WindowTask> tasks, gpu::Workspace& workspace) {
  // A round's windows must be of one length once they are prepared too.
  std::map<uint32_t, std::vector<gpu::WindowTask>> by_diffs;
  for (const gpu::WindowTask& task : tasks)
    by_diffs[task.measure->preparation().diffs].push_back(task);
  for (const auto& [diffs, alike] : by_diffs) {
    gpu::for_each_round(alike, workspace, [&, shortest = diffs + 1](const gpu::Round& round) {
      if (round.length >= shortest) launch_round(round, workspace);
    });
  }
}

}  // namespace hartley::spectral
