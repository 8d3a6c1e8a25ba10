#pragma once

#include "kernels/core/sample.h"

namespace hartley {

// Doubles as integers in the same order. The two zeros are one, and NaN comes last.
HARTLEY_HD uint64_t sort_key(double value) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  const auto bits = std::bit_cast<uint64_t>(value + 0.0);
  return value != value ? ~uint64_t{0} : bits >= kSign ? ~bits : bits | kSign;
}

HARTLEY_HD double value_of_key(uint64_t key) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  return std::bit_cast<double>(key >= kSign ? key ^ kSign : ~key);
}

}  // namespace hartley
