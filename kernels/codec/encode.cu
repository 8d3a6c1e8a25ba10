// Encoding takes three kernels: predict and count, scale the counts to tables, and code the tiles.
#include <cub/block/block_scan.cuh>

#include "kernels/codec/frame_gpu.h"
#include "kernels/codec/tile.cuh"

namespace hartley::gpu {

// Where a tile lies in the packed output. No bytes means that it did not fit.
struct EncodedTile {
  uint32_t offset;
  uint32_t bytes;
};

namespace {

using rans::kStripes;
using rans::kTokens;

// Steps whose residuals a warp loads ahead, since each coding step waits on the one before.
constexpr uint32_t kStepsAhead = 8;

struct Group {
  GroupShape shape;
  Predictor predictor;
  uint32_t mantissa;
  const uint8_t* rows;
};

struct Tile : TileSpan {
  uint16_t* words_end;  // The coder writes backwards from here.
};

struct Output {
  uint32_t* used;
  uint32_t capacity;
  uint8_t* packed;
  EncodedTile* tiles;
};

template <typename Word>
__device__ void predict_steps(const Group& group, const Tile& tile, Word* staged,
                              uint32_t* counts) {
  using Tuning = TransposeTuning;
  const auto* samples = reinterpret_cast<const Word*>(group.rows);
  const uint32_t first_step = blockIdx.y * Tuning::kSteps;
#pragma unroll 4
  for (uint32_t i = threadIdx.x; i < kStripes * Tuning::kSteps; i += Tuning::kThreads) {
    const uint32_t stripe = i / Tuning::kSteps;
    const uint32_t step = first_step + i % Tuning::kSteps;
    Word residual = 0;
    if (tile.has(stripe, step)) {
      const uint32_t in_tile = stripe * tile.steps() + step;
      const uint32_t index = tile.first + in_tile;
      const Word previous = in_tile > 0 ? samples[group.shape.sample_of(index - 1)] : 0;
      residual = group.predictor.residual(samples[group.shape.sample_of(index)], previous);
      const uint32_t raw_bits = rans::raw_bits_of_residual(residual, group.mantissa);
      atomicAdd(&counts[rans::token_of(residual, raw_bits, group.mantissa)], 1);
    }
    staged[stripe * Tuning::kPitch + i % Tuning::kSteps] = residual;
  }
  __syncthreads();
  auto* out = reinterpret_cast<Word*>(tile.residuals) + first_step * kStripes;
  const uint32_t steps = min(Tuning::kSteps, tile.steps() - first_step);
  for (uint32_t i = threadIdx.x; i < steps * kStripes; i += Tuning::kThreads) {
    out[i] = staged[i % kStripes * Tuning::kPitch + i / kStripes];
  }
}

__global__ void __launch_bounds__(TransposeTuning::kThreads)
    predict_kernel(const Group* groups, const Tile* tiles, uint32_t* group_counts) {
  static_assert(TransposeTuning::kThreads == kTokens);
  __shared__ uint64_t staged[kStripes * TransposeTuning::kPitch];
  __shared__ uint32_t counts[kTokens];
  const Tile tile = tiles[blockIdx.x];
  if (blockIdx.y * TransposeTuning::kSteps >= tile.steps()) return;
  const Group group = groups[tile.group];
  counts[threadIdx.x] = 0;
  __syncthreads();
  with_width(group.shape.width(), [&]<typename Word>(Word) {
    predict_steps(group, tile, reinterpret_cast<Word*>(staged), counts);
  });
  if (const uint32_t count = counts[threadIdx.x]; count > 0) {
    atomicAdd(&group_counts[tile.group * kTokens + threadIdx.x], count);
  }
}

// Replaces each group's counts with its codes: the frequency, and the start in the high half.
__global__ void __launch_bounds__(kTokens) scale_kernel(uint32_t* counts, rans::Table* tables) {
  using Scan = cub::BlockScan<uint64_t, kTokens>;
  __shared__ Scan::TempStorage storage;
  uint32_t& count = counts[blockIdx.x * kTokens + threadIdx.x];
  // One scan sums the counts in the low half and the tokens in use in the high half.
  const uint64_t own = count | uint64_t{count > 0} << 32;
  uint64_t before = 0;
  uint64_t total = 0;
  Scan(storage).ExclusiveSum(own, before, total);
  const auto start_after = [&](uint64_t sum) {
    return rans::scaled_start(static_cast<uint32_t>(sum), sum >> 32, static_cast<uint32_t>(total),
                              total >> 32);
  };
  const uint32_t start = start_after(before);
  const uint32_t end = start_after(before + own);
  count = (end - start) | start << 16;
  tables[blockIdx.x].start[threadIdx.x + 1] = end;
  if (threadIdx.x == 0) tables[blockIdx.x].start[0] = 0;
}

// A warp's 32 states and the words that they have spilled.
struct WarpEncoder {
  uint32_t state;
  uint16_t* next;

