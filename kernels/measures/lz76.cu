// Every place finds where a phrase that started there would end, and pointer doubling counts the
// phrases from the first.
#include "kernels/measures/lz76.h"
#include "kernels/measures/team.cuh"
#include "kernels/sort/sort_gpu.h"
#include "kernels/sort/suffixes_gpu.h"

namespace hartley::lz76 {
namespace {

using gpu::grid_thread;
using gpu::PreparedWindow;
using gpu::WindowTeam;

constexpr uint32_t kNone = ~0U;

// The suffixes in order, and above them levels that hold the least of each kFan below.
struct Tree {
  static constexpr uint32_t kFan = 8;
  static constexpr uint32_t kMostLevels = 9;

  const uint32_t* levels[kMostLevels];
  uint32_t sizes[kMostLevels];
  uint32_t height;

  // The nearest suffix to the side of `at`, which is 1 or -1, that starts before `start`.
  __device__ uint32_t nearest_earlier(uint32_t at, uint32_t start, uint32_t side) const {
    const uint32_t edge = side == 1 ? kFan - 1 : 0;
    uint32_t level = 0;
    do {
      for (; at % kFan == edge; at /= kFan) {
        if (++level == height) return kNone;
      }
      if ((at += side) >= sizes[level]) return kNone;
    } while (levels[level][at] >= start);
    while (level > 0) {
      --level;
      at = min(at * kFan + (kFan - 1 - edge), sizes[level] - 1);
      while (levels[level][at] >= start) at += side;
    }
    return levels[0][at];
  }
};

__global__ void least_kernel(const uint32_t* below, uint32_t size, uint32_t* above) {
  const uint32_t first = grid_thread() * Tree::kFan;
  uint32_t least = kNone;
  for (uint32_t i = first; i < min(first + Tree::kFan, size); ++i) least = min(least, below[i]);
  if (first < size) above[grid_thread()] = least;
}

Tree build_tree(const uint32_t* order, uint32_t count, gpu::Workspace& workspace) {
  Tree tree{{order}, {count}, 1};
  for (; count > Tree::kFan; ++tree.height) {
    const uint32_t size = tree.sizes[tree.height] = ceil_div(count, Tree::kFan);
    auto* const level = workspace.device<uint32_t>(size);
    workspace.launch(least_kernel, gpu::Grid::over(size), tree.levels[tree.height - 1],
                     std::exchange(count, size), level);
    tree.levels[tree.height] = level;
  }
  return tree;
}

// Where a window's values are split in two, or NaN if each is a symbol.
__global__ void __launch_bounds__(WindowTeam::kMostThreads)
    level_kernel(PreparedWindow* windows, const Settings* all, const double* sorted,
                 uint32_t length, double* levels, uint32_t* counts) {
  const PreparedWindow window = windows[blockIdx.x];
  const Binarize binarize = window.count == 0 ? Binarize::kNone : all[window.part].binarize;
  sorted += size_t{blockIdx.x} * length;
  const double level =
      binarize == Binarize::kMean ? mean_of(WindowTeam(), window.values, window.count)
      : binarize == Binarize::kMedian
          ? Settings::median(sorted[(window.count - 1) / 2], sorted[window.count / 2])
          : std::numeric_limits<double>::quiet_NaN();
  if (threadIdx.x != 0) return;
  const bool overflows = binarize == Binarize::kMean && !isfinite(level);
  if (overflows) window.put(Finding::undefined(Reason::kInfinite));
  levels[blockIdx.x] = level;
  counts[blockIdx.x] = overflows ? 0 : window.count;
}

// From the sorted values and their places, what sort_suffixes() starts with.
__global__ void symbols_kernel(gpu::Texts texts, const double* sorted, const double* levels,
                               uint32_t* symbols) {
  const uint32_t i = grid_thread();
  const bool exists = i < texts.size();
  const uint32_t text = exists ? i / texts.length : kNone;
  bool is_symbol = false;
  if (exists) {
    const uint32_t rank = i % texts.length;
    const double level = levels[text];
    const bool is_padding = rank >= texts.counts[text];
    const bool is_first = rank == 0 || is_padding ||
                          (isnan(level) ? sorted[i] != sorted[i - 1]
                                        : (sorted[i] > level) != (sorted[i - 1] > level));
    texts.order[i] += i - rank;
    texts.group_starts[i] = is_first ? i : 0;
    is_symbol = is_first && !is_padding;
  }
  const uint32_t alike = __match_any_sync(gpu::kWholeWarp, text);
  const uint32_t found = __ballot_sync(gpu::kWholeWarp, is_symbol) & alike;
  if (found != 0 && gpu::rank_in(alike) == 0) atomicAdd(&symbols[text], __popc(found));
}

// From a place to the start of a later phrase, or to kNone at the end.
struct alignas(8) Jump {
  uint32_t to;
  uint32_t phrases;
};

__global__ void phrase_kernel(gpu::Texts texts, gpu::SortedSuffixes suffixes, Tree tree,
                              Jump* jumps) {
  const uint32_t start = grid_thread();
  if (start >= texts.size()) return;
  const uint32_t first = start - start % texts.length;
  const uint32_t end = texts.end_of(start);
  uint32_t longest = 0;
  for (const uint32_t side : {1U, kNone}) {
    const uint32_t other =
        start < end ? tree.nearest_earlier(suffixes.rank_of(start), start, side) : kNone;
    if (other != kNone && other >= first)
      longest = max(longest, suffixes.shared(other, start, end));
  }
  jumps[start] = {start + longest + 1 < end ? start + longest + 1 : kNone, 1};
}

// Each makes the jumps this many times as long.
constexpr uint32_t kJumpGrowth = 4;
__global__ void jump_kernel(const Jump* jumps, uint32_t count, Jump* longer) {
  if (grid_thread() >= count) return;
  Jump own = jumps[grid_thread()];
  for (uint32_t k = 1; k < kJumpGrowth && own.to != kNone; ++k) {
    const Jump next = jumps[own.to];
    own = {next.to, own.phrases + next.phrases};
  }
  longer[grid_thread()] = own;
}

__global__ void finish_kernel(const PreparedWindow* windows, const Settings* all, gpu::Texts texts,
                              const Jump* jumps, const uint32_t* symbols) {
  const uint32_t text = grid_thread();
  if (text >= texts.count || texts.counts[text] == 0) return;
  const PreparedWindow& window = windows[text];
  window.put(
      all[window.part].finish(jumps[text * texts.length].phrases, window.count, symbols[text]));
}

}  // namespace

void launch(std::span<const gpu::WindowTask> tasks, gpu::Workspace& workspace) {
  gpu::for_each_round(tasks, workspace, [&](const gpu::Round& round) {
    const uint32_t all = round.samples();
    const gpu::Grid each_place = gpu::Grid::over(all);
    const Settings* const settings = round.settings<Lz76>(workspace);
    auto* const counts = workspace.device<uint32_t>(round.count);
    auto* const symbols = workspace.zeroed<uint32_t>(round.count);
    const gpu::Texts texts{round.length, round.count, counts, workspace.device<uint32_t>(all),
                           workspace.device<uint32_t>(all)};
    {
      const gpu::Workspace::Loan loan(workspace);
      auto* const sorted = workspace.device<double>(all);
      auto* const levels = workspace.device<double>(round.count);
      gpu::sort_windows({round.values, sorted, texts.order, round.length, round.count}, workspace);
      workspace.launch(level_kernel, WindowTeam::grid_for(round), round.windows, settings, sorted,
                       round.length, levels, counts);
      workspace.launch(symbols_kernel, each_place, texts, sorted, levels, symbols);
    }
    const gpu::SortedSuffixes suffixes = gpu::sort_suffixes(texts, workspace);
    // The values are of no more use.
    auto* jumps = reinterpret_cast<Jump*>(round.values);
    auto* longer = workspace.device<Jump>(all);
    workspace.launch(phrase_kernel, each_place, texts, suffixes,
                     build_tree(texts.order, all, workspace), jumps);
    for (uint32_t reach = 1; reach < round.length; reach *= kJumpGrowth, std::swap(jumps, longer))
      workspace.launch(jump_kernel, each_place, jumps, all, longer);
    workspace.launch(finish_kernel, gpu::Grid::over(round.count), round.windows, settings, texts,
                     jumps, symbols);
  });
}

}  // namespace hartley::lz76
