// Fourier transforms by cuFFT, whose library is loaded when it is first needed.
#pragma once

#include <deque>

#include "kernels/gpu/workspace.h"

namespace hartley::gpu {

class Fourier {
 public:
  static bool is_installed();

  explicit Fourier(Workspace& workspace) : workspace_(workspace) {}
  ~Fourier();
  Fourier(const Fourier&) = delete;
  Fourier& operator=(const Fourier&) = delete;

  // How many windows a plan takes at once. Plans are costly, so there are few sizes of them.
  static uint32_t batch_for(uint32_t length, uint32_t count);
  // Queues the transforms of `batch` windows of `length`, which lie one after another, to
  // length / 2 + 1 bins each. Both places are aligned to 16 bytes.
  void transform(double* values, uint32_t length, uint32_t batch, double2* bins);

 private:
  struct Plan {
    uint32_t length;
    uint32_t batch;
    int handle;
    size_t work_bytes;
  };
  const Plan& plan(uint32_t length, uint32_t batch);

  Workspace& workspace_;
  std::deque<Plan> plans_;  // The last was used last.
};

}  // namespace hartley::gpu
