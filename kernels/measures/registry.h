#pragma once

// Every family of measures. Each has a namespace of that name with names(), parse() and variants()
// in its CPU file, and launch() in its CUDA file.
#define HARTLEY_MEASURES(X) \
  X(counts) X(permutation) X(matches) X(differential) X(spectral) X(lz76) X(statistics)
