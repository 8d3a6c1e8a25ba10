// A window that fits one block is counted in shared memory, and windows from many streams share a
// launch. A longer one is cut into parts that count into a table in device memory.
#include <algorithm>
#include <map>

#include "kernels/measures/counts.h"
#include "kernels/measures/team.cuh"
#include "kernels/measures/window_gpu.h"

namespace hartley::counts {
namespace {

using gpu::block_reduce;
using gpu::block_sum;
using gpu::kWarp;
using gpu::Samples;

struct Tuning {
  static constexpr uint32_t kSharedWords = 8192;
  static constexpr uint32_t kMostThreads = gpu::WindowTeam::kMostThreads;
  static constexpr uint32_t kMostBlockSamples = 32768;
  static constexpr uint32_t kMostBlockRun = 131072;
  static constexpr uint32_t kLeastRun = 16384;  // Below it, clearing 32 tables does not pay.
  static constexpr uint32_t kMostRunSlots = 256;
  static constexpr uint32_t kPartSamples = 8192;
  static constexpr uint32_t kPartRun = 32768;
  static constexpr uint32_t kManyRunSamples = 1U << 26;
  static constexpr uint32_t kPartThreads = 512;
  static constexpr uint32_t kLoadsInFlight = 4;
  static constexpr size_t kMostTableWords = size_t{8} << 20;  // For one round of long windows.
  static constexpr uint32_t kMostRoundWindows = 32768;
};

// How samples find their counters.
enum class Mode : uint8_t {
  kByteRun,   // Consecutive bytes, read 16 at a time.
  kFloatRun,  // Consecutive floats in few fixed bins, likewise.
  kDirect,    // The value is the index.
  kBins,
  kHashed,  // Open addressing. A second array holds the row that owns each counter.
};

// These count into a table for each lane.
HARTLEY_HD constexpr bool is_run(Mode mode) { return mode <= Mode::kFloatRun; }

struct Task {
  gpu::WindowRows in;
  Outlet output;
  // If the rows are of prepared windows. Those with an objection have their result already.
  const gpu::PreparedWindow* prepared;
  Settings settings;
  Mode mode;
  uint32_t slots;
  uint32_t first_block;

  __host__ __device__ uint32_t table_words() const {
    return mode == Mode::kHashed ? 2 * slots : slots;
  }
  uint32_t shared_words() const { return is_run(mode) ? slots * kWarp : table_words(); }
  __device__ bool is_due(uint32_t result) const {
    return prepared == nullptr || prepared[result].count > 0;
  }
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
    const Samples<T> window(task.in, result);
#pragma unroll 4
    for (uint32_t row = rows.begin + threadIdx.x; row < rows.end; row += blockDim.x) {
      const double value = window.value(row);
      own = {fmin(own.least, value), fmax(own.greatest, value)};
    }
  });
  return {block_reduce(own.least, [](double a, double b) { return fmin(a, b); }),
          block_reduce(own.greatest, [](double a, double b) { return fmax(a, b); })};
}

__device__ EqualBins bins_for(const Binning& binning, Extremes extremes) {
  if (binning.follows_window())
    return EqualBins::spanning(extremes.least, extremes.greatest, binning.bins);
  return binning.has_range ? binning.over_range() : EqualBins();
}

template <typename T>
__device__ uint32_t hashed_slot(const Samples<T>& window, uint32_t row, uint32_t* owners,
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
    const Samples<T> window(task.in, result);
    for (uint32_t row = rows.begin + threadIdx.x; row < rows.end; row += blockDim.x) {
      if constexpr (std::is_floating_point_v<T>) {
        if (isnan(window[row])) {
          has_nan = true;
          continue;
        }
      }
      if constexpr (kMode == Mode::kBins) {
        const UnevenBins& uneven = task.settings.binning.uneven;
        const uint32_t bin = uneven.count > 0 ? uneven(window.value(row)) : bins(window.value(row));
        if (bin < task.slots) atomicAdd(&table[bin], 1);
      } else if constexpr (kMode == Mode::kHashed) {
        atomicAdd(&table[hashed_slot(window, row, table + task.slots, task.slots)], 1);
      } else if constexpr (sizeof(T) <= 2) {
        atomicAdd(&table[symbol_bits(window[row])], 1);
      }
    }
  });
  return has_nan;
}

