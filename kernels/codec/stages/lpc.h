// `lpc`: linear prediction within each stripe, from up to 32 values before.
//
// It is in single precision, which cannot overflow where integers would. Every product and sum is
// rounded on its own, oldest first, so that both devices predict alike.
#pragma once

#include "kernels/codec/group_bytes.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

constexpr float kCoefficientUnit = 4096;
constexpr uint32_t kMostCoefficient = (1U << 20) - 1;  // In units, and zigzagged.

// Calls `body` with the least unrolled order that covers `order`. The coefficients between are 0.
template <typename Body>
HARTLEY_INLINE auto with_order(uint32_t order, Body body) {
  if (order == 0) return body(std::integral_constant<uint32_t, 0>());
  if (order <= 4) return body(std::integral_constant<uint32_t, 4>());
  if (order <= 8) return body(std::integral_constant<uint32_t, 8>());
  if (order <= 16) return body(std::integral_constant<uint32_t, 16>());
  return body(std::integral_constant<uint32_t, kMostOrder>());
}

HARTLEY_INLINE uint32_t rounded(float prediction) {
  constexpr float kBound = 1U << 30;
  prediction = least(greatest(prediction, -kBound), kBound);
  return static_cast<int32_t>(prediction + __builtin_copysignf(0.5F, prediction));
}

// From the values that lie kPitch apart before `next`.
template <uint32_t kOrder, int kPitch>
HARTLEY_INLINE uint32_t predict(const float* coefficients, const float* next) {
  float total = 0;
  HARTLEY_UNROLL
  for (int back = kOrder; back > 0; --back) total += coefficients[back - 1] * next[-back * kPitch];
  return rounded(total);
}

HARTLEY_INLINE float as_float(uint32_t value) {
  return static_cast<float>(static_cast<int32_t>(value));
}

HARTLEY_TEAM void write_coefficient(float coefficient, Writer& out) {
  out.varint(zigzag<uint32_t>(static_cast<int32_t>(coefficient * kCoefficientUnit)));
}
HARTLEY_TEAM float read_coefficient(Reader& in) {
  return as_float(unzigzag(in.number(kMostCoefficient))) / kCoefficientUnit;
}

HARTLEY_TEAM void write_lpc(const float* coefficients, uint32_t order, Writer& out) {
  out.stage(Stage::kLpc, [&] {
    out.byte(order);
    HARTLEY_ROLLED
    for (uint32_t k = 0; k < order; ++k) write_coefficient(coefficients[k], out);
  });
}

// Returns the order, which is 0 if the next stage is another.
template <typename Team>
HARTLEY_TEAM uint32_t read_lpc(Team& team, Reader& in, float* coefficients) {
  uint32_t order = 0;
  in.stage(team, Stage::kLpc, [&] {
    order = in.number(kMostOrder);
    in.require(order > 0);
    read_once(team, in, [=](Reader& own) {
      HARTLEY_ROLLED
      for (uint32_t k = 0; k < kMostOrder; ++k)
        coefficients[k] = k < order ? read_coefficient(own) : 0;
    });
  });
  return order;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
