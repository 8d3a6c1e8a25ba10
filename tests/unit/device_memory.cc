#include "device_memory.h"

#include "kernels/gpu/workspace.h"

namespace hartley::testing {

std::span<uint8_t> DeviceMemory::hold(ByteView bytes) {
  void* memory = nullptr;
  gpu::check(cudaMalloc(&memory, bytes.size()), "allocate");
  held_.emplace_back(memory, cudaFree);
  gpu::check(cudaMemcpy(memory, bytes.data(), bytes.size(), cudaMemcpyHostToDevice), "upload");
  return {static_cast<uint8_t*>(memory), bytes.size()};
}

Bytes DeviceMemory::fetch(ByteView on_device) {
  Bytes bytes(on_device.size());
  gpu::check(cudaMemcpy(bytes.data(), on_device.data(), bytes.size(), cudaMemcpyDeviceToHost),
             "download");
  return bytes;
}

}  // namespace hartley::testing
