// A team's working memory, for one group at a time.
#pragma once

#include "kernels/codec/stages/sample.h"
#include "kernels/codec/stages/tokens.h"
#include "kernels/codec/stripes.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// Where the next parts of a space go. Near memory is the GPU's shared memory.
struct Placer {
  // Behind each far part. It keeps parts of like sizes off the same cache sets.
  static constexpr size_t kGap = 128;

  uintptr_t near = 0;  // Aligned to 16.
  uintptr_t far = 0;   // Aligned to 128.
  void (*guard)(uintptr_t gap) = nullptr;

  template <typename T>
  HARTLEY_HD void put_near(T*& part, size_t items) {
    part = reinterpret_cast<T*>(near);
    near += round_up(items * sizeof(T), 16);
  }
  template <typename T>
  HARTLEY_HD void put_far(T*& part, size_t items) {
    part = reinterpret_cast<T*>(far);
    far += round_up(items * sizeof(T), 128) + kGap;
#ifndef __CUDACC__
    if (guard != nullptr) guard(far - kGap);
#endif
  }
};

struct Space {
  static constexpr uint32_t kLeastFittedOrder = 12;  // That the matrix has room for, with images.

  uint8_t* values;  // The group's, if they are not aligned where they lie.
  uint32_t* planes[4];
  uint16_t* places;  // In a dictionary.
  uint8_t* listed;   // Its entries.
  uint32_t* striped;
  uint32_t* runs;         // Two planes.
  uint32_t* shaped;       // What a transform or `spatial` makes of a plane.
  float* basis;           // Of `dct`.
  uint32_t* lattices;     // Of `quantize`.
  uint32_t* stripe_ends;  // One for each stripe, and one more.
  // These are near. The tables have an item for each symbol, and for Tokens::none().
  uint32_t* tile_ends;
  uint32_t* codes;
  uint8_t* weights;
  float* coefficients;

  // For decoding.
  uint8_t* slots;  // Near.

  // For encoding.
  uint32_t* counts;  // Near.
  uint8_t* output;   // An encoding that is compared with the best.
  uint8_t* rival;    // An exact one that is compared with a lossy one.
  uint32_t* lagged;
  uint32_t* flags;   // One for each value.
  uint32_t* room;    // What the rANS encoder spills, and scratch until then.
  uint32_t* scales;  // Each stripe's, every few steps.
  uint32_t* owners;  // A dictionary's hash table.
  uint64_t* keys;    // For sorting.
  uint16_t* ranks;
  uint32_t* sample;  // With `fitted`, which follows it, 2,048 items or more for `default`.
  uint32_t* fitted;  // The sample as `lpc` fits to it, with kMostOrder items before it.
  double* matrix;
  float* fit;  // The coefficients that were fitted last.

  template <typename Word>
  HARTLEY_HD Word* entries() const {
    return reinterpret_cast<Word*>(listed);
  }

  // These return where the space ends.
  HARTLEY_HD Placer place_for_decoding(Placer at, const GroupShape& shape) {
    if (shape.values() > kMostGroupValues) return place_for_copying(at, shape);
    place_common(at, shape, true, true);
    place_tables(at, kMostSymbols);
    at.put_near(slots, kMostSlots);
    return at;
  }