// Calls count(item) for each, reading 16 bytes at a time.
template <typename T, typename Count>
__device__ void read_run(const T* items, uint32_t size, Count count) {
  constexpr uint32_t kEach = sizeof(uint4) / sizeof(T);
  const auto count_vector = [&](const uint4& vector) {
    for (const uint32_t word : {vector.x, vector.y, vector.z, vector.w}) {
      if constexpr (sizeof(T) == 1) {
#pragma unroll
        for (uint32_t k = 0; k < 4; ++k) count(__byte_perm(word, 0, 0x4440 + k));
      } else {
        count(std::bit_cast<T>(word));
      }
    }
  };
  const uint32_t head = min(
      size, (0U - static_cast<uint32_t>(reinterpret_cast<uintptr_t>(items) / sizeof(T))) % kEach);
  const uint32_t vectors = (size - head) / kEach;
  const auto* body = reinterpret_cast<const uint4*>(items + head);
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
  if (const uint32_t loose = threadIdx.x; loose < size - vectors * kEach)
    count(items[loose < head ? loose : loose + vectors * kEach]);
}

__device__ __noinline__ uint32_t exact_bin(const EqualBins& bins, float value) {
  return bins(value);
}

// `own` is this lane's table. Says whether this thread met NaN.
__device__ bool count_floats(const float* floats, uint32_t size, const Binning& binning,
                             uint32_t* own) {
  bool has_nan = false;
  const auto add = [&, bins = binning.bins](uint32_t bin, float value) {
    if (bin < bins) {
      atomicAdd(&own[bin * kWarp], 1);
    } else {
      has_nan |= isnan(value);
    }
  };
  if (binning.is_uneven()) {
    read_run(floats, size, [&, bins = binning.uneven](float value) { add(bins(value), value); });
    return has_nan;
  }
  // Single precision places all but the values that lie within its error of an edge.
  constexpr float kRounder = 0x1.8p23F;
  const EqualBins bins = binning.over_range();
  const auto per_unit = static_cast<float>(bins.per_unit);
  const auto shift = static_cast<float>(-bins.low * bins.per_unit - 0.5);
  const bool is_normal = per_unit > 0x1p-100F && per_unit < 0x1p100F;
  const float sure = is_normal ? 0.5F - 0x1p-22F * (fabsf(shift) + bins.count + 1) : 0;
  read_run(floats, size, [&](float value) {
    const float middle = fmaf(value, per_unit, shift);
    const float rounded = middle + kRounder;
    const bool is_sure = fabsf(middle - (rounded - kRounder)) < sure;
    add(is_sure ? std::bit_cast<uint32_t>(rounded) - std::bit_cast<uint32_t>(kRounder)
                : exact_bin(bins, value),
        value);
  });
  return has_nan;
}

template <Mode kMode>
__device__ void clear_shared(const Task& task, uint32_t* table) {
  const uint32_t words = is_run(kMode) ? task.slots * kWarp : task.table_words();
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
  // Each lane counts into its own bank, so no two increments of a warp ever collide.
  uint32_t* const own = table + gpu::lane();
  if constexpr (kMode == Mode::kByteRun) {
    read_run(Samples<uint8_t>(task.in, result).first + rows.begin, rows.end - rows.begin,
             [=](uint32_t byte) { atomicAdd(&own[byte * kWarp], 1); });
  } else if constexpr (kMode == Mode::kFloatRun) {
    has_nan = count_floats(Samples<float>(task.in, result).first + rows.begin,
                           rows.end - rows.begin, task.settings.binning, own);
  } else if (kMode != Mode::kBins || bins.finite()) {
    has_nan = count_rows<kMode>(task, result, rows, bins, table);
  } else {
    // Bins that contain nothing, so that only NaN is looked for.
    has_nan = count_rows<kMode>(task, result, rows, EqualBins::over(1, 0, task.slots), table);
  }
  return __syncthreads_or(has_nan) != 0;
}

