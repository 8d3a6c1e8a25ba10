// Stands in for gpu_lane.cc and gpu_compressor.cc in a build without CUDA.
#include "engine/gpu_compressor.h"
#include "engine/lane.h"

namespace hartley {

namespace {

Status no_cuda() {
  return {Code::kUnsupported, "this build has no CUDA support; rebuild with nvcc on PATH"};
}

}  // namespace

Result<std::unique_ptr<Gpu>> Gpu::open(std::span<uint8_t> /*pool*/, std::vector<int> /*indexes*/) {
  return no_cuda();
}
Status copy_from_gpu(int /*index*/, ByteView /*bytes*/, uint8_t* /*to*/) { return no_cuda(); }
Status wait_for_gpu(int /*index*/) { return no_cuda(); }
Result<std::unique_ptr<GpuCompressor>> GpuCompressor::open(size_t /*most_bytes*/) {
  return no_cuda();
}

}  // namespace hartley
