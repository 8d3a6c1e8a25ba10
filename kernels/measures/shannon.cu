// A window that fits one block is counted in shared memory, and windows from many streams share a
// launch. A longer one is cut into parts that count into a table in device memory.
#include <algorithm>
#include <map>

#include "kernels/gpu/collective.cuh"
#include "kernels/measures/measure_gpu.h"
#include "kernels/measures/shannon.h"

namespace hartley::shannon {
namespace {

using gpu::block_reduce;
using gpu::block_sum;
using gpu::kWarp;

struct Tuning {
  static constexpr uint32_t kSharedWords = 8192;
  static constexpr uint32_t kMostThreads = 512;
  static constexpr uint32_t kSamplesPerThread = 8;
  static constexpr uint32_t kMostBlockSamples = 32768;
  static constexpr uint32_t kMostBlockBytes = 131072;
  static constexpr uint32_t kLeastByteRun = 16384;  // Below it, clearing 32 tables does not pay.
  static constexpr uint32_t kPartSamples = 8192;
  static constexpr uint32_t kPartBytes = 32768;
  static constexpr uint32_t kPartThreads = 512;
  static constexpr uint32_t kLoadsInFlight = 4;
  static constexpr size_t kMostTableWords = size_t{8} << 20;  // For one round of long windows.
  static constexpr uint32_t kMostRoundWindows = 32768;
};

// How samples find their counters.
enum class Mode : uint8_t {
  kByteRun,  // Consecutive bytes, read 16 at a time.
  kDirect,   // The value is the index.
  kBins,
  kHashed,  // Open addressing. A second array holds the row that owns each counter.
};

struct Task {
  gpu::WindowTask in;
  Settings settings;
  Mode mode;
  uint32_t slots;
  uint32_t first_block;

  __host__ __device__ uint32_t table_words() const {
    return mode == Mode::kHashed ? 2 * slots : slots;
  }
  __host__ __device__ bool needs_range() const {
    return mode == Mode::kBins && !settings.has_range;
  }
  uint32_t shared_words() const { return mode == Mode::kByteRun ? slots * kWarp : table_words(); }
  uint32_t results() const { return in.windows.count * in.channels; }
};

// One channel of one window.
template <typename T>
struct Window {
  const T* samples;
  uint32_t stride;
  Scale scale;

