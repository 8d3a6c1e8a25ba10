#include "kernels/gpu/fourier.h"

#include <cufft.h>
#include <dlfcn.h>

#include <algorithm>
#include <bit>

namespace hartley::gpu {
namespace {

constexpr size_t kMostPlans = 16;
constexpr uint32_t kMostBatchSamples = 1U << 19;

void* library() {
  static void* const loaded = [] {
    const std::string name = "libcufft.so." + std::to_string(CUFFT_VER_MAJOR);
    void* const found = dlopen(name.c_str(), RTLD_NOW);
    return found != nullptr ? found : dlopen((HARTLEY_CUDA_LIBRARIES "/" + name).c_str(), RTLD_NOW);
  }();
  return loaded;
}

#define HARTLEY_CUFFT(function) reinterpret_cast<decltype(&(function))>(dlsym(library(), #function))

void check(cufftResult result) {
  if (result != CUFFT_SUCCESS) throw Fault("cannot run cuFFT: error " + std::to_string(result));
}

}  // namespace

bool Fourier::is_installed() { return library() != nullptr; }

Fourier::~Fourier() {
  for (const Plan& plan : plans_) HARTLEY_CUFFT(cufftDestroy)(plan.handle);
}

uint32_t Fourier::batch_for(uint32_t length, uint32_t count) {
  return count == 1 ? 1 : std::clamp(std::bit_floor(kMostBatchSamples / length), 1U, 4096U);
}

const Fourier::Plan& Fourier::plan(uint32_t length, uint32_t batch) {
  const auto known = std::ranges::find_if(
      plans_, [=](const Plan& plan) { return plan.length == length && plan.batch == batch; });
  if (known != plans_.end()) {
    std::rotate(known, known + 1, plans_.end());
    return plans_.back();
  }
  if (plans_.size() == kMostPlans) {
    workspace_.wait();
    HARTLEY_CUFFT(cufftDestroy)(plans_.front().handle);
    plans_.pop_front();
  }
  Plan made{length, batch};
  check(HARTLEY_CUFFT(cufftCreate)(&made.handle));
  Plan& kept = plans_.emplace_back(made);
  check(HARTLEY_CUFFT(cufftSetAutoAllocation)(kept.handle, 0));
  check(HARTLEY_CUFFT(cufftMakePlan1d)(kept.handle, static_cast<int>(length), CUFFT_D2Z,
                                       static_cast<int>(batch), &kept.work_bytes));
  check(HARTLEY_CUFFT(cufftSetStream)(kept.handle, workspace_.stream()));
  return kept;
}

void Fourier::transform(double* values, uint32_t length, uint32_t batch, double2* bins) {
  const Plan& own = plan(length, batch);
  const Workspace::Loan loan(workspace_);
  check(HARTLEY_CUFFT(cufftSetWorkArea)(own.handle, workspace_.device<uint8_t>(own.work_bytes)));
  check(HARTLEY_CUFFT(cufftExecD2Z)(own.handle, values, bins));
}

}  // namespace hartley::gpu
