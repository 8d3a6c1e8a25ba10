// Decoding takes two kernels: a warp decodes each tile, and blocks put its values in their rows.
#include "kernels/codec/frame_gpu.h"
#include "kernels/codec/tile.cuh"

namespace hartley::gpu {
namespace {

using rans::kStripes;

struct Group {
  GroupShape shape;
  Predictor predictor;
  uint32_t mantissa;
  uint32_t frame;
  uint8_t* rows;
  rans::Table table;
};

struct Tile : TileSpan {
  const uint16_t* stored;  // The states, then the words.
  uint32_t words;
  uint64_t* stripe_bases;  // Under delta, the sum of all the stripes before each.
};

// A warp's 32 states and the words that they share. Reads stay inside the tile whatever it holds.
struct WarpDecoder {
  uint32_t state;
  const uint16_t* words;
  uint32_t count;
  uint32_t next = 0;

  __device__ void refill() {
    const bool low = state < rans::kLeastState;
    const uint32_t lanes = __ballot_sync(kWholeWarp, low);
    const uint32_t at = next + rank_in(lanes);
    if (low) state = state << 16 | (at < count ? words[at] : 0);
    next += __popc(lanes);
  }

  __device__ uint32_t pop_token(const uint32_t* slots, bool active) {
    const uint32_t entry = slots[state & (rans::kScale - 1)];
    const uint32_t frequency = (entry >> 8 & (rans::kScale - 1)) + 1;
    if (active) state = frequency * (state >> rans::kScaleBits) + (entry >> (8 + rans::kScaleBits));
    refill();
    return active ? entry & 0xFF : 0;
  }

