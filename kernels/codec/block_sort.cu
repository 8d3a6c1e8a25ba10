// `bwt` and its inverse.
#include "kernels/codec/byte_kernels.h"
#include "kernels/gpu/collective.cuh"
#include "kernels/sort/suffixes_gpu.h"

namespace hartley::gpu {
namespace {

// The suffixes are first sorted by this many bytes, which a key holds below its text's index. Below
// them is how many are the suffix's own, and one more than all for padding.
constexpr uint32_t kFirstBytes = 6;
constexpr uint32_t kCountBits = 3;
constexpr uint32_t kTextShift = 8 * kFirstBytes + kCountBits;
static_assert(ByteRuns::kMostCount <= 1U << (64 - kTextShift));

__global__ void first_key_kernel(ByteRuns texts, uint64_t* keys, uint32_t* places) {
  const uint32_t i = grid_thread();
  if (i >= texts.size()) return;
  const uint32_t text = i / texts.pitch;
  const uint32_t end = text * texts.pitch + texts.lengths[text];
  uint64_t key = text;
#pragma unroll
  for (uint32_t k = 0; k < kFirstBytes; ++k)
    key = key << 8 | (i + k < end ? texts.bytes[i + k] : i < end ? 0 : 0xFF);
  keys[i] = key << kCountBits | (i < end ? min(end - i, kFirstBytes) : kFirstBytes + 1);
  places[i] = i;
}

__global__ void first_group_kernel(Texts texts, const uint64_t* sorted) {
  const uint32_t i = grid_thread();
  if (i >= texts.size()) return;
  const bool is_padding = sorted[i] % (1U << kCountBits) > kFirstBytes;
  texts.group_starts[i] = is_padding || (i > 0 && sorted[i] != sorted[i - 1]) ? i : 0;
}

// A thread takes the byte before its suffix to that suffix's place.
__global__ void permute_kernel(ByteRuns texts, const uint32_t* ranks, uint8_t* sorted,
                               uint32_t* starts) {
  const uint32_t i = grid_thread();
  if (i >= texts.size()) return;
  const uint32_t text = i / texts.pitch;
  const uint32_t first = text * texts.pitch;
  const uint32_t suffix = i - first;
  const uint32_t length = texts.lengths[text];
  if (suffix >= length) return;
  const uint32_t rank = ranks[i] - first;
  const uint32_t place = suffix == 0 ? 0 : rank + (ranks[i] < ranks[first] ? 1 : 0);
  sorted[first + place] = texts.bytes[suffix == 0 ? first + length - 1 : i - 1];
  if (suffix % kWalkBytes == 0)
    starts[text * texts.walks() + suffix / kWalkBytes] = suffix == 0 ? rank : place;
}

__global__ void byte_key_kernel(ByteRuns texts, uint64_t* keys, uint32_t* places) {
  const uint32_t i = grid_thread();
  if (i >= texts.size()) return;
  const uint32_t text = i / texts.pitch;
  keys[i] = text << 8 | (i - text * texts.pitch < texts.lengths[text] ? texts.bytes[i] : 0xFF);
  places[i] = i;
}

// A link is the place of the byte before, and below that the place's own byte.
__global__ void link_kernel(ByteRuns texts, const uint32_t* starts, const uint64_t* sorted,
                            const uint32_t* order, uint32_t* links) {
  const uint32_t i = grid_thread();
  if (i >= texts.size()) return;
  const uint32_t rank = i % texts.pitch;
  links[order[i]] =
      (rank + (rank < starts[i / texts.pitch * texts.walks()] ? 1 : 0)) << 8 | sorted[i] % 256;
}

__global__ void walk_kernel(ByteRuns texts, const uint32_t* starts, const uint32_t* links) {
  const uint32_t i = grid_thread();
  if (i >= texts.count * texts.walks()) return;
  const uint32_t text = i / texts.walks();
  const uint32_t first = i % texts.walks() * kWalkBytes;
  const uint32_t length = texts.lengths[text];
  if (first >= length) return;
  const bool is_last = first + kWalkBytes >= length;
  links += text * texts.pitch;
  auto* const words = reinterpret_cast<uint32_t*>(texts.bytes + text * texts.pitch);
  uint32_t place = is_last ? 0 : starts[i + 1];
  uint32_t word = 0;
  for (uint32_t at = is_last ? length : first + kWalkBytes; at-- > first;) {
    const uint32_t link = links[place];
    place = link >> 8;
    word = word << 8 | link % 256;
    if (at % 4 == 0) words[at / 4] = word;
  }
}

}  // namespace

void sort_blocks(ByteRuns texts, uint32_t* starts, Workspace& workspace) {
  const Workspace::Loan loan(workspace);
  const uint32_t size = texts.size();
  const Grid each = Grid::over(size);
  const Texts suffixes{texts.pitch, texts.count, texts.lengths, workspace.device<uint32_t>(size),
                       workspace.device<uint32_t>(size)};
  {
    const Workspace::Loan first(workspace);
    KeyedPlaces pairs(size, workspace);
    workspace.launch(first_key_kernel, each, texts, pairs.keys, pairs.places);
    pairs.sort(size, kTextShift + std::bit_width(texts.count - 1), workspace);
    workspace.launch(first_group_kernel, each, suffixes, pairs.keys);
    workspace.copy(suffixes.order, pairs.places, size * sizeof(uint32_t));
  }
  const uint32_t* const ranks = rank_suffixes(suffixes, kFirstBytes, workspace);
  auto* const sorted = reinterpret_cast<uint8_t*>(suffixes.group_starts);
  workspace.launch(permute_kernel, each, texts, ranks, sorted, starts);
  workspace.copy(texts.bytes, sorted, size);
}

void unsort_blocks(ByteRuns texts, const uint32_t* starts, Workspace& workspace) {
  const Workspace::Loan loan(workspace);
  const uint32_t size = texts.size();
  KeyedPlaces pairs(size, workspace);
  workspace.launch(byte_key_kernel, Grid::over(size), texts, pairs.keys, pairs.places);
  pairs.sort(size, 8 + std::bit_width(texts.count - 1), workspace);
  uint32_t* const links = pairs.spare_places;
  workspace.launch(link_kernel, Grid::over(size), texts, starts, pairs.keys, pairs.places, links);
  // Small blocks spread the few walks over the processors.
  workspace.launch(walk_kernel, Grid::over(texts.count * texts.walks(), kWarp), texts, starts,
                   links);
}

}  // namespace hartley::gpu
