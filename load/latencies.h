#pragma once

#include <vector>

#include "kernels/core/text.h"

namespace hartley {

// Any number of times, each kept to within 1%.
class Latencies {
 public:
  void add(Duration time);
  void add(const Latencies& others);

  uint64_t count() const { return count_; }
  // What this share of them do not exceed, from 0 to 1.
  Duration quantile(double share) const;

 private:
  std::vector<uint64_t> buckets_;
  uint64_t count_ = 0;
  Duration worst_{};
};

}  // namespace hartley
