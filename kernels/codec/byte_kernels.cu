// `mtf` and `rle` over bytes. A warp takes a chunk of a text through `mtf`, and a pass over the
// chunks gives each the list that it starts with.
#include "kernels/codec/byte_kernels.h"

#include <algorithm>
#include <bit>
#include <cub/device/device_scan.cuh>

#include "kernels/gpu/copy.cuh"

namespace hartley::gpu {
namespace {

constexpr uint32_t kMostChunkBytes = 2048;
constexpr uint32_t kLeastChunkBytes = 128;
constexpr uint32_t kChunksPerProcessor = 32;
constexpr uint32_t kAlphabet = 256;
constexpr uint32_t kChunksPerBlock = 4;
constexpr uint32_t kOwnSymbols = kAlphabet / kWarp;
constexpr uint32_t kMostCopiedBytes = 65536;  // By one block.

__global__ void copy_kernel(const ByteCopy* copies) {
  const ByteCopy copy = copies[blockIdx.x];
  copy_bytes(copy.from, copy.to, copy.bytes, threadIdx.x, blockDim.x);
}

struct Chunks {
  ByteRuns texts;
  uint32_t bytes = kMostChunkBytes;

  HARTLEY_HD uint32_t in_text() const { return ceil_div(texts.pitch, bytes); }
  HARTLEY_HD uint32_t count() const { return texts.count * in_text(); }
  Grid grid() const { return Grid::over(count() * kWarp, kChunksPerBlock * kWarp); }
};

// The calling warp's.
struct Chunk {
  uint32_t index = grid_thread() / kWarp;
  bool exists;
  uint32_t first = 0;  // In its text.
  uint32_t length = 0;
  uint8_t* bytes = nullptr;