  __device__ Window(const Task& task, uint32_t result) : stride(task.in.channels) {
    const uint32_t channel = result % stride;
    samples = reinterpret_cast<const T*>(task.in.rows) +
              result / stride * task.in.windows.hop * stride + channel;
    if (task.in.scales != nullptr) scale = task.in.scales[channel];
  }
  __device__ T operator[](uint32_t row) const { return samples[size_t{row} * stride]; }
  __device__ double value(uint32_t row) const { return scale(static_cast<double>((*this)[row])); }
};

struct Rows {
  uint32_t begin;
  uint32_t end;
};

// With only NaN, the least is above the greatest.
struct Extremes {
  double least = std::numeric_limits<double>::infinity();
  double greatest = -std::numeric_limits<double>::infinity();
};

__device__ Extremes find_extremes(const Task& task, uint32_t result, Rows rows) {
  Extremes own;
  with_type(task.in.type, [&]<typename T>(T) {
    const Window<T> window(task, result);
#pragma unroll 4
    for (uint32_t row = rows.begin + threadIdx.x; row < rows.end; row += blockDim.x) {
      const double value = window.value(row);
      own = {fmin(own.least, value), fmax(own.greatest, value)};
    }
  });
  return {block_reduce(own.least, [](double a, double b) { return fmin(a, b); }),
          block_reduce(own.greatest, [](double a, double b) { return fmax(a, b); })};
}

__device__ EqualBins bins_for(const Settings& settings, Extremes extremes) {
  if (settings.has_range) return EqualBins::over(settings.low, settings.high, settings.bins);
  if (extremes.least > extremes.greatest) return EqualBins::over(1, 0, settings.bins);
  return EqualBins::over(extremes.least, extremes.greatest, settings.bins);
}

template <typename T>
__device__ uint32_t hashed_slot(const Window<T>& window, uint32_t row, uint32_t* owners,
                                uint32_t slots) {
  const uint64_t symbol = symbol_bits(window[row]);
  uint64_t hash = (symbol ^ symbol >> 32) * 0x9E3779B97F4A7C15;
  hash = (hash ^ hash >> 29) * 0x9E3779B97F4A7C15;
  for (auto slot = static_cast<uint32_t>(hash >> 32);; ++slot) {
    slot &= slots - 1;
    const uint32_t owner = atomicCAS(&owners[slot], 0, row + 1);
    if (owner == 0 || symbol_bits(window[owner - 1]) == symbol) return slot;
  }
}

// Adds the rows to the table, and says whether this thread met NaN.
template <Mode kMode>
__device__ bool count_rows(const Task& task, uint32_t result, Rows rows, const EqualBins& bins,
                           uint32_t* table) {
  bool has_nan = false;
  with_type(task.in.type, [&]<typename T>(T) {
    const Window<T> window(task, result);
    for (uint32_t row = rows.begin + threadIdx.x; row < rows.end; row += blockDim.x) {
      if constexpr (std::is_floating_point_v<T>) {
        if (isnan(window[row])) {
          has_nan = true;
          continue;
        }
      }
      if constexpr (kMode == Mode::kBins) {
        const double value = window.value(row);
        if (bins.contains(value)) atomicAdd(&table[bins.bin_of(value)], 1);
      } else if constexpr (kMode == Mode::kHashed) {
        atomicAdd(&table[hashed_slot(window, row, table + task.slots, task.slots)], 1);
      } else if constexpr (sizeof(T) <= 2) {
        atomicAdd(&table[symbol_bits(window[row])], 1);
      }
    }
  });
  return has_nan;
}

// Each lane counts into its own bank, so no two increments of a warp ever collide.
__device__ void count_byte_run(const uint8_t* bytes, uint32_t size, uint32_t* table) {
  uint32_t* own = table + gpu::lane();
  const auto count_vector = [&](const uint4& vector) {
    for (const uint32_t word : {vector.x, vector.y, vector.z, vector.w}) {
#pragma unroll
      for (uint32_t k = 0; k < 4; ++k) atomicAdd(&own[__byte_perm(word, 0, 0x4440 + k) * kWarp], 1);
    }
  };
  const uint32_t head =
      min(size, (0U - static_cast<uint32_t>(reinterpret_cast<uintptr_t>(bytes))) % 16);
  const uint32_t vectors = (size - head) / 16;
  const auto* body = reinterpret_cast<const uint4*>(bytes + head);
  uint32_t i = threadIdx.x;
  for (; i + (Tuning::kLoadsInFlight - 1) * blockDim.x < vectors;
       i += Tuning::kLoadsInFlight * blockDim.x) {
    uint4 loaded[Tuning::kLoadsInFlight];
#pragma unroll
    for (uint32_t k = 0; k < Tuning::kLoadsInFlight; ++k)
      loaded[k] = __ldg(body + i + k * blockDim.x);
#pragma unroll
    for (const uint4& vector : loaded) count_vector(vector);
  }
  for (; i < vectors; i += blockDim.x) count_vector(__ldg(body + i));
  if (const uint32_t loose = threadIdx.x; loose < size - vectors * 16) {
    atomicAdd(&own[bytes[loose < head ? loose : loose + vectors * 16] * kWarp], 1);
  }
}

template <Mode kMode>
__device__ void clear_shared(const Task& task, uint32_t* table) {
  const uint32_t words = kMode == Mode::kByteRun ? 256 * kWarp : task.table_words();
  for (uint32_t i = threadIdx.x; i < ceil_div(words, 4); i += blockDim.x) {
    reinterpret_cast<uint4*>(table)[i] = {};
  }
  __syncthreads();
}

// Counts into a cleared table, is a barrier, and tells every thread whether there was NaN.
template <Mode kMode>
__device__ bool count(const Task& task, uint32_t result, Rows rows, const EqualBins& bins,
                      uint32_t* table) {
  bool has_nan = false;
  if constexpr (kMode == Mode::kByteRun) {
    count_byte_run(task.in.rows + result * task.in.windows.hop + rows.begin, rows.end - rows.begin,
                   table);
  } else if (kMode != Mode::kBins || bins.finite()) {
    has_nan = count_rows<kMode>(task, result, rows, bins, table);
  } else {
    // Bins that contain nothing, so that only NaN is looked for.
    has_nan = count_rows<kMode>(task, result, rows, EqualBins::over(1, 0, 1), table);
  }
  return __syncthreads_or(has_nan) != 0;
}

template <Mode kMode>
__device__ uint32_t shared_count(const uint32_t* table, uint32_t slot) {
  if constexpr (kMode != Mode::kByteRun) {
    return table[slot];
  } else {
    uint32_t total = 0;
    const auto* copies = reinterpret_cast<const uint4*>(table + slot * kWarp);
#pragma unroll
    for (uint32_t k = 0; k < kWarp / 4; ++k) {
      const uint4 four = copies[(k + slot) % (kWarp / 4)];
      total += four.x + four.y + four.z + four.w;
    }
    return total;
  }
}

template <Mode kMode>
__global__ void __launch_bounds__(Tuning::kMostThreads, kMode == Mode::kByteRun ? 3 : 2)
    block_kernel(const Task* tasks, uint32_t task_count, Terms term) {
  extern __shared__ __align__(16) uint32_t table[];
  uint32_t index = 0;
  for (uint32_t end = task_count; end - index > 1;) {
    const uint32_t middle = (index + end) / 2;
    (tasks[middle].first_block <= blockIdx.x ? index : end) = middle;
  }
  const Task task = tasks[index];
  const uint32_t result = blockIdx.x - task.first_block;
  const Rows rows{0, task.in.windows.length};

  EqualBins bins;
  if constexpr (kMode == Mode::kBins) {
    bins = bins_for(task.settings,
                    task.needs_range() ? find_extremes(task, result, rows) : Extremes{});
  }
  clear_shared<kMode>(task, table);
  Tally tally{.has_nan = count<kMode>(task, result, rows, bins, table), .infinite = !bins.finite()};
  for (uint32_t slot = threadIdx.x; slot < task.slots; slot += blockDim.x) {
    const uint32_t found = shared_count<kMode>(table, slot);
    tally.terms += term(found);
    tally.counted += found;
  }
  tally.terms = block_sum(tally.terms);
  tally.counted = kMode == Mode::kByteRun ? rows.end : block_sum(tally.counted);
  if (threadIdx.x == 0) {
    task.settings.finish(tally, term, task.in.values[result], task.in.reasons[result]);
  }
}

// What the parts of a long window share. All zeros at first.
struct Shared {
  unsigned long long negated_least;  // Both as rising_bits().
  unsigned long long greatest;
  unsigned long long terms;
  uint32_t counted;
  uint32_t has_nan;
  uint32_t parts_done;

