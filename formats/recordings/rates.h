// Sorting a recording's signals by their rates.
#pragma once

#include "formats/rows.h"

namespace hartley {

struct RatedSignal {
  Channel channel;
  Rate rate;
};

struct RateGroup {
  Description description;        // But for its type, and with a relative clock.
  std::vector<uint32_t> signals;  // The index of each channel.
};

// The signals that options.columns and options.rate choose, the group with the most samples first.
Result<std::vector<RateGroup>> group_by_rate(std::span<const RatedSignal> signals,
                                             const SourceOptions& options);

// In its lowest terms; none if either is then out of range.
std::optional<Rate> multiply(Rate rate, uint64_t factor);

}  // namespace hartley