  HARTLEY_HD Placer place_for_encoding(Placer at, const GroupShape& shape, const Recipe& recipe) {
    constexpr uint32_t kMostNearSample = 2048;
    const Stages chain = recipe.stages;
    if (chain.coder == Stage::kRaw || chain.coder == Stage::kZstd)
      return place_for_copying(at, shape);
    const bool thorough = chain.effort >= Effort::kDefault;
    const bool is_lossy = recipe.bounds != nullptr;
    const bool is_shaped =
        recipe.shaping.stage != Stage::kRaw || (thorough && recipe.shaping.image.width > 0);
    const uint32_t count = shape.values();
    const size_t slots_used = Stripes::most_slots(count);
    const bool sorts = thorough || chain.dictionary || chain.map == Stage::kGrid;
    const uint32_t most_entries = sorts ? least(count, kMostEntries) : 0;
    const Sample most = Sample::of(greatest(count, Sample::kLeastForAll), chain.effort);
    const uint32_t symbols =
        chain.effort == Effort::kMax || !chain.chooses() || is_shaped ? kMostSymbols : kTokens;
    place_common(at, shape, is_lossy, is_shaped);
    if (is_lossy && shape.width() < 4) at.put_far(planes[1], count);
    at.put_near(counts, kTokens);
    // Choosing needs only those counts, and is over before the tables are made.
    Placer tables = at;
    tables.near += (symbols + 1 - kTokens) * sizeof *counts;
    tables.near = round_up(tables.near, 16);
    place_tables(tables, symbols);
    at.put_far(output, thorough ? shape.raw_bytes() : 0);
    at.put_far(rival, is_lossy ? shape.most_plain_bytes() : 0);
    // A dictionary's places are wider than bytes.
    at.put_far(lagged, shape.width() >= 4 || is_lossy || is_shaped ? count : ceil_div(count, 2));
    at.put_far(flags, greatest(count, 4 * most_entries) / kLanes + 2);
    at.put_far(room, slots_used * 3 / 2 + size_t{Stripes::most_tiles(count)} * kLanes);
    at.put_far(scales,
               chain.effort == Effort::kMax || chain.adapts || is_shaped ? slots_used / 4 : 0);
    at.put_far(owners, most_entries > 0 ? greatest(4 * most_entries, 4096U) : 0);
    at.put_far(keys, greatest(most_entries, kTokens));
    at.put_far(ranks, 4 * most_entries);
    const size_t side = 1 + greatest(most.history, is_shaped ? kLeastFittedOrder : 0);
    at.put_near(matrix, 2 * side * side);
    at.put_near(fit, kMostOrder);
    const uint32_t items = most.size() + (thorough || chain.lpc ? kMostOrder + most.size() : 0);
    most.size() <= kMostNearSample ? at.put_near(sample, items) : at.put_far(sample, items);
    fitted = reinterpret_cast<uint32_t*>(reinterpret_cast<uintptr_t>(sample) +
                                         most.size() * sizeof *sample);
    return {greatest(at.near, tables.near), at.far};
  }

 private:
  HARTLEY_HD Placer place_for_copying(Placer at, const GroupShape& shape) {
    at.put_far(values, shape.raw_bytes());
    return at;
  }
  HARTLEY_HD void place_common(Placer& at, const GroupShape& shape, bool is_lossy, bool is_shaped) {
    constexpr uint32_t kLatticeWords = 7;
    constexpr uint32_t kLongestBlock = 64;
    const uint32_t count = shape.values();
    at.put_far(values, shape.raw_bytes());
    at.put_far(places, count);
    at.put_far(listed, size_t{least(count, kMostEntries)} * greatest(shape.width(), 4U));
    at.put_far(planes[0], shape.width() >= 4 || is_lossy ? count : 0);
    at.put_far(planes[1], shape.width() >= 4 ? count : 0);
    at.put_far(planes[2], shape.width() == 8 ? count : 0);
    at.put_far(planes[3], shape.width() == 8 ? count : 0);
    at.put_far(shaped, is_lossy || is_shaped ? count + kPlaneAlignment : 0);
    at.put_far(basis, is_shaped ? kLongestBlock * kLongestBlock : 0);
    at.put_far(lattices, is_lossy ? kLatticeWords * round_up(shape.channels, 4) : 0);
    at.put_far(striped, Stripes::most_slots(count));
    at.put_far(runs, size_t{2} * round_up(count, kPlaneAlignment));
    at.put_far(stripe_ends, size_t{Stripes::most_tiles(count)} * kLanes + 1);
    at.put_near(tile_ends, Stripes::most_tiles(kMostGroupValues) + 1);
    at.put_near(coefficients, kMostOrder);
  }
  HARTLEY_HD void place_tables(Placer& at, uint32_t symbols) {
    at.put_near(codes, symbols + 1);
    at.put_near(weights, symbols);
  }
};

}  // namespace hartley::codec::inline HARTLEY_DEVICE
