#include <algorithm>
#include <cmath>

#include "fixtures.h"
#include "kernels/sort/key.h"
#include "kernels/sort/sort_gpu.h"

namespace hartley::testing {
namespace {

class SortTest : public ::testing::Test {
 protected:
  void SetUp() override {
    if (engine_on(Device::kGpu) == nullptr) GTEST_SKIP() << "skipped: no GPU";
    workspace = std::make_unique<gpu::Workspace>(size_t{64} << 20, size_t{16} << 20);
  }

  template <typename T>
  T* upload(const std::vector<T>& items) {
    return std::get<0>(workspace->upload_all(items));
  }
  template <typename T>
  std::vector<T> download(const T* items, size_t count) {
    const T* const copy = workspace->download(items, count);
    workspace->wait();
    return {copy, copy + count};
  }

  std::unique_ptr<gpu::Workspace> workspace;
  Random random{17};
};

TEST_F(SortTest, BothSortsOrderAnyKeys) {
  const std::function<uint64_t(uint32_t)> shapes[] = {
      [&](uint32_t) { return random(); },     [](uint32_t i) { return i; },
      [](uint32_t i) { return 0 - i; },       [](uint32_t) { return INT32_MAX; },
      [&](uint32_t) { return random() % 3; }, [&](uint32_t) { return random() >> random() % 64; }};
  for (const uint32_t count : {0, 1, 2, 33, 4352, 4353, 9000, 120'001}) {
    for (const auto& shape : shapes) {
      std::vector<int32_t> keys(count);
      for (uint32_t i = 0; i < count; ++i) keys[i] = static_cast<int32_t>(shape(i));
      std::vector<int32_t> sorted = keys;
      std::ranges::sort(sorted);
      for (const auto sort : {gpu::merge_sort, gpu::quick_sort}) {
        int32_t* const on_device = upload(keys);
        sort(on_device, count, *workspace);
        ASSERT_TRUE(download(on_device, count) == sorted)
            << count << " of shape " << &shape - shapes;
        workspace->reset();
      }
    }
  }
}

TEST_F(SortTest, WindowsOfEveryLengthAreSortedAlone) {
  const std::array odd = {-0.0, 0.0, HUGE_VAL, -HUGE_VAL, std::nan(""), 5e-324};
  for (const uint32_t length : {1, 288, 289, 1152, 1153, 4608, 4609, 30'000}) {
    const uint32_t windows = length == 4609 ? 20 : 3;
    std::vector<double> values(size_t{length} * windows);
    for (double& value : values)
      value = random() % 9 == 0 ? odd.at(random() % odd.size())
                                : static_cast<double>(random() % 999) - 500;
    double* const on_device = upload(values);
    auto* const device_places = workspace->device<uint32_t>(values.size());
    gpu::sort_windows({on_device, on_device, device_places, length, windows}, *workspace);
    const std::vector<double> sorted = download(on_device, values.size());
    const std::vector<uint32_t> places = download(device_places, values.size());
    std::vector<bool> is_taken(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t from = i - i % length + places[i];
      ASSERT_TRUE(places[i] < length && !is_taken[from]) << length;
      is_taken[from] = true;
      ASSERT_EQ(sort_key(sorted[i]), sort_key(values[from])) << length;
      ASSERT_TRUE(i % length == 0 || sort_key(sorted[i - 1]) <= sort_key(sorted[i])) << length;
    }
  }
}

}  // namespace
}  // namespace hartley::testing