  __device__ uint32_t pop_bits(uint32_t bits) {
    const uint32_t value = state & ((1U << bits) - 1);
    state >>= bits;
    refill();
    return value;
  }
};

// Writes each stripe's running sums under delta, and else its values.
template <typename Word>
__device__ void decode_steps(const Group& group, const Tile& tile, const uint32_t* slots,
                             WarpDecoder& decoder) {
  const Predictor predictor = group.predictor;
  const uint32_t mantissa = group.mantissa;
  Word* out = reinterpret_cast<Word*>(tile.residuals) + lane();
  Word sum = 0;
  for (uint32_t step = 0; step < tile.steps(); ++step) {
    const uint32_t token = decoder.pop_token(slots, tile.has(lane(), step));
    const uint32_t raw_bits = rans::raw_bits_of_token(token, mantissa);
    auto residual =
        static_cast<Word>(static_cast<Word>(token - (raw_bits << mantissa)) << raw_bits);
#pragma unroll
    for (uint32_t piece = 0; piece < rans::most_pieces(sizeof(Word)); ++piece) {
      const uint32_t bits = piece_bits(raw_bits, piece);
      if (!__any_sync(kWholeWarp, bits > 0)) break;
      residual |= static_cast<Word>(decoder.pop_bits(bits)) << (piece * rans::kPieceBits);
    }
    sum = (predictor.delta ? sum : 0) + predictor.unfold(residual);
    out[step * kStripes] = sum;
  }
  tile.stripe_bases[lane()] = warp_exclusive_sum<uint64_t>(predictor.delta ? sum : 0);
}

__global__ void __launch_bounds__(kWarp)
    decode_kernel(const Group* groups, const Tile* tiles, uint32_t* failed_frames) {
  __shared__ uint32_t slots[rans::kScale];
  const Tile tile = tiles[blockIdx.x];
  const Group& group = groups[tile.group];
  for (uint32_t token = 0; token < rans::kTokens; ++token) {
    const uint32_t frequency = group.table.frequency(token);
    for (uint32_t rank = lane(); rank < frequency; rank += kWarp) {
      slots[group.table.start[token] + rank] = rans::slot_entry(token, frequency, rank);
    }
  }
  __syncwarp();
  WarpDecoder decoder{reinterpret_cast<const uint32_t*>(tile.stored)[lane()],
                      tile.stored + rans::kStateBytes / 2, tile.words};
  const bool sound = decoder.state >= rans::kLeastState && decoder.state >> rans::kStateBits == 0;
  with_width(group.shape.width(),
             [&]<typename Word>(Word) { decode_steps<Word>(group, tile, slots, decoder); });
  if (!sound || decoder.state != rans::kLeastState || decoder.next != tile.words) {
    failed_frames[group.frame] = 1;
  }
}

template <typename Word>
__device__ void restore_steps(const Group& group, const Tile& tile, Word* staged) {
  using Tuning = TransposeTuning;
  const GroupShape shape = group.shape;
  const Predictor predictor = group.predictor;
  const uint32_t first_step = blockIdx.y * Tuning::kSteps;
  const auto* in = reinterpret_cast<const Word*>(tile.residuals) + first_step * kStripes;
  const auto base = static_cast<Word>(tile.stripe_bases[lane()]);
  const uint32_t steps = min(Tuning::kSteps, tile.steps() - first_step);
  for (uint32_t i = threadIdx.x; i < steps * kStripes; i += Tuning::kThreads) {
    staged[lane() * Tuning::kPitch + i / kStripes] = predictor.ordered<Word>(base + in[i]);
  }
  __syncthreads();
  auto* samples = reinterpret_cast<Word*>(group.rows);
  for (uint32_t i = threadIdx.x; i < kStripes * Tuning::kSteps; i += Tuning::kThreads) {
    const uint32_t stripe = i / Tuning::kSteps;
    const uint32_t step = first_step + i % Tuning::kSteps;
    if (!tile.has(stripe, step)) continue;
    samples[shape.sample_of(tile.first + stripe * tile.steps() + step)] =
        staged[stripe * Tuning::kPitch + i % Tuning::kSteps];
  }
}

__global__ void __launch_bounds__(TransposeTuning::kThreads)
    restore_kernel(const Group* groups, const Tile* tiles) {
  __shared__ uint64_t staged[kStripes * TransposeTuning::kPitch];
  const Tile tile = tiles[blockIdx.x];
  if (blockIdx.y * TransposeTuning::kSteps >= tile.steps()) return;
  const Group& group = groups[tile.group];
  with_width(group.shape.width(), [&]<typename Word>(Word) {
    restore_steps(group, tile, reinterpret_cast<Word*>(staged));
  });
}

// A frame that has been checked on the host, and its rows on the device: samples, then times.
struct OpenFrame {
  FrameView view;
  std::vector<CodedGroup> groups;
  uint8_t* rows = nullptr;
  const uint8_t* host_rows = nullptr;

  size_t times_at() const { return round_up(view.header.sample_bytes(), sizeof(int64_t)); }
  size_t row_bytes() const { return times_at() + view.header.time_bytes(); }
};

Result<OpenFrame> open_frame(ByteView bytes) {
  Result<FrameView> view = parse_frame(bytes);
  if (!view.ok()) return view.status();
  OpenFrame frame{*std::move(view)};
  for (const StoredGroup& group : frame.view.groups) {
    Result<CodedGroup> coded = group.open();
    if (!coded.ok()) return coded.status();
    frame.groups.push_back(*std::move(coded));
  }
  return frame;
}

struct Plan {
  std::vector<Group> groups;
  std::vector<Tile> tiles;
  uint32_t most_steps = 0;

