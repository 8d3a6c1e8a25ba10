// Sample arithmetic that both devices share.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "hartley/types.h"

#ifdef __CUDACC__
#define HARTLEY_HD __host__ __device__ __forceinline__
// Lets a function of both devices call a body that exists on one only.
#define HARTLEY_ANY_BODY _Pragma("nv_exec_check_disable")
#else
#define HARTLEY_ANY_BODY
#define HARTLEY_HD inline
#endif

namespace hartley {

static_assert(std::endian::native == std::endian::little, "samples are kept as little-endian");

constexpr uint32_t kMaxChannels = 4096;

template <typename T>
HARTLEY_HD constexpr T ceil_div(T count, std::type_identity_t<T> unit) {
  return (count + unit - 1) / unit;
}

template <typename T>
HARTLEY_HD constexpr T round_up(T count, std::type_identity_t<T> unit) {
  return ceil_div(count, unit) * unit;
}

// Reads at any alignment.
template <typename T>
HARTLEY_HD T load(const void* from) {
  T value;
  memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
HARTLEY_HD void store(T value, void* to) {
  memcpy(to, &value, sizeof value);
}

// A channel's calibration.
struct Scale {
  double gain = 1;
  double zero = 0;

  HARTLEY_HD double operator()(double sample) const { return gain * sample + zero; }
};

// Calls `body` with a zero of the C++ type that holds `type`.
HARTLEY_ANY_BODY
template <typename Body>
HARTLEY_HD decltype(auto) with_type(SampleType type, Body&& body) {
  switch (type) {
    case SampleType::kU8:
      return body(uint8_t{});
    case SampleType::kI8:
      return body(int8_t{});
    case SampleType::kU16:
      return body(uint16_t{});
    case SampleType::kI16:
      return body(int16_t{});
    case SampleType::kU32:
      return body(uint32_t{});
    case SampleType::kI32:
      return body(int32_t{});
    case SampleType::kU64:
      return body(uint64_t{});
    case SampleType::kI64:
      return body(int64_t{});
    case SampleType::kF32:
      return body(float{});
    default:
      return body(double{});
  }
}

// Calls `body` with a zero of the unsigned type that is `width` bytes wide.
HARTLEY_ANY_BODY
template <typename Body>
HARTLEY_HD decltype(auto) with_width(uint32_t width, Body&& body) {
  switch (width) {
    case 1:
      return body(uint8_t{});
    case 2:
      return body(uint16_t{});
    case 4:
      return body(uint32_t{});
    default:
      return body(uint64_t{});
  }
}

constexpr bool is_sample_type(uint64_t number) {
  return number >= static_cast<int>(SampleType::kU8) &&
         number <= static_cast<int>(SampleType::kF64);
}

}  // namespace hartley
