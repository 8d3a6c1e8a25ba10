// Entropy of bytes and histograms of floats on the device, beside CUB's histograms of the same.
#include <cub/device/device_histogram.cuh>
#include <numeric>
#include <random>

#include "device_codec.h"
#include "device_timer.h"
#include "kernels/measures/measure_gpu.h"
#include "measure_runs.h"

namespace hartley::bench {
namespace {

constexpr size_t kBytes = size_t{1} << 30;
constexpr uint32_t kWindow = 65536;
constexpr uint32_t kWindows = kBytes / kWindow;

// Ours, then CUB's.
std::pair<double, double> compare(ByteView pattern, gpu::Workspace& workspace) {
  workspace.reset();
  auto* bytes = workspace.device<uint8_t>(kBytes);
  repeat_on_device(pattern, pattern.size(), {bytes, kBytes}, workspace);

  const MeasureSpec spec = value_of(parse_measure("shannon", {}));
  const gpu::WindowTask task{
      spec.measure.get(),
      {.data = bytes, .windows = {kWindow, kWindow, kWindows}},
      {workspace.zeroed<double>(kWindows), workspace.device<Reason>(kWindows)}};
  const double ours =
      kBytes / device_seconds(workspace, [&] { gpu::launch_measures({&task, 1}, workspace); });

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
  const double cub = kBytes / device_seconds(workspace, histogram);

  const double* values = workspace.download(task.output.values, kWindows);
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

// Likewise. Ours are of the longest windows there are, and their sum is CUB's one histogram.
std::pair<double, double> compare_floats(std::span<const float> pattern, bool are_equal,
                                         gpu::Workspace& workspace) {
  constexpr uint32_t kFloats = kBytes / sizeof(float);
  constexpr uint32_t kLongWindows = kFloats / kMaxWindow;
  workspace.reset();
  auto* const bytes = workspace.device<uint8_t>(kBytes);
  repeat_on_device(bytes_in(pattern), pattern.size_bytes(), {bytes, kBytes}, workspace);
  const MeasureSpec spec = value_of(parse_measure(histogram_spec(are_equal), {}));
  const uint32_t bins = spec.measure->width();
  const gpu::WindowTask task{
      spec.measure.get(),
      {.data = bytes, .type = SampleType::kF32, .windows = {kMaxWindow, kMaxWindow, kLongWindows}},
      {workspace.zeroed<double>(kLongWindows * bins),
       workspace.device<Reason>(kLongWindows * bins)}};
  const double ours =
      device_seconds(workspace, [&] { gpu::launch_measures({&task, 1}, workspace); });

  const std::vector<double> edges = edges_of(are_equal);
  const float* const levels = workspace.upload(std::vector<float>(edges.begin(), edges.end()));
  const auto* const floats = reinterpret_cast<const float*>(bytes);
  auto* const counts = workspace.device<uint32_t>(bins);
  const double cub = device_seconds(workspace, [&] {
    workspace.run_cub([&](void* memory, size_t& size) {
      return are_equal
                 ? cub::DeviceHistogram::HistogramEven(memory, size, floats, counts, bins + 1,
                                                       float(edges[0]), float(edges[bins]),
                                                       int{kFloats}, workspace.stream())
                 : cub::DeviceHistogram::HistogramRange(memory, size, floats, counts, bins + 1,
                                                        levels, int{kFloats}, workspace.stream());
    });
  });

  const double* const found = workspace.download(task.output.values, kLongWindows * bins);
  const uint32_t* const totals = workspace.download(counts, bins);
  workspace.wait();
  std::vector<double> expected(bins);
  for (const float value : pattern) {
    if (value >= edges[0] && value <= edges[bins])
      expected[std::upper_bound(edges.begin(), edges.end() - 1, value) - edges.begin() - 1] +=
          kMaxWindow / pattern.size();
  }
  double misplaced = 0;
  for (uint32_t i = 0; i < kLongWindows * bins; ++i) {
    require(found[i] == expected[i % bins], "a histogram is wrong");
    misplaced += std::abs(static_cast<double>(totals[i % bins]) / kLongWindows - found[i]);
  }
  // CUB rounds in f32, so a value beside an edge may cross it.
  require(misplaced < kFloats / 1000, "CUB's histogram is wrong");
  return {kBytes / ours, kBytes / cub};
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

  heading("Histograms of 256 bins, 1 GiB of f32 on the device");
  for (const bool are_equal : {true, false}) {
    const auto [here, baseline] = compare_floats(standard_values(setup), are_equal, workspace);
    line(are_equal ? "equal bins" : "uneven edges", here, baseline);
  }
}

}  // namespace hartley::bench
