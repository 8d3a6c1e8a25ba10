#include "kernels/core/sample.h"
#include "kernels/gpu/workspace.h"

namespace hartley::gpu {
namespace {

struct Tuning {
  static constexpr size_t kLeastDmaBytes = size_t{512} << 10;
  // For this few short spans, copies start sooner than a kernel does.
  static constexpr size_t kMostShortCopies = 2;
  static constexpr size_t kPieceBytes = size_t{16} << 10;
  static constexpr uint32_t kThreads = 256;
};

__global__ void __launch_bounds__(Tuning::kThreads) gather_kernel(const Gather::Piece* pieces) {
  const Gather::Piece piece = pieces[blockIdx.x];
  const auto from = reinterpret_cast<uintptr_t>(piece.from);
  const bool alike = (from ^ reinterpret_cast<uintptr_t>(piece.to)) % sizeof(uint4) == 0;
  const size_t head = alike ? min(piece.bytes, (0 - from) % sizeof(uint4)) : piece.bytes;
  const size_t vectors = (piece.bytes - head) / sizeof(uint4);
  const auto* __restrict__ in = reinterpret_cast<const uint4*>(piece.from + head);
  auto* __restrict__ out = reinterpret_cast<uint4*>(piece.to + head);
#pragma unroll 4
  for (size_t i = threadIdx.x; i < vectors; i += Tuning::kThreads) out[i] = in[i];
  const size_t body = vectors * sizeof(uint4);
  for (size_t i = threadIdx.x; i < piece.bytes - body; i += Tuning::kThreads) {
    const size_t at = i < head ? i : i + body;
    piece.to[at] = piece.from[at];
  }
}

}  // namespace

const uint8_t* Gather::add(const SpanList& list, uint32_t width) {
  if (list.size() == 0) return nullptr;
  // Ring blocks are aligned, so starting at the source's alignment keeps every span alike.
  const auto address = reinterpret_cast<uintptr_t>(list.spans()[0].data());
  const size_t skew = address % sizeof(uint4) / width * width;
  uint8_t* const start = workspace_.device<uint8_t>(skew + list.size()) + skew;
  uint8_t* to = start;
  for (const ByteView span : list.spans()) {
    const bool is_mapped = span.data() >= mapped_.data() &&
                           span.data() + span.size() <= mapped_.data() + mapped_.size();
    if (is_mapped && span.size() < Tuning::kLeastDmaBytes) {
      short_.push_back({span.data(), to, span.size()});
    } else {
      workspace_.copy(to, span.data(), span.size());
    }
    to += span.size();
  }
  return start;
}

void Gather::launch() {
  if (short_.size() <= Tuning::kMostShortCopies) {
    for (const Piece& span : short_) workspace_.copy(span.to, span.from, span.bytes);
    return;
  }
  size_t count = 0;
  for (const Piece& span : short_) count += ceil_div(span.bytes, Tuning::kPieceBytes);
  Piece* const pieces = workspace_.pinned<Piece>(count);
  Piece* next = pieces;
  for (const Piece& span : short_) {
    for (size_t at = 0; at < span.bytes; at += Tuning::kPieceBytes) {
      *next++ = {span.from + at, span.to + at, std::min(Tuning::kPieceBytes, span.bytes - at)};
    }
  }
  gather_kernel<<<count, Tuning::kThreads, 0, workspace_.stream()>>>(pieces);
  check(cudaGetLastError(), "start a gather");
}

}  // namespace hartley::gpu
