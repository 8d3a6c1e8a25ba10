#pragma once

#include <memory>

#include "hartley/types.h"

namespace hartley::testing {

// Allocations on the GPU, which last as long as this does. Only tests that have one call it.
class DeviceMemory {
 public:
  std::span<uint8_t> hold(ByteView bytes);
  static Bytes fetch(ByteView on_device);

 private:
  std::vector<std::shared_ptr<void>> held_;
};

}  // namespace hartley::testing
