// NumPy's .npy format.
#pragma once

#include "hartley/types.h"

namespace hartley {

// What comes before an array's values, which go row by row. Its length is the same for any shape.
std::string npy_header(SampleType type, uint64_t rows, uint64_t columns);

}  // namespace hartley