  // Doubles as integers in the same order, all above 0.
  __device__ static unsigned long long rising_bits(double value) {
    const auto bits = static_cast<unsigned long long>(__double_as_longlong(value));
    return bits >> 63 != 0 ? ~bits : bits | 1ULL << 63;
  }
  __device__ static double value_of(unsigned long long bits) {
    return __longlong_as_double(
        static_cast<long long>(bits >> 63 != 0 ? bits ^ 1ULL << 63 : ~bits));
  }
  __device__ EqualBins bins(const Task& task) const {
    if (task.mode != Mode::kBins) return {};
    return bins_for(task.settings, {-value_of(negated_least), value_of(greatest)});
  }
};

// Some of a task's long windows. blockIdx.y picks one, and blockIdx.x a part of it.
struct Round {
  Task task;
  uint32_t first_result;
  uint32_t part_rows;
  Shared* shared;
  uint32_t* tables;

  __device__ uint32_t result() const { return first_result + blockIdx.y; }
  __device__ uint32_t* table() const { return tables + size_t{blockIdx.y} * task.table_words(); }
  __device__ Rows rows() const {
    return {blockIdx.x * part_rows, min(task.in.windows.length, (blockIdx.x + 1) * part_rows)};
  }
};

__global__ void __launch_bounds__(Tuning::kPartThreads) range_kernel(Round round) {
  const Extremes extremes = find_extremes(round.task, round.result(), round.rows());
  if (threadIdx.x != 0) return;
  atomicMax(&round.shared[blockIdx.y].negated_least, Shared::rising_bits(-extremes.least));
  atomicMax(&round.shared[blockIdx.y].greatest, Shared::rising_bits(extremes.greatest));
}

// With kStaged, the part is counted in shared memory first.
template <Mode kMode, bool kStaged>
__global__ void __launch_bounds__(Tuning::kPartThreads) part_kernel(Round round) {
  extern __shared__ __align__(16) uint32_t table[];
  const Task& task = round.task;
  Shared& shared = round.shared[blockIdx.y];
  if constexpr (kStaged) clear_shared<kMode>(task, table);
  const bool has_nan = count<kMode>(task, round.result(), round.rows(), shared.bins(task),
                                    kStaged ? table : round.table());
  if (has_nan && threadIdx.x == 0) atomicOr(&shared.has_nan, 1);
  for (uint32_t slot = threadIdx.x; kStaged && slot < task.slots; slot += blockDim.x) {
    const uint32_t found = shared_count<kMode>(table, slot);
    if (found > 0) atomicAdd(&round.table()[slot], found);
  }
}

// Blocks share out the table, and the last to finish writes the result.
__global__ void __launch_bounds__(Tuning::kPartThreads) sum_kernel(Round round, Terms term) {
  const Task& task = round.task;
  Shared& shared = round.shared[blockIdx.y];
  Tally own;
  for (uint32_t slot = blockIdx.x * blockDim.x + threadIdx.x; slot < task.slots;
       slot += gridDim.x * blockDim.x) {
    const uint32_t found = round.table()[slot];
    own.terms += term(found);
    own.counted += found;
  }
  own = {block_sum(own.terms), block_sum(own.counted)};
  if (threadIdx.x != 0) return;
  atomicAdd(&shared.terms, own.terms);
  atomicAdd(&shared.counted, own.counted);
  __threadfence();
  if (atomicAdd(&shared.parts_done, 1) + 1 < gridDim.x) return;
  __threadfence();
  const Tally tally{atomicAdd(&shared.terms, 0), atomicAdd(&shared.counted, 0), shared.has_nan != 0,
                    !shared.bins(task).finite()};
  task.settings.finish(tally, term, task.in.values[round.result()],
                       task.in.reasons[round.result()]);
}

template <typename Body>
void with_mode(Mode mode, Body&& body) {
  switch (mode) {
    case Mode::kByteRun:
      return body(std::integral_constant<Mode, Mode::kByteRun>());
    case Mode::kDirect:
      return body(std::integral_constant<Mode, Mode::kDirect>());
    case Mode::kBins:
      return body(std::integral_constant<Mode, Mode::kBins>());
    case Mode::kHashed:
      return body(std::integral_constant<Mode, Mode::kHashed>());
  }
}

Task plan(const gpu::WindowTask& in) {
  const Settings& settings = static_cast<const Shannon*>(in.measure)->settings();
  const uint32_t length = in.windows.length;
  if (settings.bins > 0) return {in, settings, Mode::kBins, settings.bins};
  if (width_of(in.type) == 1) {
    const bool run = in.channels == 1 && length >= Tuning::kLeastByteRun;
    return {in, settings, run ? Mode::kByteRun : Mode::kDirect, 256};
  }
  if (width_of(in.type) == 2 && length > 8192) return {in, settings, Mode::kDirect, 65536};
  return {in, settings, Mode::kHashed, std::bit_ceil(2 * length)};
}

bool fits_block(const Task& task) {
  const uint32_t most =
      task.mode == Mode::kByteRun ? Tuning::kMostBlockBytes : Tuning::kMostBlockSamples;
  return task.in.windows.length <= most && task.shared_words() <= Tuning::kSharedWords;
}

uint32_t shared_bytes(uint32_t words) { return round_up(words, 4) * sizeof(uint32_t); }

void launch_blocks(Mode mode, uint32_t threads, std::vector<Task>& tasks, Terms term,
                   gpu::Workspace& workspace) {
  uint32_t blocks = 0;
  uint32_t words = 0;
  for (Task& task : tasks) {
    task.first_block = std::exchange(blocks, blocks + task.results());
    words = std::max(words, task.shared_words());
  }
  const Task* uploaded = workspace.upload(tasks);
  with_mode(mode, [&]<Mode kMode>(std::integral_constant<Mode, kMode>) {
    block_kernel<kMode><<<blocks, threads, shared_bytes(words), workspace.stream()>>>(
        uploaded, tasks.size(), term);
  });
}

void launch_parts(const Round& round, uint32_t windows, Terms term, cudaStream_t stream) {
  constexpr uint32_t kThreads = Tuning::kPartThreads;
  const Task& task = round.task;
  const dim3 parts(ceil_div(task.in.windows.length, round.part_rows), windows);
  if (task.needs_range()) range_kernel<<<parts, kThreads, 0, stream>>>(round);
  with_mode(task.mode, [&]<Mode kMode>(std::integral_constant<Mode, kMode>) {
    if constexpr (kMode != Mode::kHashed) {
      if (const uint32_t words = task.shared_words(); words <= Tuning::kSharedWords) {
        part_kernel<kMode, true><<<parts, kThreads, shared_bytes(words), stream>>>(round);
        return;
      }
    }
    if constexpr (kMode != Mode::kByteRun) {
      part_kernel<kMode, false><<<parts, kThreads, 0, stream>>>(round);
    }
  });
  const dim3 shares(ceil_div(task.slots, Tuning::kPartSamples), windows);
  sum_kernel<<<shares, kThreads, 0, stream>>>(round, term);
}

// The windows of a round, and the words of device memory that it needs.
std::pair<uint32_t, size_t> round_size(const Task& task) {
  const size_t each = task.table_words() + sizeof(Shared) / sizeof(uint32_t);
  const size_t most = std::min(task.results(), Tuning::kMostRoundWindows);
  const size_t windows = std::clamp<size_t>(Tuning::kMostTableWords / each, 1, most);
  return {windows, windows * each};
}

// Rounds follow one another on the stream, so they all use the same memory.
void launch_long(std::span<const Task> tasks, Terms term, gpu::Workspace& workspace) {
  size_t most_words = 0;
  for (const Task& task : tasks) most_words = std::max(most_words, round_size(task).second);
  auto* memory = workspace.device<uint32_t>(most_words);
  for (const Task& task : tasks) {
    const auto [windows, words] = round_size(task);
    auto* shared = reinterpret_cast<Shared*>(memory);
    Round round{task, 0, task.mode == Mode::kByteRun ? Tuning::kPartBytes : Tuning::kPartSamples,
                shared, reinterpret_cast<uint32_t*>(shared + windows)};
    for (; round.first_result < task.results(); round.first_result += windows) {
      workspace.clear(memory, words * sizeof(uint32_t));
      launch_parts(round, std::min(windows, task.results() - round.first_result), term,
                   workspace.stream());
    }
  }
}

}  // namespace

void launch(std::span<const gpu::WindowTask> tasks, gpu::Workspace& workspace) {
  const Terms term{workspace.constant(tabulated_terms())};
  std::map<std::pair<Mode, uint32_t>, std::vector<Task>> by_launch;
  std::vector<Task> long_tasks;
  for (const gpu::WindowTask& in : tasks) {
    const Task task = plan(in);
    const uint32_t threads = std::clamp(
        std::bit_ceil(in.windows.length / Tuning::kSamplesPerThread), kWarp, Tuning::kMostThreads);
    (fits_block(task) ? by_launch[{task.mode, threads}] : long_tasks).push_back(task);
  }
  for (auto& [key, alike] : by_launch) launch_blocks(key.first, key.second, alike, term, workspace);
  launch_long(long_tasks, term, workspace);
  gpu::check(cudaGetLastError(), "start the entropy kernels");
}

}  // namespace hartley::shannon
