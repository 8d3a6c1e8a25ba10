#include "kernels/gpu/workspace.h"

#include <chrono>

#include "kernels/core/sample.h"
#include "kernels/gpu/fourier.h"

namespace hartley::gpu {
namespace {

constexpr size_t kAlignment = 128;
constexpr size_t kLeastGrowth = size_t{16} << 20;
// A sleeping thread takes about this long to wake, so shorter batches are polled.
constexpr std::chrono::microseconds kPollFor{250};

}  // namespace

void check(cudaError_t result, const char* action) {
  if (result == cudaSuccess) return;
  throw Fault(std::string("cannot ") + action + ": " + cudaGetErrorString(result));
}

Arena::Arena(Kind kind, size_t bytes) : kind_(kind) { grow(bytes); }

void Arena::grow(size_t bytes) {
  void* memory = nullptr;
  if (kind_ == Kind::kDevice) {
    check(cudaMalloc(&memory, bytes), "allocate GPU memory");
  } else {
    check(cudaMallocHost(&memory, bytes), "allocate pinned memory");
  }
  chunks_.push_back({{memory, kind_ == Kind::kDevice ? cudaFree : cudaFreeHost}, bytes});
  used_ = 0;
}

void* Arena::take(size_t bytes) {
  bytes = round_up(bytes, kAlignment);
  if (used_ + bytes > chunks_.back().size) grow(std::max(bytes, kLeastGrowth));
  used_ += bytes;
  return static_cast<uint8_t*>(chunks_.back().memory.get()) + used_ - bytes;
}

void Arena::rewind(Mark to) {
  if (chunks_.size() > to.chunks && kind_ == Kind::kDevice) cudaDeviceSynchronize();
  while (chunks_.size() > to.chunks) chunks_.pop_back();
  used_ = to.used;
}

Workspace::Workspace(size_t device_bytes, size_t pinned_bytes)
    : stream_(nullptr, cudaStreamDestroy),
      done_(nullptr, cudaEventDestroy),
      device_(Arena::Kind::kDevice, device_bytes),
      pinned_(Arena::Kind::kPinned, pinned_bytes) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a CUDA stream");
  stream_.reset(stream);
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventBlockingSync | cudaEventDisableTiming),
        "create a CUDA event");
  done_.reset(event);
  int device = 0;
  check(cudaGetDevice(&device), "use a GPU");
  const auto attribute = [device](cudaDeviceAttr name) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, name, device), "use a GPU");
    return static_cast<uint32_t>(value);
  };
  processors_ = attribute(cudaDevAttrMultiProcessorCount);
  most_shared_bytes_ = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
}

Fourier& Workspace::fourier() {
  if (!fourier_) fourier_ = std::make_shared<Fourier>(*this);
  return *fourier_;
}

void Workspace::copy(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()), "copy over the bus");
}

void Workspace::clear(void* memory, size_t bytes) {
  if (bytes > 0) check(cudaMemsetAsync(memory, 0, bytes, stream()), "clear GPU memory");
}

void Workspace::follow(cudaStream_t other) {
  check(cudaEventRecord(done_.get(), other), "use the CUDA stream");
  check(cudaStreamWaitEvent(stream(), done_.get()), "use the CUDA stream");
}

const void* Workspace::constant_bytes(const void* table, size_t bytes) {
  if (const auto known = constants_.find(table); known != constants_.end()) {
    return known->second.second;
  }
  Arena arena(Arena::Kind::kDevice, round_up(bytes, kAlignment));
  void* memory = arena.take(bytes);
  copy(memory, table, bytes);
  constants_.try_emplace(table, std::move(arena), memory);
  return memory;
}

void Workspace::wait(Wait how) {
  const auto give_up = std::chrono::steady_clock::now() + kPollFor;
  while (how == Wait::kSpin || (how == Wait::kPoll && std::chrono::steady_clock::now() < give_up)) {
    const cudaError_t state = cudaStreamQuery(stream());
    if (state != cudaErrorNotReady) return check(state, "run a batch");
  }
  check(cudaEventRecord(done_.get(), stream()), "run a batch");
  check(cudaEventSynchronize(done_.get()), "run a batch");
}

void Workspace::reset() {
  device_.rewind({});
  pinned_.rewind({});
}

}  // namespace hartley::gpu
