#include "formats/npy.h"

#include "kernels/core/error.h"
#include "kernels/core/sample.h"

namespace hartley {

std::string npy_header(SampleType type, uint64_t rows, uint64_t columns) {
  constexpr size_t kLengthAt = 8;
  constexpr size_t kTextAt = 10;
  constexpr size_t kAlignment = 64;
  std::string header("\x93NUMPY\x01\x00\x00\x00", kTextAt);
  header += fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({}, {}), }}",
                        name_of(type)[0], width_of(type), rows, columns);
  header.resize(round_up(header.size() + 1, kAlignment), ' ');
  header.back() = '\n';
  store(static_cast<uint16_t>(header.size() - kTextAt), &header[kLengthAt]);
  return header;
}

}  // namespace hartley
