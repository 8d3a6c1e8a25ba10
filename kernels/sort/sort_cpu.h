// Sorting one window on the CPU, by Highway's vector quicksort.
#pragma once

#include <span>

#include "kernels/core/scratch.h"

namespace hartley {

void sort_words(std::span<uint16_t> words);
void sort_words(std::span<uint32_t> words);
void sort_words(std::span<uint64_t> words);
void sort_finite(std::span<double> values);

// Sorts values that are not NaN, and writes where each came from. It uses the scratch's kSorted.
void sort_with_places(std::span<double> values, uint32_t* places, Scratch& scratch);

}  // namespace hartley
