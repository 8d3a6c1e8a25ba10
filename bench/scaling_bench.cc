// How the measures' cost grows with the window and with the input, on one core.
#include <malloc.h>

#include <cmath>
#include <fstream>

#include "engine/offline.h"
#include "kernels/core/error.h"
#include "measure_runs.h"

namespace hartley::bench {
namespace {

struct Run {
  double seconds = 0;
  double peak_bytes = 0;  // Above what was resident before.
  uint64_t results = 0;
  double last = 0;
};

double status_bytes(std::string_view key) {
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; status >> word && word != key;) {
  }
  status >> kibibytes;
  return kibibytes * 1024;
}

// Through a new engine, as `hartley measure` does, with the values repeated `times`.
Run run(const std::string& spec, std::span<const float> values, int times) {
  constexpr size_t kBlockRows = size_t{1} << 18;
  const Description description{.type = SampleType::kF32, .channels = {{}}};
  const MeasureSpec parsed = value_of(parse_measure(spec, {}));
  malloc_trim(0);
  // This resets the peak.
  std::ofstream("/proc/self/clear_refs") << "5";
  const double before = status_bytes("VmRSS:");
  const auto engine = start_engine(DeviceChoice::kCpu);
  Run found;
  Processor processor(*engine, description, RowOffset(), std::nullopt,
                      {.results = [&](std::span<const WindowRun> runs) {
                        found.results += runs[0].results.windows;
                        found.last = runs[0].results.values.back();
                        return Status();
                      }});
  require(processor.set_measures({&parsed, 1}));
  found.seconds = seconds_of([&] {
    for (size_t row = 0; row < values.size() * times; row += kBlockRows)
      require(processor.add(
          {RowOffset(row), kBlockRows,
           values_of<uint8_t>(bytes_in(values.subspan(row % values.size(), kBlockRows)))}));
    require(processor.finish());
  });
  found.peak_bytes = status_bytes("VmHWM:") - before;
  const Timed alone = time_measure(*engine, spec, SampleType::kF32,
                                   bytes_in(values.last(parsed.window)), parsed.window, 0);
  require_alike({&found.last, 1}, std::span(alone.values).last(1), spec);
  return found;
}

}  // namespace

void bench_scaling(const Setup& setup) {
  const std::vector<float> values = standard_values(setup);
  heading("One result at hop 1: a window of 1M, and of 1,000");
  for (const char* spec : {"shannon:bins=256,range=-4..4", "permutation:order=3",
                           "permutation:order=5", "std:nan=omit"}) {
    const auto each = [&](int window) {
      const auto once = [&] {
        const Run own = run(fmt::format("{},window={},hop=1", spec, window), values, 8);
        return own.seconds / static_cast<double>(own.results);
      };
      return median({once(), once(), once()});
    };
    const double longer = each(1'000'000);
    const double shorter = each(1000);
    report(spec, seconds_text(longer),
           fmt::format("{:.2f} times {}", longer / shorter, seconds_text(shorter)),
           verdict(longer <= 2 * shorter, "2 times"));
  }
  heading("Ten times the input, in windows of 1,024: time for a sample, and peak memory");
  for (const char* spec : {"shannon:", "renyi:bins=64,", "rough:", "histogram:bins=16,",
                           "permutation:", "sample:", "approximate:", "differential:", "spectral:",
                           "lz76:binarize=median,", "kurtosis:", "std:diff=1,"}) {
    constexpr int kTimes = 4;
    const std::string whole = fmt::format("{}window=1024", spec);
    const Run less = run(whole, values, kTimes);
    const Run more = run(whole, values, 10 * kTimes);
    // The heap's peak varies by about this much from run to run.
    constexpr double kNoiseBytes = 4 << 20;
    report(
        whole,
        fmt::format("{}, {:.1f} times",
                    seconds_text(more.seconds / static_cast<double>(values.size() * 10 * kTimes)),
                    more.seconds / less.seconds),
        fmt::format("{:.0f} MiB after {:.0f}", more.peak_bytes / 0x1p20, less.peak_bytes / 0x1p20),
        verdict(
            more.seconds <= 12 * less.seconds && more.peak_bytes <= less.peak_bytes + kNoiseBytes,
            "12 times, no more memory"));
  }
}

}  // namespace hartley::bench
