#include "kernels/measures/matches.h"
#include "kernels/measures/team.cuh"
#include "kernels/sort/sort_gpu.h"

namespace hartley::matches {
namespace {

using gpu::PreparedWindow;
using gpu::WindowTeam;

constexpr uint32_t kThreads = 128;

// A round's arrays. Those with an item for each value have `length` for each window.
struct Work {
  PreparedWindow* windows;
  const Settings* settings;
  uint32_t length;
  size_t column_pitch;
  double* tolerances;  // For each window.
  uint32_t* places;    // By rank, as are all but `ranks`.
  uint32_t* ranks;
  Near* near;
  uint32_t* columns;  // Column k has value k of each template.
  Matches<uint32_t>* found;
};

// blockIdx.y picks the window, and a thread takes one rank of it.
struct Item {
  const PreparedWindow& window;
  const Settings& settings;
  size_t start;
  uint32_t rank;

  __device__ explicit Item(const Work& work)
      : window(work.windows[blockIdx.y]),
        settings(work.settings[window.part]),
        start(size_t{blockIdx.y} * work.length),
        rank(gpu::grid_thread()) {}
  __device__ bool exists() const { return rank < window.count; }
};

__global__ void __launch_bounds__(WindowTeam::kMostThreads) coarsen_kernel(Work work) {
  const PreparedWindow window = work.windows[blockIdx.x];
  if (window.count == 0) return;
  const Settings settings = work.settings[window.part];
  const double r = settings.tolerance(WindowTeam(), window.values, window.count);
  const uint32_t count = settings.coarsen(WindowTeam(), window.values, window.count);
  const Reason objection = settings.objection(WindowTeam(), window.values, count, r);
  WindowTeam::each(window.count - count, [=](uint32_t i) {
    window.values[count + i] = std::numeric_limits<double>::quiet_NaN();
  });
  if (threadIdx.x != 0) return;
  if (objection != Reason::kNone) window.put(Finding::undefined(objection));
  work.windows[blockIdx.x].count = objection == Reason::kNone ? count : 0;
  work.tolerances[blockIdx.x] = r;
}

__global__ void near_kernel(Work work) {
  const Item item(work);
  if (!item.exists()) return;
  const double* const sorted = item.window.values;
  const double own = sorted[item.rank];
  const double r = work.tolerances[blockIdx.y];
  // How far the near values reach to one side, where beyond(d) is the gap to the value d away.
  const auto reach = [=](uint32_t count, auto beyond) {
    return gpu::last_at_most(count, 0, [=](uint32_t d) { return beyond(d) > r ? 1U : 0U; });
  };
  const uint32_t below =
      reach(item.rank + 1, [=](uint32_t d) { return own - sorted[item.rank - d]; });
  const uint32_t above =
      reach(item.window.count - item.rank, [=](uint32_t d) { return sorted[item.rank + d] - own; });
  work.near[item.start + item.rank] = {item.rank - below, below + 1 + above};
  work.ranks[item.start + work.places[item.start + item.rank]] = item.rank;
}

__global__ void columns_kernel(Work work) {
  const Item item(work);
  if (!item.exists()) return;
  const uint32_t place = work.places[item.start + item.rank];
  for (uint32_t k = item.settings.first_tested(); k <= item.settings.m; ++k) {
    work.columns[k * work.column_pitch + item.start + item.rank] =
        item.settings.rank_in(work.ranks + item.start, item.window.count, place, k);
  }
}

// kM is 0 for any m.
template <uint32_t kM>
__global__ void __launch_bounds__(kThreads) count_kernel(Work work) {
  constexpr uint32_t kMost = kM > 0 ? kM : kMostDimension;
  const Item item(work);
  if (!item.exists()) return;
  const uint32_t m = kM > 0 ? kM : item.settings.m;
  const uint32_t first_tested = kM > 1 ? 1 : item.settings.first_tested();
  const uint32_t* const columns = work.columns + item.start;
  const Near* const near = work.near + item.start;
  Near wanted[kMost + 1] = {};
#pragma unroll
  for (uint32_t k = 0; k <= kMost; ++k) {
    if (k < first_tested || k > m) continue;
    if (const uint32_t rank = columns[k * work.column_pitch + item.rank]; rank != ~0U)
      wanted[k] = near[rank];
  }
  const Near run = near[item.rank];
  Matches<uint32_t> found;
#pragma unroll 4
  for (uint32_t other = item.settings.is_approximate ? run.first : item.rank + 1;
       other < run.first + run.size; ++other) {
    uint32_t matches = 1;
#pragma unroll
    for (uint32_t k = 0; k <= kMost; ++k) {
      if (k < first_tested || k > m) continue;
      if (k == m) found.shorter += matches;
      matches &=
          __ldg(&columns[k * work.column_pitch + other]) - wanted[k].first < wanted[k].size ? 1 : 0;
    }
    found.longer += matches;
  }
  work.found[item.start + item.rank] = found;
}

__global__ void __launch_bounds__(WindowTeam::kMostThreads) finish_kernel(Work work) {
  const PreparedWindow window = work.windows[blockIdx.x];
  if (window.count == 0) return;
  const Settings settings = work.settings[window.part];
  const Matches<uint32_t>* const found = work.found + size_t{blockIdx.x} * work.length;
  // Doubles hold these sums exactly.
  const auto pairs = [&](uint32_t Matches<uint32_t>::* which) {
    return static_cast<uint64_t>(
        WindowTeam::sum(window.count, [=](uint32_t i) -> double { return found[i].*which; }));
  };
  const Finding finding = settings.is_approximate
                              ? settings.approximate_entropy(WindowTeam(), found, window.count)
                              : Settings::sample_entropy({pairs(&Matches<uint32_t>::shorter),
                                                          pairs(&Matches<uint32_t>::longer)});
  if (threadIdx.x == 0) window.put(finding);
}

}  // namespace

void launch(std::span<const gpu::WindowTask> tasks, gpu::Workspace& workspace) {
  gpu::for_each_round(tasks, workspace, [&](const gpu::Round& round) {
    uint32_t most_m = 0;
    bool are_all_two = true;
    for (const gpu::Round::Part& part : round.parts) {
      const uint32_t m = part.measure<TemplateEntropy>().settings().m;
      most_m = std::max(most_m, m);
      are_all_two &= m == 2;
    }
    const size_t all = round.samples();
    const Work work{round.windows,
                    round.settings<TemplateEntropy>(workspace),
                    round.length,
                    all,
                    workspace.device<double>(round.count),
                    workspace.device<uint32_t>(all),
                    workspace.device<uint32_t>(all),
                    workspace.device<Near>(all),
                    workspace.device<uint32_t>(all * (most_m + 1)),
                    workspace.device<Matches<uint32_t>>(all)};
    const gpu::Grid each_rank{dim3(ceil_div(round.length, kThreads), round.count), kThreads};
    workspace.launch(coarsen_kernel, WindowTeam::grid_for(round), work);
    gpu::sort_windows({round.values, round.values, work.places, round.length, round.count},
                      workspace);
    workspace.launch(near_kernel, each_rank, work);
    workspace.launch(columns_kernel, each_rank, work);
    workspace.launch(are_all_two ? count_kernel<2> : count_kernel<0>, each_rank, work);
    workspace.launch(finish_kernel, WindowTeam::grid_for(round), work);
  });
}

}  // namespace hartley::matches