  __device__ explicit Chunk(const Chunks& all) : exists(index < all.count()) {
    if (!exists) return;
    const ByteRuns& texts = all.texts;
    const uint32_t text = index / all.in_text();
    first = index % all.in_text() * all.bytes;
    length = min(all.bytes, texts.lengths[text] - min(texts.lengths[text], first));
    bytes = texts.bytes + text * texts.pitch + first;
  }
};

// A byte's rank is how many others were seen more lately. Times count from kAlphabet, and the
// bytes' first order lies below that.
__global__ void last_seen_kernel(Chunks chunks, uint32_t* times) {
  __shared__ uint32_t all[kChunksPerBlock][kAlphabet];
  const Chunk chunk(chunks);
  if (!chunk.exists) return;
  uint32_t* const seen = all[threadIdx.x / kWarp];
  for (uint32_t byte = lane(); byte < kAlphabet; byte += kWarp) seen[byte] = 0;
  __syncwarp();
  for (uint32_t i = lane(); i < chunk.length; i += kWarp) {
    if (i + 1 == chunk.length || chunk.bytes[i + 1] != chunk.bytes[i])
      atomicMax(&seen[chunk.bytes[i]], kAlphabet + chunk.first + i);
  }
  __syncwarp();
  for (uint32_t byte = lane(); byte < kAlphabet; byte += kWarp)
    times[size_t{chunk.index} * kAlphabet + byte] = seen[byte];
}

// A block takes 32 of a text's byte values, and each of its warps a share of the chunks.
__global__ void carry_times_kernel(uint32_t chunks, uint32_t* times) {
  __shared__ uint32_t of_share[kWarp][kWarp];
  const uint32_t byte = blockIdx.y * kWarp + lane();
  const uint32_t share = threadIdx.x / kWarp;
  const uint32_t each = ceil_div(chunks, blockDim.x / kWarp);
  const uint32_t end = min((share + 1) * each, chunks);
  times += size_t{blockIdx.x} * chunks * kAlphabet + byte;
  uint32_t latest = 0;
#pragma unroll 8
  for (uint32_t chunk = share * each; chunk < end; ++chunk)
    latest = max(latest, times[chunk * kAlphabet]);
  of_share[share][lane()] = latest;
  __syncthreads();
  latest = kAlphabet - 1 - byte;
  for (uint32_t earlier = 0; earlier < share; ++earlier)
    latest = max(latest, of_share[earlier][lane()]);
#pragma unroll 8
  for (uint32_t chunk = share * each; chunk < end; ++chunk) {
    const uint32_t in_chunk = times[chunk * kAlphabet];
    times[chunk * kAlphabet] = latest;
    latest = max(latest, in_chunk);
  }
}

__global__ void rank_bytes_kernel(Chunks chunks, const uint32_t* times) {
  const Chunk chunk(chunks);
  if (chunk.length == 0) return;
  uint32_t seen[kOwnSymbols];
#pragma unroll
  for (uint32_t k = 0; k < kOwnSymbols; ++k)
    seen[k] = times[size_t{chunk.index} * kAlphabet + k * kWarp + lane()];
  for (uint32_t first = 0; first < chunk.length; first += kWarp) {
    const bool exists = first + lane() < chunk.length;
    const uint32_t own = exists ? chunk.bytes[first + lane()] : 0;
    const uint32_t before = __shfl_up_sync(kWholeWarp, own, 1);
    uint32_t own_rank = 0;
    // One that repeats the byte before has rank 0, and changes no order.
    for (uint32_t left = __ballot_sync(kWholeWarp, exists && (lane() == 0 || own != before));
         left != 0; left &= left - 1) {
      const uint32_t from = __ffs(left) - 1;
      const uint32_t byte = __shfl_sync(kWholeWarp, own, from);
      uint32_t time = 0;
#pragma unroll
      for (uint32_t k = 0; k < kOwnSymbols; ++k) time = byte / kWarp == k ? seen[k] : time;
      time = __shfl_sync(kWholeWarp, time, byte % kWarp);
      uint32_t later = 0;
#pragma unroll
      for (uint32_t k = 0; k < kOwnSymbols; ++k) {
        later += seen[k] > time ? 1 : 0;
        if (byte == k * kWarp + lane()) seen[k] = kAlphabet + chunk.first + first + from;
      }
      const uint32_t rank = warp_sum(later);
      if (lane() == from) own_rank = rank;
    }
    if (exists) chunk.bytes[first + lane()] = static_cast<uint8_t>(own_rank);
  }
}

// Turns ranks into places in the list that the chunk starts with, and leaves how it reorders that.
// A lane has eight of the list.
__global__ void follow_ranks_kernel(Chunks chunks, uint64_t* lists) {
  const Chunk chunk(chunks);
  if (!chunk.exists) return;
  uint64_t list = 0x0706050403020100 + 0x0808080808080808 * uint64_t{lane()};
  uint32_t front = 0;
  for (uint32_t first = 0; first < chunk.length; first += kWarp) {
    const bool exists = first + lane() < chunk.length;
    const uint32_t own = exists ? chunk.bytes[first + lane()] : 0;
    uint32_t place = front;
    for (uint32_t left = __ballot_sync(kWholeWarp, own != 0); left != 0; left &= left - 1) {
      const uint32_t from = __ffs(left) - 1;
      const uint32_t rank = __shfl_sync(kWholeWarp, own, from);
      front = __shfl_sync(kWholeWarp, static_cast<uint32_t>(list >> rank % 8 * 8) % 256, rank / 8);
      const uint32_t handed = __shfl_up_sync(kWholeWarp, static_cast<uint32_t>(list >> 56), 1);
      const uint64_t behind = lane() < rank / 8   ? 0
                              : lane() > rank / 8 ? ~uint64_t{0}
                                                  : ~uint64_t{0xFF} << rank % 8 * 8;
      list = (list & behind) | ((list << 8 | (lane() == 0 ? front : handed)) & ~behind);
      if (lane() >= from) place = front;
    }
    if (exists) chunk.bytes[first + lane()] = static_cast<uint8_t>(place);
  }
  lists[size_t{chunk.index} * kWarp + lane()] = list;
}

__global__ void carry_lists_kernel(uint32_t chunks, uint8_t* lists) {
  __shared__ uint8_t list[2][kAlphabet];
  uint8_t* own = lists + size_t{blockIdx.x} * chunks * kAlphabet + threadIdx.x;
  auto byte = static_cast<uint8_t>(threadIdx.x);
  for (uint32_t chunk = 0; chunk < chunks; ++chunk, own += kAlphabet) {
    const uint8_t place = *own;
    *own = list[chunk % 2][threadIdx.x] = byte;
    __syncthreads();
    byte = list[chunk % 2][place];
  }
}

__global__ void look_up_kernel(Chunks chunks, const uint8_t* lists) {
  const Chunk chunk(chunks);
  for (uint32_t i = lane(); i < chunk.length; i += kWarp)
    chunk.bytes[i] = lists[size_t{chunk.index} * kAlphabet + chunk.bytes[i]];
}

// The calling thread's byte.
struct Place {
  uint32_t index = grid_thread();
  uint32_t run = 0;
  uint32_t at = 0;  // In its run.
  uint32_t length = 0;

