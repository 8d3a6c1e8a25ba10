#include "measure_runs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <latch>
#include <numeric>

#include "kernels/core/error.h"

namespace hartley::bench {
namespace {

constexpr size_t kPoolBytes = size_t{256} << 20;
// As the pipeline cuts them.
constexpr size_t kJobBytes = size_t{2} << 20;
constexpr int kRounds = 5;
constexpr int kBins = 256;

}  // namespace

std::vector<std::vector<float>> channels_of(const Setup& setup) {
  std::vector<std::vector<float>> channels;
  for (const Signal& signal : setup.signals) {
    const Description& description = signal.description;
    for (size_t c = 0; c < description.channel_count(); ++c) {
      std::vector<float> values;
      with_type(description.type, [&]<typename T>(T) {
        for (size_t at = c * sizeof(T); at < signal.samples.size(); at += description.row_bytes())
          values.push_back(static_cast<float>(load<T>(&signal.samples[at])));
      });
      if (std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
        channels.push_back(std::move(values));
    }
  }
  return channels;
}

std::vector<float> windows_of(const Setup& setup, uint32_t length, uint32_t count) {
  const std::vector<std::vector<float>> channels = channels_of(setup);
  std::vector<float> all;
  for (size_t turn = 0; all.size() < size_t{length} * count; ++turn) {
    require(!all.empty() || turn < channels.size(), fmt::format("no signal has {} rows", length));
    const std::vector<float>& channel = channels[turn % channels.size()];
    if (channel.size() < length) continue;
    const auto window = std::span(channel).subspan(
        turn / channels.size() % (channel.size() / length) * length, length);
    if (std::ranges::min(window) < std::ranges::max(window))
      all.insert(all.end(), window.begin(), window.end());
  }
  return all;
}

std::vector<float> standard_values(const Setup& setup) {
  constexpr uint32_t kLength = 4096;
  std::vector<float> all = windows_of(setup, kLength, 512);
  for (size_t first = 0; first < all.size(); first += kLength) {
    const std::span window(&all[first], kLength);
    const double mean = std::accumulate(window.begin(), window.end(), 0.0) / kLength;
    double squares = 0;
    for (const float value : window) squares += (value - mean) * (value - mean);
    for (float& value : window)
      value = static_cast<float>((value - mean) / std::sqrt(squares / kLength));
  }
  return all;
}

std::vector<double> edges_of(bool are_equal) {
  std::vector<double> edges;
  for (int i = 0; i <= kBins; ++i) {
    const double share = 2.0 * i / kBins - 1;
    // Each is exact in f32, so that peers which work in f32 count alike.
    edges.push_back(are_equal ? 4 * share : share + 3 * share * std::abs(share));
  }
  return edges;
}

std::string histogram_spec(bool are_equal) {
  return are_equal ? fmt::format("histogram:bins={},range=-4..4", kBins)
                   : fmt::format("histogram:edges={}", fmt::join(edges_of(false), "/"));
}

std::unique_ptr<Engine> start_engine(DeviceChoice device, unsigned cpu_lanes,
                                     std::vector<int> gpus) {
  return value_of(Engine::start({.device = device,
                                 .pool_bytes = kPoolBytes,
                                 .cpu_lanes = cpu_lanes,
                                 .gpus = std::move(gpus),
                                 .on_gpu_failure = [](const Status& status) { require(status); }}));
}

Timed time_measure(Engine& engine, const std::string& spec, SampleType type, ByteView samples,
                   uint32_t window, size_t bytes) {
  const std::shared_ptr<const Measure> measure = value_of(parse_measure(spec, {})).measure;
  const auto layout = std::make_shared<const Layout>(Layout{type});
  const size_t window_bytes = size_t{window} * width_of(type);
  const size_t job_bytes = std::max<size_t>(kJobBytes / window_bytes, 1) * window_bytes;
  const size_t copies = std::clamp<size_t>(bytes / samples.size(), 1, kPoolBytes / samples.size());
  std::vector<JobPtr> jobs;
  for (size_t copy = 0; copy < copies; ++copy) {
    const std::span own = engine.pool().memory().subspan(copy * samples.size(), samples.size());
    std::ranges::copy(samples, own.begin());
    for (size_t at = 0; at < own.size(); at += job_bytes) {
      const ByteView rows = own.subspan(at, std::min(job_bytes, own.size() - at));
      ResultBlock& block =
          jobs.emplace_back(Job::measuring(layout, SpanList(rows), {&measure, 1}))->runs[0].results;
      block.window = block.hop = window;
      block.windows = rows.size() / window_bytes;
    }
  }
  const auto run_all = [&] {
    if (jobs.size() == 1) return engine.run(*jobs[0]);
    std::latch left(std::ssize(jobs));
    for (const JobPtr& job : jobs) {
      job->on_done = [&left] { left.count_down(); };
      engine.submit(job);
    }
    left.wait();
  };
  run_all();
  std::vector<double> times(kRounds);
  for (double& time : times) time = seconds_of(run_all);
  Timed timed{median(times) / static_cast<double>(copies)};
  for (const JobPtr& job : std::span(jobs).last(jobs.size() / copies))
    std::ranges::copy(job->runs[0].results.values, std::back_inserter(timed.values));
  return timed;
}

void require_alike(std::span<const double> found, std::span<const double> expected,
                   const std::string& what) {
  require(found.size() == expected.size(), what + ": the results differ in number");
  for (size_t i = 0; i < found.size(); ++i) {
    require(found[i] == expected[i] || (std::isnan(found[i]) && std::isnan(expected[i])) ||
                std::abs(found[i] - expected[i]) <= 1e-9 * std::max(1.0, std::abs(found[i])),
            fmt::format("{}: result {} is {}, not {}", what, i, found[i], expected[i]));
  }
}

std::string seconds_text(double seconds) {
  return seconds >= 1      ? fmt::format("{:.3g} s", seconds)
         : seconds >= 1e-3 ? fmt::format("{:.3g} ms", seconds * 1e3)
         : seconds >= 1e-6 ? fmt::format("{:.3g} us", seconds * 1e6)
                           : fmt::format("{:.3g} ns", seconds * 1e9);
}

}  // namespace hartley::bench
