#include "device_compare.h"

namespace hartley::bench {
namespace {

__global__ void compare_kernel(const uint64_t* a, const uint64_t* b, size_t count, bool* differs) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    if (a[i] != b[i]) *differs = true;
  }
}

}  // namespace

bool are_same(const uint8_t* a, const uint8_t* b, size_t bytes, gpu::Workspace& workspace) {
  bool* const differs = workspace.pinned<bool>(1);
  *differs = false;
  compare_kernel<<<1024, 256, 0, workspace.stream()>>>(reinterpret_cast<const uint64_t*>(a),
                                                       reinterpret_cast<const uint64_t*>(b),
                                                       bytes / sizeof(uint64_t), differs);
  workspace.wait();
  return !*differs;
}

}  // namespace hartley::bench
