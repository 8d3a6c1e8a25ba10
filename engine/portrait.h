#pragma once

#include "hartley/types.h"

namespace hartley {

// Some values, in brief.
struct Portrait {
  uint64_t count = 0;
  uint64_t distinct = 0;
  double entropy = 0;  // Shannon's, in bits for each value. All NaNs are one symbol.
  // Of those that are finite.
  double least = 0;
  double greatest = 0;

  // Equal bins from `low` to `high`. The first and the last also count the few values beyond.
  double low = 0;
  double high = 0;
  std::vector<uint64_t> bins;

  uint64_t start = 0;  // The index of the excerpt's first value.
  std::vector<double> excerpt;
  ImageShape image;  // Of the excerpt, if it is one. A large image is thinned.

  static constexpr uint64_t kExcerptValues = 4096;
  // The excerpt starts at `start` or as near as fits. With a shape, it is the whole lines from
  // there.
  static Portrait of(std::span<const double> values, uint64_t start, ImageShape image = {});
};

}  // namespace hartley
