// Sorting on the GPU. Every pointer is to the device.
#pragma once

#include "kernels/gpu/workspace.h"

namespace hartley::gpu {

// `count` windows of `length` values, one after another.
struct WindowsToSort {
  const double* values;
  double* sorted;    // It may be `values`.
  uint32_t* places;  // Where in its window each sorted value came from. It may be null.
  uint32_t length;
  uint32_t count;
};

// Queues a sort of each window, in the order of sort_key(), by what is fastest for their length.
void sort_windows(const WindowsToSort& windows, Workspace& workspace);

// What that uses for windows too long for a block's merge sort.
void radix_sort_windows(const WindowsToSort& windows, Workspace& workspace);

// Queues CUB's merge sort.
void merge_sort(int32_t* keys, uint32_t count, Workspace& workspace);
// It waits for the stream, to learn how deep the splitting must go, and queues the last step.
void quick_sort(int32_t* keys, uint32_t count, Workspace& workspace);

}  // namespace hartley::gpu
