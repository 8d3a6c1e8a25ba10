#include "device_timer.h"

#include "measure_runs.h"

namespace hartley::bench {

double device_seconds(gpu::Workspace& workspace, const std::function<void()>& launch,
                      const std::function<void()>& before) {
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  gpu::check(cudaEventCreate(&start), "create an event");
  gpu::check(cudaEventCreate(&stop), "create an event");
  std::vector<double> times;
  for (int i = 0; i < 11; ++i) {
    before();
    cudaEventRecord(start, workspace.stream());
    launch();
    cudaEventRecord(stop, workspace.stream());
    workspace.wait();
    float ms = 0;
    gpu::check(cudaEventElapsedTime(&ms, start, stop), "time a kernel");
    times.push_back(ms / 1e3);
  }
  cudaEventDestroy(start);
  cudaEventDestroy(stop);
  return median(times);
}

double pinned_copy_speed() {
  constexpr size_t kBytes = size_t{128} << 20;
  gpu::Workspace workspace(kBytes, kBytes);
  auto* const to = workspace.device<uint8_t>(kBytes);
  const auto* const from = workspace.pinned<uint8_t>(kBytes);
  return kBytes / device_seconds(workspace, [&] { workspace.copy(to, from, kBytes); });
}

}  // namespace hartley::bench
