// What the benchmarks of the measures share: their input, and timing an engine on it.
#pragma once

#include "engine/engine.h"
#include "harness.h"

namespace hartley::bench {

inline ByteView bytes_in(std::span<const float> values) {
  return {reinterpret_cast<const uint8_t*>(values.data()), values.size_bytes()};
}

// Each channel of each signal that has no NaN, as f32.
std::vector<std::vector<float>> channels_of(const Setup& setup);
// `count` windows that are not constant, from the channels in turn.
std::vector<float> windows_of(const Setup& setup, uint32_t length, uint32_t count);
// Values with no mean and a deviation of 1 in each window of 4,096, so that fixed bins suit them.
std::vector<float> standard_values(const Setup& setup);
// For those: 256 bins from -4 to 4, equal or ever finer towards 0.
std::vector<double> edges_of(bool are_equal);
std::string histogram_spec(bool are_equal);

std::unique_ptr<Engine> start_engine(DeviceChoice device, unsigned cpu_lanes = 1,
                                     std::vector<int> gpus = {0});

struct Timed {
  double seconds = 0;  // For the samples once.
  std::vector<double> values;
};
// From the engine's pinned pool to results on the host: the median of a few rounds, each through
// copies of the samples that fill `bytes`.
Timed time_measure(Engine& engine, const std::string& spec, SampleType type, ByteView samples,
                   uint32_t window, size_t bytes);

void require_alike(std::span<const double> found, std::span<const double> expected,
                   const std::string& what);
std::string seconds_text(double seconds);

// In bytes a second. It needs a GPU.
double pinned_copy_speed();

}  // namespace hartley::bench