  __device__ void spill_if(bool full) {
    const uint32_t lanes = __ballot_sync(kWholeWarp, full);
    next -= __popc(lanes);
    if (full) {
      next[rank_in(lanes)] = static_cast<uint16_t>(state);
      state >>= 16;
    }
  }

  __device__ void push_bits(uint32_t value, uint32_t bits) {
    spill_if(state >> (rans::kStateBits - bits) != 0);
    state = state << bits | (value & ((1U << bits) - 1));
  }

  __device__ void push_token(uint32_t code) {
    const uint32_t frequency = code & 0xFFFF;
    spill_if(state >> (rans::kStateBits - rans::kScaleBits) >= frequency);
    state += (code >> 16) + state / frequency * (rans::kScale - frequency);
  }
};

template <typename Word>
__device__ void code_steps(const Tile& tile, uint32_t mantissa, const uint32_t* codes,
                           WarpEncoder& encoder) {
  const Word* residuals = reinterpret_cast<const Word*>(tile.residuals) + lane();
  for (uint32_t end = round_up(tile.steps(), kStepsAhead); end > 0; end -= kStepsAhead) {
    Word ahead[kStepsAhead];
#pragma unroll
    for (uint32_t i = 0; i < kStepsAhead; ++i) {
      const uint32_t step = end - 1 - i;
      ahead[i] = step < tile.steps() ? residuals[step * kStripes] : 0;
    }
#pragma unroll
    for (uint32_t i = 0; i < kStepsAhead; ++i) {
      const uint32_t raw_bits = rans::raw_bits_of_residual(ahead[i], mantissa);
#pragma unroll
      for (int piece = rans::most_pieces(sizeof(Word)) - 1; piece >= 0; --piece) {
        const uint32_t bits = piece_bits(raw_bits, piece);
        if (piece > 0 && !__any_sync(kWholeWarp, bits > 0)) continue;
        encoder.push_bits(static_cast<uint32_t>(ahead[i] >> (piece * rans::kPieceBits)), bits);
      }
      // A stripe that has no value here takes a certain token, which leaves its state alone.
      const uint32_t code = codes[rans::token_of(ahead[i], raw_bits, mantissa)];
      encoder.push_token(tile.has(lane(), end - 1 - i) ? code : rans::kScale);
    }
  }
}

// Copies the finished tile over the bus, in aligned pieces of 16 bytes, to wherever there is room.
__device__ void pack_tile(const uint16_t* begin, const uint16_t* end, const Output& output) {
  const auto skip = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(begin) % sizeof(uint4));
  const auto bytes = static_cast<uint32_t>(end - begin) * 2;
  uint32_t offset = 0;
  if (lane() == 0) offset = atomicAdd(output.used, round_up(skip + bytes, 128));
  offset = __shfl_sync(kWholeWarp, offset, 0);
  const bool fits = offset + skip + bytes <= output.capacity;
  if (lane() == 0) output.tiles[blockIdx.x] = {offset + skip, fits ? bytes : 0};
  if (!fits) return;
  const auto* from = reinterpret_cast<const uint4*>(begin - skip / 2);
  auto* to = reinterpret_cast<uint4*>(output.packed + offset);
#pragma unroll 4
  for (uint32_t i = lane(); i < (skip + bytes) / sizeof(uint4); i += kWarp) to[i] = from[i];
}

__global__ void __launch_bounds__(kWarp) code_kernel(const Group* groups, const Tile* tiles,
                                                     const uint32_t* group_codes, Output output) {
  __shared__ uint32_t codes[kTokens];
  const Tile tile = tiles[blockIdx.x];
  const Group& group = groups[tile.group];
  for (uint32_t t = lane(); t < kTokens; t += kWarp) {
    codes[t] = group_codes[tile.group * kTokens + t];
  }
  __syncwarp();
  WarpEncoder encoder{rans::kLeastState, tile.words_end};
  with_width(group.shape.width(),
             [&]<typename Word>(Word) { code_steps<Word>(tile, group.mantissa, codes, encoder); });
  uint16_t* begin = encoder.next - rans::kStateBytes / 2;
  begin[2 * lane()] = static_cast<uint16_t>(encoder.state);
  begin[2 * lane() + 1] = static_cast<uint16_t>(encoder.state >> 16);
  // The 16 bytes that hold the tile's first are copied whole, so they must all be defined.
  if (lane() < 8) begin[-1 - static_cast<int>(lane())] = 0;
  __syncwarp();
  pack_tile(begin, tile.words_end, output);
}

}  // namespace

