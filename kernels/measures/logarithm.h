// Logarithms from +, * and / alone. Both devices round those alike, and loops of them vectorise.
#pragma once

#include <limits>

#include "kernels/core/sample.h"

namespace hartley {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLn2 = 0.6931471805599453;

// Of a normal number above 0.
HARTLEY_HD double portable_log2(double x) {
  constexpr uint64_t kRootOfHalf = 0x3FE6A09E667F3BCD;
  constexpr uint64_t kBias = 1024;
  // Split x into 2^exponent * m, with m between sqrt(1/2) and sqrt(2).
  const auto bits = std::bit_cast<uint64_t>(x);
  const uint64_t biased = (bits - kRootOfHalf + (kBias << 52)) >> 52;
  const double exponent =
      std::bit_cast<double>(std::bit_cast<uint64_t>(0x1p52) | biased) - (0x1p52 + kBias);
  const auto m = std::bit_cast<double>(bits - ((biased - kBias) << 52));
  // ln m = 2 atanh(s). Since |s| < 0.172, twelve terms reach double precision.
  const double s = (m - 1) / (m + 1);
  const double square = s * s;
  double series = 0;
#ifdef __CUDA_ARCH__
#pragma unroll
#elif !defined(__CUDACC__)
#pragma GCC unroll 12
#endif
  for (int k = 23; k > 0; k -= 2) series = series * square + 1.0 / k;
  constexpr double kTwoOverLn2 = 2.8853900817779268;
  return exponent + kTwoOverLn2 * s * series;
}

// Of any number from 0 up.
HARTLEY_HD double any_log2(double x) {
  const bool is_tiny = x < 0x1p-1000;
  const double log = portable_log2(x * (is_tiny ? 0x1p128 : 1)) - (is_tiny ? 128 : 0);
  return x == 0 ? -kInfinity : x < kInfinity ? log : x;
}

}  // namespace hartley