template <Mode kMode>
__device__ uint32_t shared_count(const uint32_t* table, uint32_t slot) {
  if constexpr (!is_run(kMode)) {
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

__device__ __noinline__ void finish_counts(const Task& task, uint32_t result, Tally tally,
                                           const uint32_t* counts) {
  task.settings.from_counts(gpu::WindowTeam(), tally, counts, task.slots, task.output, result,
                            [&](Finding finding) {
                              if (threadIdx.x == 0) task.output.put(result, finding);
                            });
}

template <Mode kMode, bool kNeedsCounts>
__global__ void __launch_bounds__(Tuning::kMostThreads, is_run(kMode) ? 3 : 2)
    block_kernel(const Task* tasks, uint32_t task_count, Terms term) {
  uint32_t* const table = gpu::dynamic_shared<uint32_t>();
  const Task& task = tasks[gpu::last_at_most(task_count, blockIdx.x,
                                             [=](uint32_t i) { return tasks[i].first_block; })];
  const uint32_t result = blockIdx.x - task.first_block;
  if (!task.is_due(result)) return;
  const Rows rows{0, task.in.windows.length};
  const uint32_t slots = task.slots;

  EqualBins bins;
  if constexpr (kMode == Mode::kBins) {
    const Binning& binning = task.settings.binning;
    bins = bins_for(binning,
                    binning.follows_window() ? find_extremes(task, result, rows) : Extremes{});
  }
  clear_shared<kMode>(task, table);
  Tally tally{.has_nan = count<kMode>(task, result, rows, bins, table), .infinite = !bins.finite()};
  if (kNeedsCounts && task.settings.needs_counts()) {
    if constexpr (is_run(kMode)) {
      const uint32_t own = threadIdx.x < slots ? shared_count<kMode>(table, threadIdx.x) : 0;
      gpu::WindowTeam::each(slots, [=](uint32_t slot) { table[slot] = own; });
    }
    return finish_counts(task, result, tally, table);
  }
  for (uint32_t slot = threadIdx.x; slot < slots; slot += blockDim.x) {
    const uint32_t found = shared_count<kMode>(table, slot);
    tally.terms += term(found);
    tally.counted += found;
  }
  tally.terms = block_sum(tally.terms);
  tally.counted = kMode == Mode::kByteRun ? rows.end : block_sum(tally.counted);
  if (threadIdx.x == 0) task.output.put(result, task.settings.from_terms(tally, term));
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
    return bins_for(task.settings.binning, {-value_of(negated_least), value_of(greatest)});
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
  uint32_t* const table = gpu::dynamic_shared<uint32_t>();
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
  if (task.is_due(round.result()))
    task.output.put(round.result(), task.settings.from_terms(tally, term));
}

// Instead, for a formula that needs the counts themselves.
__global__ void __launch_bounds__(Tuning::kPartThreads) counts_kernel(Round round) {
  const Task& task = round.task;
  const Shared& shared = round.shared[blockIdx.y];
  if (!task.is_due(round.result())) return;
  finish_counts(task, round.result(),
                {.has_nan = shared.has_nan != 0, .infinite = !shared.bins(task).finite()},
                round.table());
}

template <typename Body>
void with_mode(Mode mode, Body&& body) {
  switch (mode) {
    case Mode::kByteRun:
      return body(std::integral_constant<Mode, Mode::kByteRun>());
    case Mode::kFloatRun:
      return body(std::integral_constant<Mode, Mode::kFloatRun>());
    case Mode::kDirect:
      return body(std::integral_constant<Mode, Mode::kDirect>());
    case Mode::kBins:
      return body(std::integral_constant<Mode, Mode::kBins>());
    case Mode::kHashed:
      return body(std::integral_constant<Mode, Mode::kHashed>());
  }
}

// With the slots of its table.
std::pair<Mode, uint32_t> choose_mode(const gpu::WindowRows& in, const Binning& binning) {
  const uint32_t length = in.windows.length;
  const bool is_long_run = in.channels == 1 && length >= Tuning::kLeastRun;
  if (binning.bins > 0) {
    const bool is_plain = in.type == SampleType::kF32 && in.scales == nullptr &&
                          binning.bins <= Tuning::kMostRunSlots && !binning.follows_window();
    return {is_long_run && is_plain ? Mode::kFloatRun : Mode::kBins, binning.bins};
  }
  if (width_of(in.type) == 1) return {is_long_run ? Mode::kByteRun : Mode::kDirect, 256};
  if (width_of(in.type) == 2 && length > 8192) return {Mode::kDirect, 65536};
  return {Mode::kHashed, std::bit_ceil(2 * length)};
}

// Brings each measure's tables to the device once.
class Planner {
 public:
  explicit Planner(gpu::Workspace& workspace) : workspace_(workspace) {}

  Task plan(const Measure* measure, const gpu::WindowRows& in, Outlet output,
            const gpu::PreparedWindow* prepared = nullptr) {
    const auto& own = static_cast<const Counts&>(*measure);
    Settings settings = own.settings();
    if (settings.binning.is_uneven()) settings.binning = uploaded(own);
    // What NaN a prepared window has is padding.
    settings.omit_nan |= prepared != nullptr;
    const auto [mode, slots] = choose_mode(in, settings.binning);
    return {in, output, prepared, settings, mode, slots};
  }

 private:
  Binning uploaded(const Counts& measure) {
    const auto [at, is_new] = binnings_.try_emplace(&measure, measure.settings().binning);
    if (Binning& binning = at->second; is_new) {
      const BinTables& tables = measure.tables();
      std::tie(binning.uneven.edges, binning.uneven.guide, binning.intervals) =
          workspace_.upload_all(tables.edges, tables.guide, tables.intervals);
    }
    return at->second;
  }

  gpu::Workspace& workspace_;
  std::map<const Counts*, Binning> binnings_;
};

bool fits_block(const Task& task) {
  const uint32_t most = is_run(task.mode) ? Tuning::kMostBlockRun : Tuning::kMostBlockSamples;
  return task.in.windows.length <= most && task.shared_words() <= Tuning::kSharedWords;
}

uint32_t shared_bytes(uint32_t words) { return round_up(words, 4) * sizeof(uint32_t); }

void launch_blocks(Mode mode, uint32_t threads, std::vector<Task>& tasks, Terms term,
                   gpu::Workspace& workspace) {
  uint32_t blocks = 0;
  uint32_t words = 0;
  for (Task& task : tasks) {
    task.first_block = std::exchange(blocks, blocks + task.in.results());
    words = std::max(words, task.shared_words());
  }
  const bool needs_counts =
      std::ranges::any_of(tasks, [](const Task& task) { return task.settings.needs_counts(); });
  const Task* uploaded = workspace.upload(tasks);
  with_mode(mode, [&]<Mode kMode>(std::integral_constant<Mode, kMode>) {
    workspace.launch(needs_counts ? block_kernel<kMode, true> : block_kernel<kMode, false>,
                     {blocks, threads, shared_bytes(words)}, uploaded, tasks.size(), term);
  });
}

void launch_parts(const Round& round, uint32_t windows, Terms term, gpu::Workspace& workspace) {
  constexpr uint32_t kThreads = Tuning::kPartThreads;
  const Task& task = round.task;
  const dim3 parts(ceil_div(task.in.windows.length, round.part_rows), windows);
  if (task.settings.binning.follows_window())
    workspace.launch(range_kernel, {parts, kThreads}, round);
  with_mode(task.mode, [&]<Mode kMode>(std::integral_constant<Mode, kMode>) {
    if constexpr (kMode != Mode::kHashed) {
      if (const uint32_t words = task.shared_words(); words <= Tuning::kSharedWords)
        return workspace.launch(part_kernel<kMode, true>, {parts, kThreads, shared_bytes(words)},
                                round);
    }
    if constexpr (!is_run(kMode))
      workspace.launch(part_kernel<kMode, false>, {parts, kThreads}, round);
  });
  if (task.settings.needs_counts())
    return workspace.launch(counts_kernel, {dim3(1, windows), kThreads}, round);
  const dim3 shares(ceil_div(task.slots, Tuning::kPartSamples), windows);
  workspace.launch(sum_kernel, {shares, kThreads}, round, term);
}

// A run's part is longer where there is work enough, to clear and sum its tables less often.
uint32_t part_rows_of(const Task& task) {
  if (!is_run(task.mode)) return Tuning::kPartSamples;
  const uint64_t all = uint64_t{task.in.windows.length} * task.in.results();
  return all >= Tuning::kManyRunSamples ? 2 * Tuning::kPartRun : Tuning::kPartRun;
}

// The windows of a round, and the words of device memory that it needs.
std::pair<uint32_t, size_t> round_size(const Task& task) {
  const size_t each = task.table_words() + sizeof(Shared) / sizeof(uint32_t);
  const size_t most = std::min(task.in.results(), Tuning::kMostRoundWindows);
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
    Round round{task, 0, part_rows_of(task), shared, reinterpret_cast<uint32_t*>(shared + windows)};
    for (; round.first_result < task.in.results(); round.first_result += windows) {
      workspace.clear(memory, words * sizeof(uint32_t));
      launch_parts(round, std::min(windows, task.in.results() - round.first_result), term,
                   workspace);
    }
  }
}

void launch_tasks(std::span<const Task> tasks, gpu::Workspace& workspace) {
  const Terms term = gpu::terms_on(workspace);
  std::map<std::pair<Mode, uint32_t>, std::vector<Task>> by_launch;
  std::vector<Task> long_tasks;
  for (const Task& task : tasks) {
    const uint32_t threads = gpu::WindowTeam::threads_for(task.in.windows.length);
    (fits_block(task) ? by_launch[{task.mode, threads}] : long_tasks).push_back(task);
  }
  for (auto& [key, alike] : by_launch) launch_blocks(key.first, key.second, alike, term, workspace);
  launch_long(long_tasks, term, workspace);
}

}  // namespace

void launch(std::span<const gpu::WindowTask> tasks, gpu::Workspace& workspace) {
  Planner planner(workspace);
  std::vector<Task> plain;
  std::vector<gpu::WindowTask> altered;
  for (const gpu::WindowTask& task : tasks) {
    if (task.measure->preparation().alters()) {
      altered.push_back(task);
    } else {
      plain.push_back(planner.plan(task.measure, task.rows, task.output));
    }
  }
  launch_tasks(plain, workspace);
  gpu::for_each_round(altered, workspace, [&](const gpu::Round& round) {
    Planner own(workspace);
    plain.clear();
    for (const auto& [task, first_result, first_window, count] : round.parts) {
      const size_t first = size_t{first_result} * task->measure->width();
      const auto* const values = round.values + size_t{first_window} * round.length;
      plain.push_back(own.plan(task->measure,
                               {.data = reinterpret_cast<const uint8_t*>(values),
                                .type = SampleType::kF64,
                                .windows = {round.length, round.length, count}},
                               {task->output.values + first, task->output.reasons + first},
                               round.windows + first_window));
    }
    launch_tasks(plain, workspace);
  });
}

}  // namespace hartley::counts
