// Entropy of 64 KiB windows of bytes on the device, beside CUB's histogram of the same bytes.
#include <cub/device/device_histogram.cuh>
#include <numeric>
#include <random>

#include "harness.h"
#include "kernels/measures/measure_gpu.h"

namespace hartley::bench {
namespace {

constexpr size_t kBytes = size_t{1} << 30;
constexpr uint32_t kWindow = 65536;
constexpr uint32_t kWindows = kBytes / kWindow;

double bytes_per_second(gpu::Workspace& workspace, const std::function<void()>& launch) {
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  gpu::check(cudaEventCreate(&start), "create an event");
  gpu::check(cudaEventCreate(&stop), "create an event");
  std::vector<double> times;
  for (int i = 0; i < 11; ++i) {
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
  return kBytes / median(times);
}

// Ours, then CUB's.
std::pair<double, double> compare(ByteView pattern, gpu::Workspace& workspace) {
  workspace.reset();
  auto* bytes = workspace.device<uint8_t>(kBytes);
  workspace.copy(bytes, pattern.data(), pattern.size());
  for (size_t done = pattern.size(); done < kBytes; done *= 2) {
    workspace.copy(bytes + done, bytes, std::min(done, kBytes - done));
  }

  const MeasureSpec spec = value_of(parse_measure("shannon", {}));
  const gpu::WindowTask task{.measure = spec.measure.get(),
                             .rows = bytes,
                             .windows = {kWindow, kWindow, kWindows},
                             .values = workspace.zeroed<double>(kWindows),
                             .reasons = workspace.device<Reason>(kWindows)};
  const double ours =
      bytes_per_second(workspace, [&] { gpu::launch_measures({&task, 1}, workspace); });

  auto* counts = workspace.device<uint32_t>(256);
  size_t scratch_bytes = 0;
  void* scratch = nullptr;
  const auto histogram = [&] {
    gpu::check(cub::DeviceHistogram::HistogramEven(scratch, scratch_bytes, bytes, counts, 257, 0,
                                                   256, int{kBytes}, workspace.stream()),
               "run CUB");
  };
  histogram();
  scratch = workspace.device<uint8_t>(scratch_bytes);
  const double cub = bytes_per_second(workspace, histogram);

  const double* values = workspace.download(task.values, kWindows);
  const uint32_t* totals = workspace.download(counts, 256);
  workspace.wait();
  require(std::accumulate(totals, totals + 256, size_t{0}) == kBytes, "CUB lost bytes");
  Bytes window(kWindow);
  for (size_t k = kWindows - 1; k < kWindows; k -= 257) {
    for (size_t i = 0; i < kWindow; ++i) window[i] = pattern[(k * kWindow + i) % pattern.size()];
    require(std::abs(values[k] - plain_entropy(window)) < 1e-9, "a window's entropy is wrong");
  }
  return {ours, cub};
}

}  // namespace

void create_cuda_context() { require(cudaFree(nullptr) == cudaSuccess, "cannot use the GPU"); }

void bench_histogram(const Setup& setup) {
  heading("Entropy of 64 KiB windows of bytes, 1 GiB on the device");
  gpu::Workspace workspace(kBytes + (size_t{64} << 20), size_t{1} << 20);
  const auto line = [](const std::string& what, double ours, double cub) {
    report(what, gigabytes_per_second(ours), "CUB histogram " + gigabytes_per_second(cub),
           verdict(ours >= cub, "at least CUB"));
  };
  Bytes noise((size_t{16} << 20) + 1);
  std::mt19937 random(1);
  for (uint8_t& byte : noise) byte = random();
  const auto [ours, cub] = compare(noise, workspace);
  line("random bytes", ours, cub);

  std::vector<double> all_ours;
  std::vector<double> all_cub;
  double worst = 1e9;
  for (const Signal& signal : setup.signals) {
    const auto [here, baseline] = compare(signal.samples, workspace);
    all_ours.push_back(here);
    all_cub.push_back(baseline);
    worst = std::min(worst, here / baseline);
  }
  line("signals, geometric mean", geometric_mean(all_ours), geometric_mean(all_cub));
  report("worst signal", std::to_string(worst).substr(0, 4) + " of CUB");
}

}  // namespace hartley::bench
