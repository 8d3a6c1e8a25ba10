// LZ76 beside the suffix sort that it rests on, and a matrix of distances.
#include <divsufsort.h>

#include <algorithm>

#include "engine/distance.h"
#include "kernels/core/error.h"
#include "measure_runs.h"

namespace hartley::bench {
namespace {

constexpr uint32_t kTextBytes = 1U << 20;
constexpr size_t kStrings = 16;
constexpr size_t kStringBytes = 1'000'000;

// The signals one after another, from the `first`.
Bytes text_from(const Setup& setup, size_t first, size_t size) {
  Bytes text;
  while (text.size() < size)
    ByteWriter(text).raw(setup.signals[first++ % setup.signals.size()].samples);
  text.resize(size);
  return text;
}

// By searching the text so far for each phrase as it grows. Only short texts can afford that.
double plain_phrases(std::string_view text) {
  double phrases = 0;
  for (size_t start = 0, length = 1, found = 0; start < text.size(); ++length) {
    found = text.find(text.substr(start, length), found);
    if (found < start && start + length < text.size()) continue;
    start += std::exchange(length, 0);
    found = 0;
    ++phrases;
  }
  return phrases;
}

void judge_one_text(const Setup& setup) {
  constexpr uint32_t kCheckedBytes = 20'000;
  heading("LZ76 of 1 MiB of the signals' bytes: geometric mean, worst");
  const auto cpu = start_engine(DeviceChoice::kCpu);
  const auto gpu = setup.has_gpu ? start_engine(DeviceChoice::kGpu) : nullptr;
  std::vector<double> on_cpu;
  std::vector<double> shares;
  std::vector<double> on_gpu;
  std::vector<int32_t> order(kTextBytes);
  for (size_t first = 0; first < setup.signals.size(); first += 3) {
    const Bytes text = text_from(setup, first, kTextBytes);
    const ByteView start = ByteView(text).first(kCheckedBytes);
    require(time_measure(*cpu, "lz76", SampleType::kU8, start, kCheckedBytes, 0).values.at(0) ==
                plain_phrases(text_of(start)),
            "a count of phrases is wrong");
    const auto sort = [&] {
      return seconds_of([&] { divsufsort(text.data(), order.data(), kTextBytes); });
    };
    const Timed own = time_measure(*cpu, "lz76", SampleType::kU8, text, kTextBytes, 0);
    on_cpu.push_back(own.seconds);
    shares.push_back(own.seconds / median({sort(), sort(), sort()}));
    if (!gpu) continue;
    const Timed other = time_measure(*gpu, "lz76", SampleType::kU8, text, kTextBytes, 0);
    require(other.values == own.values, "the devices disagree on LZ76");
    on_gpu.push_back(other.seconds);
  }
  report("one core", seconds_text(geometric_mean(on_cpu)),
         fmt::format("{:.2f}, {:.2f} of libdivsufsort", geometric_mean(shares),
                     std::ranges::max(shares)),
         verdict(std::ranges::max(shares) <= 2, "twice its time"));
  if (gpu)
    report("GPU",
           seconds_text(geometric_mean(on_gpu)) + ", " + seconds_text(std::ranges::max(on_gpu)), "",
           verdict(std::ranges::max(on_gpu) <= 0.01, "10 ms"));
}

void judge_matrix(const Setup& setup) {
  heading("The distances between 16 strings of 1 MB");
  std::vector<double> expected;
  const auto line = [&](const std::string& what, Engine& engine, int target) {
    Comparison comparison = value_of(Comparison::create({}));
    for (size_t i = 0; i < kStrings; ++i) {
      require(comparison.begin(std::to_string(i), {.channels = {{}}}, false));
      require(comparison.append(text_from(setup, i, kStringBytes)));
    }
    Distances found;
    const double seconds = seconds_of(
        [&] { found = value_of(comparison.run(engine, [](Progress) { return Status(); })); });
    if (expected.empty()) expected = found.matrix;
    require(found.matrix == expected, "the devices disagree on a distance");
    report(what, seconds_text(seconds), "",
           target > 0 ? verdict(seconds <= target, fmt::format("{} s", target)) : "");
  };
  line("two cores", *start_engine(DeviceChoice::kCpu, 2), 60);
  if (!setup.has_gpu) return;
  line("GPU", *start_engine(DeviceChoice::kGpu), 3);
  line("that GPU, listed twice", *start_engine(DeviceChoice::kGpu, 1, {0, 0}), 0);
}

}  // namespace

void bench_lz76(const Setup& setup) {
  judge_one_text(setup);
  judge_matrix(setup);
}

}  // namespace hartley::bench
