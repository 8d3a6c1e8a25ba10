// The sorts, on data that is on the device.
#include <algorithm>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <random>

#include "device_timer.h"
#include "kernels/sort/sort_gpu.h"
#include "measure_runs.h"

namespace hartley::bench {
namespace {

constexpr uint32_t kKeys = 1'010'228;

template <typename T>
bool holds(const T* on_device, const std::vector<T>& expected, gpu::Workspace& workspace) {
  const T* const found = workspace.download(on_device, expected.size());
  workspace.wait();
  return std::equal(expected.begin(), expected.end(), found);
}

void judge_keys(const char* what, const std::vector<int32_t>& keys, gpu::Workspace& workspace) {
  workspace.reset();
  std::vector<int32_t> sorted = keys;
  std::ranges::sort(sorted);
  const int32_t* const given = workspace.upload(keys);
  auto* const own = workspace.device<int32_t>(kKeys);
  const auto time = [&](const std::function<void()>& sort) {
    const double seconds =
        device_seconds(workspace, sort, [&] { workspace.copy(own, given, kKeys * sizeof *own); });
    require(holds(own, sorted, workspace), "a sort is wrong");
    return seconds;
  };
  const double merge = time([&] { gpu::merge_sort(own, kKeys, workspace); });
  const double quick = time([&] { gpu::quick_sort(own, kKeys, workspace); });
  const double radix = time([&] {
    workspace.run_cub([&](void* memory, size_t& bytes) {
      return cub::DeviceRadixSort::SortKeys(memory, bytes, given, own, kKeys, 0, 32,
                                            workspace.stream());
    });
  });
  report(what, seconds_text(merge) + ", " + seconds_text(quick),
         "CUB's radix sort " + seconds_text(radix),
         verdict(merge <= 2e-4 && quick <= 1e-3, "0.2 ms, 1 ms"));
}

void judge_windows(const std::vector<float>& signal, uint32_t length, gpu::Workspace& workspace) {
  workspace.reset();
  const uint32_t count = signal.size() / length;
  std::vector<double> values(signal.begin(), signal.begin() + size_t{count} * length);
  const double* const given = workspace.upload(values);
  std::vector<uint32_t> starts;
  for (uint32_t w = 0; w <= count; ++w) starts.push_back(w * length);
  for (uint32_t w = 0; w < count; ++w)
    std::sort(values.begin() + starts[w], values.begin() + starts[w + 1]);
  const uint32_t* const offsets = workspace.upload(starts);
  auto* const sorted = workspace.device<double>(values.size());
  const double ours = device_seconds(
      workspace, [&] { gpu::sort_windows({given, sorted, nullptr, length, count}, workspace); });
  require(holds(sorted, values, workspace), "a window is not sorted");
  const double radix = device_seconds(workspace, [&] {
    workspace.run_cub([&](void* memory, size_t& bytes) {
      return count == 1 ? cub::DeviceRadixSort::SortKeys(memory, bytes, given, sorted, length, 0,
                                                         64, workspace.stream())
                        : cub::DeviceSegmentedRadixSort::SortKeys(
                              memory, bytes, given, sorted, values.size(), count, offsets,
                              offsets + 1, 0, 64, workspace.stream());
    });
  });
  require(holds(sorted, values, workspace), "CUB left a window unsorted");
  report(std::to_string(count) + " of " + std::to_string(length), seconds_text(ours),
         "CUB's radix sort " + seconds_text(radix));
}

}  // namespace

void bench_sort(const Setup& setup) {
  heading("Sorting 1,010,228 integers: merge, quick");
  gpu::Workspace workspace(size_t{256} << 20, size_t{64} << 20);
  std::mt19937 random(1);
  std::vector<int32_t> keys(kKeys);
  for (int32_t& key : keys) key = static_cast<int32_t>(random());
  judge_keys("random", keys, workspace);
  std::ranges::sort(keys, std::greater());
  judge_keys("reversed", keys, workspace);
  std::ranges::reverse(keys);
  judge_keys("sorted", keys, workspace);
  for (uint32_t i = 0; i < kKeys / 100; ++i)
    std::swap(keys[random() % kKeys], keys[random() % kKeys]);
  judge_keys("nearly sorted", keys, workspace);

  heading("Sorting windows of doubles");
  const std::vector<float> signal = standard_values(setup);
  for (const uint32_t length : {256U, 1024U, 4096U, 8192U, 65536U, 1U << 21})
    judge_windows(signal, length, workspace);
}

}  // namespace hartley::bench
