// Stands in for device_memory.cc in a build without CUDA, where the GPU's tests are skipped.
#include <stdexcept>

#include "device_memory.h"
#include "gpu_faults.h"

namespace hartley::testing {

std::span<uint8_t> DeviceMemory::hold(ByteView /*bytes*/) { throw std::logic_error("no CUDA"); }
Bytes DeviceMemory::fetch(ByteView /*on_device*/) { throw std::logic_error("no CUDA"); }
void fault_gpu() { std::abort(); }
void fill_gpu() { std::abort(); }

}  // namespace hartley::testing