  __device__ explicit Place(const ByteRuns& runs) {
    if (index >= runs.size()) return;
    run = index / runs.pitch;
    at = index % runs.pitch;
    length = runs.lengths[run];
  }
  __device__ bool exists() const { return at < length; }
};

template <bool kBack>
__global__ void sign_kernel(ByteRuns runs) {
  if (const Place own(runs); own.exists()) {
    uint8_t& byte = runs.bytes[own.index];
    byte = kBack ? symbol_of(byte) : residual_of(byte);
  }
}

struct Latest {
  __device__ uint32_t operator()(uint32_t a, uint32_t b) const { return max(a, b); }
};

// Where the run of zeros that a place is in starts, once the greatest so far is taken.
__global__ void run_start_kernel(ByteRuns texts, uint32_t* starts) {
  const Place own(texts);
  if (own.index >= texts.size()) return;
  starts[own.index] =
      own.exists() && texts.bytes[own.index] != 0 ? own.index + 1 : own.index - own.at;
}

// A run's digits belong to its last zero. They are those of its length plus 1, but for the highest.
__device__ uint32_t run_ending_at(const ByteRuns& texts, Place own, const uint32_t* starts) {
  const bool goes_on = own.at + 1 < own.length && texts.bytes[own.index + 1] == 0;
  return goes_on ? 0 : own.index + 1 - starts[own.index];
}

__global__ void count_symbols_kernel(ByteRuns texts, const uint32_t* starts, uint32_t* counts) {
  const Place own(texts);
  if (own.index >= texts.size()) return;
  const uint32_t byte = own.exists() ? texts.bytes[own.index] : 0;
  counts[own.index] = !own.exists()     ? 0
                      : byte == 0       ? 31 - __clz(run_ending_at(texts, own, starts) + 1)
                      : byte > kEscaped ? 2
                                        : 1;
}

__global__ void write_symbols_kernel(ByteRuns texts, const uint32_t* starts,
                                     const uint32_t* offsets, uint8_t* symbols, uint32_t* counts) {
  const Place own(texts);
  if (!own.exists()) return;
  uint8_t* const first = symbols + size_t{2} * own.run * texts.pitch;
  uint8_t* next = first + (offsets[own.index] - offsets[own.index - own.at]);
  if (const uint32_t byte = texts.bytes[own.index]; byte != 0) {
    if (byte > kEscaped) *next++ = kEscape;
    *next++ = byte + 1 - (byte > kEscaped ? kEscaped : 0);
  } else {
    for (uint32_t digits = run_ending_at(texts, own, starts) + 1; digits > 1; digits /= 2)
      *next++ = digits % 2;
  }
  if (own.at + 1 == own.length) counts[own.run] = next - first;
}

__device__ uint64_t bytes_of_symbol(const ByteRuns& symbols, Place own) {
  const uint8_t* const symbol = symbols.bytes + own.index;
  if (*symbol >= 2) return *symbol == kEscape ? 0 : 1;
  uint32_t digits = 0;
  while (digits < min(own.at, kMostRunDigits) && *(symbol - 1 - digits) < 2) ++digits;
  return (*symbol + uint64_t{1}) << digits;
}

__global__ void count_bytes_kernel(ByteRuns symbols, uint64_t* counts) {
  if (const Place own(symbols); own.index < symbols.size())
    counts[own.index] = own.exists() ? bytes_of_symbol(symbols, own) : 0;
}

__global__ void write_bytes_kernel(ByteRuns symbols, const uint64_t* offsets, ByteRuns texts,
                                   bool* are_wrong) {
  const Place own(symbols);
  if (!own.exists()) return;
  const uint8_t* const symbol = symbols.bytes + own.index;
  const uint64_t at = offsets[own.index] - offsets[own.index - own.at];
  const uint32_t length = texts.lengths[own.run];
  if (*symbol >= 2 && *symbol != kEscape && at < length)
    texts.bytes[own.run * texts.pitch + at] =
        *symbol - 1 + (own.at > 0 && symbol[-1] == kEscape ? kEscaped : 0);
  if (own.at + 1 == own.length && at + bytes_of_symbol(symbols, own) != length)
    are_wrong[own.run] = true;
}

template <typename T>
void sum_before(T* counts, uint32_t size, Workspace& workspace) {
  workspace.run_cub([&](void* memory, size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(memory, bytes, counts, counts, size, workspace.stream());
  });
}

}  // namespace

void copy_all(const std::vector<ByteCopy>& copies, Workspace& workspace) {
  std::vector<ByteCopy> parts;
  for (const auto& [from, to, bytes] : copies) {
    for (uint32_t at = 0; at < bytes; at += kMostCopiedBytes)
      parts.push_back({from + at, to + at, std::min(kMostCopiedBytes, bytes - at)});
  }
  if (parts.empty()) return;
  workspace.launch(copy_kernel, {static_cast<uint32_t>(parts.size()), 256},
                   workspace.upload(parts));
}

void move_to_front(ByteRuns texts, Workspace& workspace) {
  const Workspace::Loan loan(workspace);
  // A warp takes its bytes one by one, so a few texts are cut finer.
  const Chunks chunks{
      texts,
      std::clamp(std::bit_ceil(texts.size() / (workspace.processors() * kChunksPerProcessor)),
                 kLeastChunkBytes, kMostChunkBytes)};
  auto* const times = workspace.device<uint32_t>(size_t{chunks.count()} * kAlphabet);
  workspace.launch(last_seen_kernel, chunks.grid(), chunks, times);
  const uint32_t shares = std::min(ceil_div(chunks.in_text(), 8U), kWarp);
  workspace.launch(carry_times_kernel, {{texts.count, kOwnSymbols}, shares * kWarp},
                   chunks.in_text(), times);
  workspace.launch(rank_bytes_kernel, chunks.grid(), chunks, times);
}

void move_from_front(ByteRuns texts, Workspace& workspace) {
  const Workspace::Loan loan(workspace);
  const Chunks chunks{texts};
  auto* const lists = workspace.device<uint64_t>(size_t{chunks.count()} * kWarp);
  auto* const bytes = reinterpret_cast<uint8_t*>(lists);
  workspace.launch(follow_ranks_kernel, chunks.grid(), chunks, lists);
  workspace.launch(carry_lists_kernel, {texts.count, kAlphabet}, chunks.in_text(), bytes);
  workspace.launch(look_up_kernel, chunks.grid(), chunks, bytes);
}

void to_residuals(ByteRuns runs, Workspace& workspace) {
  workspace.launch(sign_kernel<false>, Grid::over(runs.size()), runs);
}

void to_symbols(ByteRuns runs, Workspace& workspace) {
  workspace.launch(sign_kernel<true>, Grid::over(runs.size()), runs);
}

void shorten_runs(ByteRuns texts, uint8_t* symbols, uint32_t* counts, Workspace& workspace) {
  const Workspace::Loan loan(workspace);
  const uint32_t size = texts.size();
  auto* const starts = workspace.device<uint32_t>(size);
  auto* const offsets = workspace.device<uint32_t>(size);
  workspace.launch(run_start_kernel, Grid::over(size), texts, starts);
  workspace.run_cub([&](void* memory, size_t& bytes) {
    return cub::DeviceScan::InclusiveScan(memory, bytes, starts, starts, Latest(), size,
                                          workspace.stream());
  });
  workspace.launch(count_symbols_kernel, Grid::over(size), texts, starts, offsets);
  sum_before(offsets, size, workspace);
  workspace.launch(write_symbols_kernel, Grid::over(size), texts, starts, offsets, symbols, counts);
}

void lengthen_runs(ByteRuns symbols, ByteRuns texts, bool* are_wrong, Workspace& workspace) {
  const Workspace::Loan loan(workspace);
  const uint32_t size = symbols.size();
  auto* const offsets = workspace.device<uint64_t>(size);
  workspace.clear(texts.bytes, texts.size());
  workspace.launch(count_bytes_kernel, Grid::over(size), symbols, offsets);
  sum_before(offsets, size, workspace);
  workspace.launch(write_bytes_kernel, Grid::over(size), symbols, offsets, texts, are_wrong);
}

}  // namespace hartley::gpu
