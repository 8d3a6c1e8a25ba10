// Measures over a stack of epochs that lie one after another in memory.
#pragma once

#include "native/runner.h"

namespace hartley::python {

struct Stack {
  Samples samples;
  SampleType type = SampleType::kF64;
  uint64_t epochs = 1;
  uint64_t rows = 0;  // Of each.
  uint32_t channels = 1;
};

struct Measured {
  MeasureSpec spec;
  bool is_windowed = false;    // If not, an epoch is one window.
  uint64_t windows = 0;        // In each epoch.
  std::vector<double> values;  // By epoch, window, channel and part of a vector.
  std::map<Reason, uint64_t> reasons;
};

// Those of `defaults` that count rows are filled in here.
Result<std::vector<Measured>> measure_stack(const Stack& stack, std::span<const std::string> specs,
                                            WindowDefaults defaults, const Call& call);

}  // namespace hartley::python
