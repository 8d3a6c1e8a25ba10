#include <algorithm>

#include "kernels/measures/team.cuh"
#include "kernels/measures/window_gpu.h"

namespace hartley::gpu {
namespace {

constexpr uint32_t kRoundSamples = 1U << 21;
constexpr uint32_t kRoundWindows = 32768;

struct Source {
  WindowRows rows;
  Outlet output;
  uint32_t width;
  Preparation preparation;
  bool takes_infinity;
  uint32_t first_result;
  uint32_t first_window;
};

// Closes the values up over their NaNs.
__device__ void omit_nan(double* values, uint32_t length) {
  __shared__ uint32_t kept_by_warp[kWarp];
  uint32_t kept = 0;
  for (uint32_t i = threadIdx.x; i - threadIdx.x < length; i += blockDim.x) {
    const double value = i < length ? values[i] : 0;
    const bool keeps = i < length && !isnan(value);
    const uint32_t lanes = __ballot_sync(kWholeWarp, keeps);
    if (lane() == 0) kept_by_warp[threadIdx.x / kWarp] = __popc(lanes);
    __syncthreads();
    for (uint32_t warp = 0; warp < blockDim.x / kWarp; ++warp) {
      if (keeps && warp == threadIdx.x / kWarp) values[kept + rank_in(lanes)] = value;
      kept += kept_by_warp[warp];
    }
    __syncthreads();
  }
}

// Every thread has the same window.
__device__ void publish(PreparedWindow window, const Source& source, PreparedWindow& to) {
  if (window.objection != Reason::kNone) {
    window.count = 0;
    WindowTeam::each(source.width, [&](uint32_t i) {
      window.output.put(size_t{window.result} * source.width + i,
                        Finding::undefined(window.objection));
    });
  }
  WindowTeam::each(source.rows.windows.length - window.count, [&](uint32_t i) {
    window.values[window.count + i] = std::numeric_limits<double>::quiet_NaN();
  });
  if (threadIdx.x == 0) to = window;
}

__global__ void __launch_bounds__(WindowTeam::kMostThreads)
    prepare_kernel(const Source* sources, uint32_t source_count, double* all_values,
                   PreparedWindow* windows) {
  const uint32_t part =
      last_at_most(source_count, blockIdx.x, [=](uint32_t i) { return sources[i].first_window; });
  const Source& source = sources[part];
  const uint32_t length = source.rows.windows.length;
  const uint32_t result = source.first_result + blockIdx.x - source.first_window;
  double* const values = all_values + size_t{blockIdx.x} * length;
  uint32_t nans = 0;
  bool has_infinity = false;
  with_type(source.rows.type, [&]<typename T>(T) {
    const Samples<T> samples(source.rows, result);
    WindowTeam::each(length, [&](uint32_t i) {
      const double value = values[i] = samples.value(i);
      nans += isnan(value) ? 1 : 0;
      has_infinity |= isinf(value);
    });
  });
  nans = block_sum(nans);
  const Preparation& preparation = source.preparation;
  const Reason objection = preparation.objection(length, nans, __syncthreads_or(has_infinity) != 0,
                                                 source.takes_infinity);
  uint32_t count = length - nans;
  if (objection == Reason::kNone) {
    if (nans > 0) omit_nan(values, length);
    count = preparation.flatten(WindowTeam(), values, count);
  }
  publish({values, count, nans, part, result, objection, source.output}, source,
          windows[blockIdx.x]);
}

// Each value depends on the one before, so a thread takes a window.
__global__ void band_kernel(const Source* sources, const PreparedWindow* windows, uint32_t count) {
  if (grid_thread() >= count) return;
  const PreparedWindow& window = windows[grid_thread()];
  const Band& band = sources[window.part].preparation.band;
  if (window.count > 0 && band.count > 0) band.apply(window.values, window.count);
}

__global__ void __launch_bounds__(WindowTeam::kMostThreads)
    overflow_kernel(const Source* sources, PreparedWindow* windows) {
  PreparedWindow window = windows[blockIdx.x];
  const Source& source = sources[window.part];
  if (!source.preparation.alters() || are_finite(WindowTeam(), window.values, window.count)) return;
  window.objection = Reason::kInfinite;
  publish(window, source, windows[blockIdx.x]);
}

void prepare(Round& round, Workspace& workspace) {
  std::vector<Source> sources;
  bool alters = false;
  bool filters = false;
  for (const auto& [task, first_result, first_window, count] : round.parts) {
    const Measure& measure = *task->measure;
    sources.push_back({task->rows, task->output, measure.width(), measure.preparation(),
                       measure.takes_infinity(), first_result, first_window});
    alters |= measure.preparation().alters();
    filters |= measure.preparation().band.count > 0;
  }
  const Source* const uploaded = workspace.upload(sources);
  round.windows = workspace.device<PreparedWindow>(round.count);
  round.values = workspace.device<double>(round.samples());
  const Grid each_window = WindowTeam::grid_for(round);
  workspace.launch(prepare_kernel, each_window, uploaded, sources.size(), round.values,
                   round.windows);
  if (filters)
    workspace.launch(band_kernel, Grid::over(round.count, kWarp), uploaded, round.windows,
                     round.count);
  if (alters) workspace.launch(overflow_kernel, each_window, uploaded, round.windows);
}

}  // namespace

void for_each_round(std::span<const WindowTask> tasks, Workspace& workspace,
                    const std::function<void(const Round&)>& launch) {
  Round round;
  const auto finish = [&] {
    if (round.count == 0) return;
    const Workspace::Loan loan(workspace);
    prepare(round, workspace);
    launch(round);
    round = {};
  };
  std::vector<const WindowTask*> by_length;
  for (const WindowTask& task : tasks) by_length.push_back(&task);
  std::ranges::stable_sort(by_length, {},
                           [](const WindowTask* task) { return task->rows.windows.length; });
  for (const WindowTask* task : by_length) {
    const uint32_t length = task->rows.windows.length;
    const uint32_t most = std::clamp(kRoundSamples / length, 1U, kRoundWindows);
    for (uint32_t first = 0; first < task->rows.results();) {
      if (round.length != length || round.count == most) finish();
      const uint32_t count = std::min(task->rows.results() - first, most - round.count);
      round.parts.push_back({task, first, round.count, count});
      round.length = length;
      round.count += count;
      first += count;
    }
  }
  finish();
}

}  // namespace hartley::gpu
