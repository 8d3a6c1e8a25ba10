// The loops that run along stripes, which each device has its own code for: loops_cpu.cc and
// loops.cuh. Each takes a band of steps from the plane through every stage to the coder, or back,
// without leaving registers or the nearest cache. On the GPU, the whole team calls them.
#pragma once

#include "kernels/codec/space.h"
#include "kernels/codec/stages/differences.h"

#ifdef __CUDACC__
#define HARTLEY_LOOPS [[maybe_unused]] static HARTLEY_STAGE
#else
#define HARTLEY_LOOPS
#endif

namespace hartley::codec::inline HARTLEY_DEVICE {

// Where a sequence's residuals come from: `striped`, or if that is null the plane's differences.
struct Feed {
  Stripes stripes;
  Source plane;
  Differences how;
  const uint32_t* striped = nullptr;
};

// Where they go: to `striped`, or if that is null, summed up, to the plane.
struct Sink {
  Stripes stripes;
  Target plane;
  Differences how;
  Starts starts;
  uint32_t* striped = nullptr;
};

// These move residuals to space.striped and back, for `lpc` and for the coders that work on blocks.
// On the way they take off the prediction or put it back, unless its order is 0.
HARTLEY_LOOPS void stripe(const Space& space, const Feed& feed, uint32_t order);
HARTLEY_LOOPS void unstripe(const Space& space, const Sink& sink, uint32_t order);

// The steps that are counted: below `end`, a unit of them out of `every`.
struct Coverage {
  uint32_t end;
  uint32_t every = 1;  // 1 for tokens with a rate.
};
// Leaves the symbols' counts and the scales in the space, and returns the raw bits.
HARTLEY_LOOPS uint32_t count_symbols(const Space& space, const Feed& feed, Tokens tokens,
                                     Coverage coverage);

// rANS states stay in [2^15, 2^31), so that vector units may treat them as signed.
constexpr uint32_t kStateBits = 31;
constexpr uint32_t kLeastState = 1U << 15;
constexpr uint32_t kPieceBits = 15;

// A value spills at most three words.
HARTLEY_INLINE uint16_t* end_of_room(const Space& space, Stripes stripes, Index tile) {
  return reinterpret_cast<uint16_t*>(space.room) + (tile + 1) * (3 * stripes.steps + 2) * kLanes;
}

// Writes each tile backwards from the end of its room, and its length to space.tile_ends. These two
// spoil the tables.
HARTLEY_LOOPS void encode_tiles(const Space& space, const Feed& feed, Tokens tokens);
// Tile i lies in `bytes` from space.tile_ends[i]. Returns whether every one was sound.
HARTLEY_LOOPS bool decode_tiles(const Space& space, const Sink& sink, Tokens tokens,
                                const uint8_t* bytes);

// Value i of the plane is a level plus `slope` * (i + 1). The level is `first`, and levels[k] from
// places[k] on. The places rise, and lie in the plane.
struct Levels {
  uint32_t first;
  uint32_t slope = 0;
  uint32_t count = 0;
  const uint32_t* places = nullptr;
  const uint32_t* levels = nullptr;
};
HARTLEY_LOOPS void fill_levels(const Levels& levels, Target plane);

}  // namespace hartley::codec::inline HARTLEY_DEVICE
