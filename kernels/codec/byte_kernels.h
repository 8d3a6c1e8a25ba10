// `bwt`, `mtf` and `rle` over many texts at once on the GPU. These queue their kernels.
#pragma once

#include "kernels/codec/byte_layout.h"
#include "kernels/gpu/workspace.h"

namespace hartley::gpu {

// `count` runs of bytes that lie a pitch apart, all on the device. The pitch is a multiple of 16.
struct ByteRuns {
  static constexpr uint32_t kMostCount = 8192;

  uint8_t* bytes;
  const uint32_t* lengths;
  uint32_t pitch;
  uint32_t count;

  HARTLEY_HD uint32_t size() const { return pitch * count; }
  // The starts that each has room for.
  HARTLEY_HD uint32_t walks() const { return ceil_div(pitch, kWalkBytes); }
};

struct ByteCopy {
  const uint8_t* from;
  uint8_t* to;
  uint32_t bytes;
};
void copy_all(const std::vector<ByteCopy>& copies, Workspace& workspace);

// These work in place. `starts` has walks() for each text, as ByteHead has them. The first waits
// for the stream.
void sort_blocks(ByteRuns texts, uint32_t* starts, Workspace& workspace);
void unsort_blocks(ByteRuns texts, const uint32_t* starts, Workspace& workspace);
void move_to_front(ByteRuns texts, Workspace& workspace);
void move_from_front(ByteRuns texts, Workspace& workspace);
// Bytes to the residuals that they are the symbols of, or back.
void to_residuals(ByteRuns runs, Workspace& workspace);
void to_symbols(ByteRuns runs, Workspace& workspace);

// `symbols` have twice the pitch, and `counts` get their lengths.
void shorten_runs(ByteRuns texts, uint8_t* symbols, uint32_t* counts, Workspace& workspace);
// Sets the flag of each text that its symbols do not fill exactly.
void lengthen_runs(ByteRuns symbols, ByteRuns texts, bool* are_wrong, Workspace& workspace);

}  // namespace hartley::gpu
