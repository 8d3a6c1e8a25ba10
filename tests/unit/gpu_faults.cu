#include <cuda_runtime.h>

#include "gpu_faults.h"

namespace hartley::testing {
namespace {

__global__ void write_to(int* address) { *address = 1; }

}  // namespace

void fault_gpu() {
  write_to<<<1, 1>>>(reinterpret_cast<int*>(8));
  cudaDeviceSynchronize();
}

void fill_gpu() {
  for (size_t bytes = size_t{1} << 30; bytes >= 4096; bytes /= 2) {
    for (void* memory = nullptr; cudaMalloc(&memory, bytes) == cudaSuccess;) {
    }
  }
  cudaGetLastError();
}

}  // namespace hartley::testing
