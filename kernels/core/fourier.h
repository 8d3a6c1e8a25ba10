#pragma once

#include <complex>
#include <span>

namespace hartley {

// Writes the first size / 2 + 1 bins of the values' transform, in n log n time for any size. `bins`
// has room for as many as there are values.
void fourier_transform(std::span<const double> values, std::complex<double>* bins);

}  // namespace hartley
