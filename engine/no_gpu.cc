// Stands in for gpu_lane.cc in a build without CUDA.
#include "engine/lane.h"

namespace hartley {

Result<std::unique_ptr<Gpu>> Gpu::open(std::span<uint8_t> /*pool*/) {
  return Status(Code::kUnsupported, "this build has no CUDA support; rebuild with nvcc on PATH");
}

}  // namespace hartley