FrameEncoder::FrameEncoder(std::span<const DeviceFrame> frames, Workspace& workspace) {
  std::vector<Group> groups;
  std::vector<Tile> tiles;
  size_t capacity = 0;
  for (const DeviceFrame& frame : frames) {
    if (!frame.input->chain.rans) continue;
    for (const GroupShape& shape : plan_groups(frame.input->header)) {
      for (uint32_t first = 0; first < shape.values(); first += rans::kTile) {
        Tile tile{{static_cast<uint32_t>(groups.size()), first,
                   std::min(rans::kTile, shape.values() - first)}};
        tile.residuals = workspace.device<uint8_t>(tile.residual_bytes(shape.width()));
        const size_t words =
            round_up(rans::most_words(tile.values, shape.width()) + rans::kStateBytes, 8);
        tile.words_end = workspace.device<uint16_t>(words) + words;
        tiles.push_back(tile);
        // A table fitted to its own group expands it by well under an eighth.
        capacity += size_t{tile.values} * shape.width() * 9 / 8 + 3 * rans::kStateBytes;
      }
      groups.push_back({shape, Predictor::of(shape.type, frame.input->chain.delta),
                        rans::choose_mantissa(shape.width(), shape.values()),
                        shape.times ? frame.times : frame.samples});
    }
  }
  if (groups.empty()) return;

  const Group* device_groups = workspace.upload(groups);
  const Tile* device_tiles = workspace.upload(tiles);
  auto* counts = workspace.zeroed<uint32_t>(groups.size() * kTokens + 1);
  auto* tables = workspace.pinned<rans::Table>(groups.size());
  const Output output{counts + groups.size() * kTokens, static_cast<uint32_t>(capacity),
                      workspace.pinned<uint8_t>(capacity),
                      workspace.pinned<EncodedTile>(tiles.size())};
  const cudaStream_t stream = workspace.stream();
  const dim3 slabs(tiles.size(), rans::kTile / kStripes / TransposeTuning::kSteps);
  predict_kernel<<<slabs, TransposeTuning::kThreads, 0, stream>>>(device_groups, device_tiles,
                                                                  counts);
  scale_kernel<<<groups.size(), kTokens, 0, stream>>>(counts, tables);
  code_kernel<<<tiles.size(), kWarp, 0, stream>>>(device_groups, device_tiles, counts, output);
  check(cudaGetLastError(), "start the encoder");
  tables_ = tables;
  tiles_ = output.tiles;
  packed_ = output.packed;
}

Bytes FrameEncoder::take(const FrameInput& input) {
  return write_frame(input, [&](const GroupShape& shape) {
    CodedGroup coded{.chain = input.chain,
                     .mantissa = rans::choose_mantissa(shape.width(), shape.values()),
                     .table = *tables_++};
    for (uint32_t first = 0; first < shape.values(); first += rans::kTile, ++tiles_) {
      if (tiles_->bytes == 0) throw Fault("an encoded tile outgrew its buffer");
      coded.tiles.emplace_back(packed_ + tiles_->offset, tiles_->bytes);
    }
    return coded;
  });
}

}  // namespace hartley::gpu
