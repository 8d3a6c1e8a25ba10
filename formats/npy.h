// NumPy's .npy format, version 1.0.
#pragma once

#include "hartley/types.h"

namespace hartley {

// What comes before an array's values, which go row by row.
std::string npy_header(SampleType type, uint64_t rows, uint64_t columns);

}  // namespace hartley