  // Uploads the frame's tiles, each aligned for its states, and lists them.
  void add(OpenFrame& frame, uint32_t index, Workspace& workspace) {
    size_t bytes = 0;
    for (const CodedGroup& coded : frame.groups) {
      for (const ByteView tile : coded.tiles) bytes += round_up(tile.size(), 4);
    }
    auto* staging = workspace.pinned<uint8_t>(bytes);
    auto* stored = workspace.device<uint8_t>(bytes);
    frame.rows = workspace.zeroed<uint8_t>(frame.row_bytes());
    size_t at = 0;
    for (size_t g = 0; g < frame.groups.size(); ++g) {
      const CodedGroup& coded = frame.groups[g];
      const GroupShape& shape = frame.view.groups[g].shape;
      if (!coded.chain.rans) continue;
      uint32_t first = 0;
      for (const ByteView bytes_of_tile : coded.tiles) {
        Tile tile{{static_cast<uint32_t>(groups.size()), first,
                   std::min(1U << coded.tile_bits, shape.values() - first)},
                  reinterpret_cast<const uint16_t*>(stored + at),
                  static_cast<uint32_t>((bytes_of_tile.size() - rans::kStateBytes) / 2),
                  workspace.device<uint64_t>(kStripes)};
        tile.residuals = workspace.device<uint8_t>(tile.residual_bytes(shape.width()));
        tiles.push_back(tile);
        most_steps = std::max(most_steps, tile.steps());
        std::memcpy(staging + at, bytes_of_tile.data(), bytes_of_tile.size());
        at += round_up(bytes_of_tile.size(), 4);
        first += tile.values;
      }
      groups.push_back({shape, Predictor::of(shape.type, coded.chain.delta), coded.mantissa, index,
                        frame.rows + (shape.times ? frame.times_at() : 0), coded.table});
    }
    workspace.copy(stored, staging, bytes);
  }
};

// Raw groups never go to the device: the host puts them in place.
RowBlock finish(const OpenFrame& frame) {
  RowBlock block = frame.view.empty_block();
  std::memcpy(block.samples.data(), frame.host_rows, block.samples.size());
  if (!block.times.empty()) {
    std::memcpy(block.times.data(), frame.host_rows + frame.times_at(),
                frame.view.header.time_bytes());
  }
  for (size_t g = 0; g < frame.groups.size(); ++g) {
    const GroupShape& shape = frame.view.groups[g].shape;
    if (!frame.groups[g].chain.rans)
      scatter_group(shape, frame.groups[g].raw, rows_of(block, shape));
  }
  return block;
}

}  // namespace

std::vector<Result<RowBlock>> decode_frames(std::span<const ByteView> frames,
                                            Workspace& workspace) {
  std::vector<Result<OpenFrame>> opened;
  Plan plan;
  for (const ByteView bytes : frames) {
    opened.push_back(open_frame(bytes));
    if (opened.back().ok()) plan.add(*opened.back(), opened.size() - 1, workspace);
  }
  auto* failed = workspace.zeroed<uint32_t>(frames.size());
  if (!plan.tiles.empty()) {
    const Group* groups = workspace.upload(plan.groups);
    const Tile* tiles = workspace.upload(plan.tiles);
    const dim3 slabs(plan.tiles.size(), ceil_div(plan.most_steps, TransposeTuning::kSteps));
    decode_kernel<<<plan.tiles.size(), kWarp, 0, workspace.stream()>>>(groups, tiles, failed);
    restore_kernel<<<slabs, TransposeTuning::kThreads, 0, workspace.stream()>>>(groups, tiles);
    check(cudaGetLastError(), "start the decoder");
  }
  for (Result<OpenFrame>& frame : opened) {
    if (frame.ok()) frame->host_rows = workspace.download(frame->rows, frame->row_bytes());
  }
  const uint32_t* host_failed = workspace.download(failed, frames.size());
  workspace.wait();

  std::vector<Result<RowBlock>> blocks;
  for (size_t i = 0; i < opened.size(); ++i) {
    if (!opened[i].ok()) {
      blocks.push_back(opened[i].status());
    } else if (host_failed[i] != 0) {
      blocks.push_back(undecodable_tile());
    } else {
      blocks.push_back(finish(*opened[i]));
    }
  }
  return blocks;
}

}  // namespace hartley::gpu
