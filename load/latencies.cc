#include "load/latencies.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace hartley {
namespace {

// A bucket is named by a time's leading bits, and by how many follow them.
constexpr int kLeadingBits = 8;

}  // namespace

void Latencies::add(Duration time) {
  const auto ns = static_cast<uint64_t>(std::max(time, Duration()).count());
  const int dropped = std::max(static_cast<int>(std::bit_width(ns)) - kLeadingBits, 0);
  const size_t bucket = (static_cast<size_t>(dropped) << kLeadingBits) + (ns >> dropped);
  if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
  ++buckets_[bucket];
  ++count_;
  worst_ = std::max(worst_, time);
}

void Latencies::add(const Latencies& others) {
  buckets_.resize(std::max(buckets_.size(), others.buckets_.size()));
  for (size_t i = 0; i < others.buckets_.size(); ++i) buckets_[i] += others.buckets_[i];
  count_ += others.count_;
  worst_ = std::max(worst_, others.worst_);
}

Duration Latencies::quantile(double share) const {
  const auto rank = static_cast<uint64_t>(std::ceil(share * static_cast<double>(count_)));
  uint64_t seen = 0;
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    seen += buckets_[bucket];
    if (seen < std::max<uint64_t>(rank, 1)) continue;
    const uint64_t leading = bucket % (size_t{1} << kLeadingBits);
    return std::min(Duration(((leading + 1) << (bucket >> kLeadingBits)) - 1), worst_);
  }
  return worst_;
}

}  // namespace hartley
