// Signals, engines and folders for the tests.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "engine/offline.h"

namespace hartley::testing {

using Random = std::mt19937_64;

constexpr SampleType kAllTypes[] = {
    SampleType::kU8,  SampleType::kI8,  SampleType::kU16, SampleType::kI16, SampleType::kU32,
    SampleType::kI32, SampleType::kU64, SampleType::kI64, SampleType::kF32, SampleType::kF64};

enum class Signal : uint8_t {
  kConstant,
  kWalk,  // Small steps.
  kFewValues,
  kBursts,    // Steps of every size that the type has.
  kNoise,     // Random bits, NaN payloads among them.
  kExtremes,  // The ends of the type, infinities, NaN, -0 and denormals.
};
constexpr Signal kAllSignals[] = {Signal::kConstant, Signal::kWalk,  Signal::kFewValues,
                                  Signal::kBursts,   Signal::kNoise, Signal::kExtremes};

Description describe(SampleType type, uint32_t channels, Clock clock = {});
RowBlock make_rows(const Description& description, Signal signal, uint64_t rows, Random& random);

template <typename T>
T value_of(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().message());
  return *std::move(result);
}

::testing::AssertionResult is_ok(const Status& status);
::testing::AssertionResult fails_with(const Status& status, Code code, std::string_view words);

// One engine for each device, shared by the tests. Null if the device is missing.
Engine* engine_on(Device device);

// A test that runs once on each device, and is skipped where there is no GPU.
class OnEachDevice : public ::testing::TestWithParam<Device> {
 protected:
  void SetUp() override;
  Engine& engine() const { return *engine_on(GetParam()); }
};

#define HARTLEY_ON_EACH_DEVICE(suite)                                                \
  INSTANTIATE_TEST_SUITE_P(On, suite, ::testing::Values(Device::kCpu, Device::kGpu), \
                           [](const auto& test) { return std::string(name_of(test.param)); })

// Calls `body` once for each vector instruction set that this CPU and build have.
void on_each_vector_target(const std::function<void()>& body);

Bytes encode_on(Engine& engine, const Description& description, const Chain& chain,
                const RowBlock& rows);
Result<RowBlock> decode_on(Engine& engine, const Bytes& frame);

struct Measured {
  uint32_t measure;
  uint64_t start;
  uint32_t channel;
  uint32_t part;  // Of a vector.
  uint64_t bits;  // Of the value, so that NaN equals itself.
  Reason reason;

  double value() const { return std::bit_cast<double>(bits); }
  auto operator<=>(const Measured&) const = default;
};

// Sorted. The rows are added `chunk` at a time.
std::vector<Measured> measure_on(Engine& engine, const Description& description,
                                 const std::vector<std::string>& specs, const RowBlock& rows,
                                 uint64_t chunk = RowOffset::max().value);

Bytes read_file(const std::string& path);
void write_file(const std::string& path, ByteView bytes);

class TempFolder {
 public:
  TempFolder();
  ~TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;

  std::string path(std::string_view name = "") const { return root_ / name; }

 private:
  std::filesystem::path root_;
};

}  // namespace hartley::testing
