// A thread gathers the samples of one vector, through the cache, and stores it whole.
#include <algorithm>

#include "kernels/core/sample.h"
#include "kernels/gpu/transpose.h"

namespace hartley::gpu {
namespace {

struct Tuning {
  static constexpr uint32_t kThreads = 256;
  static constexpr size_t kBlockBytes = size_t{16} << 10;
};

template <typename Word>
struct alignas(sizeof(uint4)) Vector {
  static constexpr uint32_t kWords = sizeof(uint4) / sizeof(Word);

  Word words[kWords];

  __device__ void store(Word* to, uint32_t count) const {
    if (count >= kWords && reinterpret_cast<uintptr_t>(to) % sizeof(uint4) == 0) {
      *reinterpret_cast<uint4*>(to) = std::bit_cast<uint4>(*this);
      return;
    }
#pragma unroll
    for (uint32_t k = 0; k < kWords; ++k) {
      if (k < count) to[k] = words[k];
    }
  }
};

// Calls f(i) for this block's part of `count`.
template <typename F>
__device__ void each_in_part(uint32_t count, F f) {
  const uint32_t each = round_up(ceil_div(count, gridDim.y), Tuning::kThreads);
  const uint32_t end = min(count, (blockIdx.y + 1) * each);
#pragma unroll 2
  for (uint32_t i = blockIdx.y * each + threadIdx.x; i < end; i += Tuning::kThreads) f(i);
}

__global__ void __launch_bounds__(Tuning::kThreads) split_kernel(const Transposition* tasks) {
  const Transposition task = tasks[blockIdx.x];
  with_width(task.width, [&]<typename Word>(Word) {
    constexpr uint32_t kWords = Vector<Word>::kWords;
    const auto* __restrict__ const from = reinterpret_cast<const Word*>(task.from);
    // Two threads in a row fill one sector.
    each_in_part(2 * ceil_div(task.rows, 2 * kWords) * task.channels, [&](uint32_t i) {
      const uint32_t channel = i / 2 % task.channels;
      const uint32_t row = (i / 2 / task.channels * 2 + i % 2) * kWords;
      Vector<Word> vector;
#pragma unroll
      for (uint32_t k = 0; k < kWords; ++k)
        vector.words[k] = __ldg(from + min(row + k, task.rows - 1) * task.channels + channel);
      vector.store(reinterpret_cast<Word*>(task.to) + channel * task.pitch + row,
                   task.rows - min(row, task.rows));
    });
  });
}

__global__ void __launch_bounds__(Tuning::kThreads) join_kernel(const Transposition* tasks) {
  const Transposition task = tasks[blockIdx.x];
  with_width(task.width, [&]<typename Word>(Word) {
    constexpr uint32_t kWords = Vector<Word>::kWords;
    const auto* __restrict__ const from = reinterpret_cast<const Word*>(task.from);
    const uint32_t samples = task.rows * task.channels;
    // The samples before the first whole vector make a short one.
    const uint32_t skew = reinterpret_cast<uintptr_t>(task.to) % sizeof(uint4) / sizeof(Word);
    each_in_part(ceil_div(samples + skew, kWords), [&](uint32_t i) {
      const uint32_t first = max(i * kWords, skew) - skew;
      const uint32_t count = min(samples, (i + 1) * kWords - skew) - first;
      uint32_t channel = first % task.channels;
      uint32_t at = channel * task.pitch + first / task.channels;
      Vector<Word> vector;
#pragma unroll
      for (uint32_t k = 0; k < kWords; ++k) {
        vector.words[k] = k < count ? __ldg(from + at) : 0;
        const bool wraps = ++channel == task.channels;
        at += wraps ? 1 - (task.channels - 1) * task.pitch : task.pitch;
        if (wraps) channel = 0;
      }
      vector.store(reinterpret_cast<Word*>(task.to) + first, count);
    });
  });
}

void launch(void (*kernel)(const Transposition*), std::span<const Transposition> tasks,
            const Transposition* uploaded, Workspace& workspace) {
  if (tasks.empty()) return;
  size_t bytes = 0;
  for (const Transposition& task : tasks) bytes += size_t{task.rows} * task.channels * task.width;
  const dim3 blocks(tasks.size(), ceil_div(bytes, tasks.size() * Tuning::kBlockBytes));
  kernel<<<blocks, Tuning::kThreads, 0, workspace.stream()>>>(uploaded);
  check(cudaGetLastError(), "start moving channels");
}

}  // namespace

void split_channels(std::span<const Transposition> tasks, const Transposition* uploaded,
                    Workspace& workspace) {
  launch(split_kernel, tasks, uploaded, workspace);
}

void join_channels(std::span<const Transposition> tasks, const Transposition* uploaded,
                   Workspace& workspace) {
  launch(join_kernel, tasks, uploaded, workspace);
}

}  // namespace hartley::gpu
