// Each round sorts only the suffixes that are still tied, so a text costs little more than its
// repeats are long.
#include <algorithm>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "kernels/gpu/collective.cuh"
#include "kernels/sort/suffixes_gpu.h"

namespace hartley::gpu {
namespace {

// What is carried along the tied suffixes, in their order.
struct Carried {
  uint32_t rank;  // Where the latest group starts.
  uint32_t tied;  // How many are still in groups of more than one.
};
struct Carry {
  __device__ Carried operator()(Carried a, Carried b) const {
    return {max(a.rank, b.rank), a.tied + b.tied};
  }
};

// The suffixes that a round looks at. Suffix k of them has the slot slots[k] of the order.
struct Tied {
  uint32_t count;
  const uint32_t* slots;  // Null for all.

  __device__ uint32_t slot(uint32_t k) const { return slots != nullptr ? slots[k] : k; }
};

__global__ void first_mark_kernel(Texts texts, Carried* marks) {
  const uint32_t i = grid_thread();
  if (i >= texts.size()) return;
  const bool is_alone =
      texts.group_starts[i] == i && (i + 1 == texts.size() || texts.group_starts[i + 1] == i + 1);
  marks[i] = {texts.group_starts[i], is_alone ? 0U : 1U};
}

__global__ void mark_kernel(Tied tied, const uint64_t* sorted, Carried* marks) {
  const uint32_t k = grid_thread();
  if (k >= tied.count) return;
  const bool is_first = k == 0 || sorted[k] != sorted[k - 1];
  const bool is_last = k + 1 == tied.count || sorted[k] != sorted[k + 1];
  marks[k] = {is_first ? tied.slot(k) : 0, is_first && is_last ? 0U : 1U};
}

// What a round leaves for the next. It is pinned.
struct Left {
  uint32_t tied;
  bool has_large_group;
};

// While no group has more suffixes than this, counting within groups beats a radix sort.
uint32_t most_for_counting(uint32_t tied) {
  constexpr uint32_t kComparisons = 1U << 29;
  return std::clamp(kComparisons / tied, 64U, 4096U);
}

// A suffix's rank is where its group starts.
__global__ void rank_kernel(Tied tied, const uint32_t* places, const Carried* marks,
                            uint32_t* order, uint32_t* ranks, uint32_t* next_slots,
                            uint32_t most_in_group, Left* left) {
  const uint32_t k = grid_thread();
  if (k >= tied.count) return;
  const Carried own = marks[k];
  const uint32_t slot = tied.slot(k);
  ranks[order[slot] = places[k]] = own.rank;
  if (own.tied != (k > 0 ? marks[k - 1].tied : 0)) next_slots[own.tied - 1] = slot;
  if (slot - own.rank == most_in_group) left->has_large_group = true;
  if (k + 1 == tied.count) left->tied = own.tied;
}

// Below the rank of the first `reach` symbols goes that of the next, within its text and from 1.
__global__ void key_kernel(Texts texts, Tied tied, const uint32_t* ranks, uint32_t reach,
                           uint32_t low_bits, uint64_t* keys, uint32_t* places) {
  const uint32_t k = grid_thread();
  if (k >= tied.count) return;
  const uint32_t i = places[k] = texts.order[tied.slot(k)];
  const uint32_t next =
      i + reach < texts.end_of(i) ? ranks[i + reach] - (i - i % texts.length) + 1 : 0;
  keys[k] = uint64_t{ranks[i]} << low_bits | next;
}

// Sorts into the spare places and marks them. Each suffix is compared with the rest of its group.
__global__ void count_kernel(Tied tied, KeyedPlaces pairs, uint32_t low_bits, Carried* marks) {
  constexpr uint32_t kAhead = 8;
  const uint32_t k = grid_thread();
  if (k >= tied.count) return;
  const uint64_t own = pairs.keys[k];
  const auto rank = static_cast<uint32_t>(own >> low_bits);
  const uint32_t first = k - (tied.slot(k) - rank);
  uint32_t less = 0;
  uint32_t alike = 0;
  uint32_t alike_before = 0;
  // Later groups have greater keys, and so count for nothing.
  uint64_t other = own;
  for (uint32_t from = first; other >> low_bits == rank; from += kAhead) {
#pragma unroll
    for (uint32_t j = from; j != from + kAhead; ++j) {
      other = j < tied.count ? pairs.keys[j] : ~uint64_t{0};
      less += other < own ? 1 : 0;
      alike += other == own ? 1 : 0;
      alike_before += other == own && j < k ? 1 : 0;
    }
  }
  const uint32_t to = first + less + alike_before;
  pairs.spare_places[to] = pairs.places[k];
  marks[to] = {rank + less, alike > 1 ? 1U : 0U};
}

// next_ranks() gives where each round leaves its ranks, with those of the last in it.
template <typename NextRanks>
void double_prefixes(const Texts& texts, uint32_t reach, Workspace& workspace,
                     NextRanks next_ranks) {
  const uint32_t size = texts.size();
  const int low_bits = std::bit_width(texts.length);
  KeyedPlaces pairs(size, workspace);
  uint32_t* slots = workspace.device<uint32_t>(size);
  uint32_t* other_slots = texts.group_starts;
  const auto marks = [&] { return reinterpret_cast<Carried*>(pairs.spare_keys); };
  auto* const left = workspace.pinned<Left>(1);
  workspace.launch(first_mark_kernel, Grid::over(size), texts, marks());
  for (Tied tied{size, nullptr};; reach *= 2, std::swap(slots, other_slots)) {
    workspace.run_cub([&](void* memory, size_t& bytes) {
      return cub::DeviceScan::InclusiveScan(memory, bytes, marks(), marks(), Carry(), tied.count,
                                            workspace.stream());
    });
    uint32_t* const ranks = next_ranks();
    *left = {};
    workspace.launch(rank_kernel, Grid::over(tied.count), tied,
                     tied.slots != nullptr ? pairs.places : texts.order, marks(), texts.order,
                     ranks, slots, most_for_counting(tied.count), left);
    workspace.wait();
    tied = {left->tied, slots};
    if (tied.count == 0) return;
    const Grid each = Grid::over(tied.count);
    workspace.launch(key_kernel, each, texts, tied, ranks, reach, low_bits, pairs.keys,
                     pairs.places);
    if (left->has_large_group) {
      pairs.sort(tied.count, low_bits + std::bit_width(size - 1), workspace);
      workspace.launch(mark_kernel, each, tied, pairs.keys, marks());
    } else {
      workspace.launch(count_kernel, each, tied, pairs, low_bits, marks());
      std::swap(pairs.places, pairs.spare_places);
    }
  }
}

}  // namespace

KeyedPlaces::KeyedPlaces(uint32_t count, Workspace& workspace)
    : keys(workspace.device<uint64_t>(count)),
      places(workspace.device<uint32_t>(count)),
      spare_keys(workspace.device<uint64_t>(count)),
      spare_places(workspace.device<uint32_t>(count)) {}

void KeyedPlaces::sort(uint32_t count, int bits, Workspace& workspace) {
  cub::DoubleBuffer both_keys(keys, spare_keys);
  cub::DoubleBuffer both_places(places, spare_places);
  workspace.run_cub([&](void* memory, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(memory, bytes, both_keys, both_places, count, 0, bits,
                                           workspace.stream());
  });
  if (both_keys.Current() != keys) std::swap(keys, spare_keys);
  if (both_places.Current() != places) std::swap(places, spare_places);
}

SortedSuffixes sort_suffixes(const Texts& texts, Workspace& workspace) {
  SortedSuffixes suffixes{};
  double_prefixes(texts, 1, workspace, [&] {
    auto* const ranks = workspace.device<uint32_t>(texts.size());
    if (suffixes.levels > 0)
      workspace.copy(ranks, suffixes.ranks[suffixes.levels - 1], texts.size() * sizeof *ranks);
    suffixes.ranks[suffixes.levels++] = ranks;
    return ranks;
  });
  return suffixes;
}

const uint32_t* rank_suffixes(const Texts& texts, uint32_t known, Workspace& workspace) {
  auto* const ranks = workspace.device<uint32_t>(texts.size());
  const Workspace::Loan loan(workspace);
  double_prefixes(texts, known, workspace, [&] { return ranks; });
  return ranks;
}

}  // namespace hartley::gpu
