// Suffix arrays on the GPU, for many texts at once. Every pointer is to the device.
#pragma once

#include "kernels/core/sample.h"
#include "kernels/gpu/workspace.h"

namespace hartley::gpu {

// `count` texts, `length` places apart. Places count from the start of the first text.
struct Texts {
  uint32_t length;
  uint32_t count;
  const uint32_t* counts;  // Of each one's symbols. Padding follows them.
  // Each text's places in the order of their symbols, and then its padding.
  uint32_t* order;
  // By place in that order: itself where a symbol differs from the one before, where a text starts,
  // and for all padding; or else 0.
  uint32_t* group_starts;

  HARTLEY_HD uint32_t size() const { return length * count; }
  // Of the text that holds the place.
  HARTLEY_HD uint32_t end_of(uint32_t place) const {
    return place / length * length + counts[place / length];
  }
};

struct SortedSuffixes {
  static constexpr uint32_t kMostLevels = 26;

  // At level k, two suffixes have one rank if their first 2^k symbols are alike. The last has none
  // alike.
  const uint32_t* ranks[kMostLevels];
  uint32_t levels;

  // Where the suffix stands in the order.
  HARTLEY_HD uint32_t rank_of(uint32_t place) const { return ranks[levels - 1][place]; }
  // How many symbols two suffixes of the text that ends at `end` start with alike.
  HARTLEY_HD uint32_t shared(uint32_t earlier, uint32_t later, uint32_t end) const {
    uint32_t alike = 0;
    for (uint32_t k = levels - 1; k-- > 0 && later + alike < end;) {
      if (ranks[k][earlier + alike] == ranks[k][later + alike]) alike += 1U << k;
    }
    return alike;
  }
};

// Leaves `order` in the order of the suffixes, by doubling the prefix that is compared. It waits
// for the stream at each doubling.
SortedSuffixes sort_suffixes(const Texts& texts, Workspace& workspace);
// Likewise, but from an order by the first `known` symbols, and it gives only the last ranks.
const uint32_t* rank_suffixes(const Texts& texts, uint32_t known, Workspace& workspace);

// For putting places in a first order.
struct KeyedPlaces {
  KeyedPlaces(uint32_t count, Workspace& workspace);
  // A stable sort of the first `count` by their low bits. It may swap the arrays with the spares.
  void sort(uint32_t count, int bits, Workspace& workspace);

  uint64_t* keys;
  uint32_t* places;
  uint64_t* spare_keys;
  uint32_t* spare_places;
};

}  // namespace hartley::gpu
