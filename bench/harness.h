// What the benchmarks share. Each times Hartley beside a baseline, checks the output of both, and
// prints one line.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "hartley/types.h"

namespace hartley::bench {

struct Signal {
  std::string name;
  Description description;
  Bytes samples;

  // The signal, repeated to this many rows.
  Bytes repeated(uint64_t rows) const;
};

// One codec on one device, over all the signals. Speeds are in bytes of rows a second.
struct Point {
  std::string name;
  std::string device;  // As the chart's legend gives it, such as "one core".
  double ratio = 0;
  double encode = 0;
  double decode = 0;
  bool is_peer = false;
};

struct Setup {
  std::string folder;  // Of the signals; empty if they are simulated.
  std::vector<Signal> signals;
  std::vector<std::string> texts;   // Paths.
  std::vector<std::string> images;  // Each is a signal's name, = and its shape.
  std::string daemon;               // The path of the hartley binary.
  std::string self;                 // And of this one.
  bool has_gpu = false;
  double seconds = 1;  // How long each load runs.
  std::string python = "python3";
  std::string scripts;  // The folder of the peers' scripts. If empty, it is looked for.
  mutable std::vector<Point> points;
};

// Adds the point to the chart. A device's presets are joined in the order in which they come.
void plot(const Setup& setup, Point point);

// Files named name.<type>x<channels>.raw, or simulated signals if `folder` is empty.
std::vector<Signal> load_signals(const std::string& folder);
// 1 MiB of independent bytes, most of them one value, for which whole-bit codes are wasteful.
Signal skewed_bytes();

// Ends the run: a figure without verified output means nothing.
void require(bool holds, const std::string& what);
void require(const Status& status);
template <typename T>
T value_of(Result<T> result) {
  require(result.status());
  return *std::move(result);
}

double seconds_of(const std::function<void()>& work);
double median(std::vector<double> values);
double geometric_mean(const std::vector<double>& values);
double plain_entropy(ByteView bytes);

void heading(const std::string& text);
// "  what   figure   baseline   verdict".
void report(const std::string& what, const std::string& figure, const std::string& baseline = "",
            const std::string& verdict = "");
std::string verdict(bool met, const std::string& target);
std::string gigabytes_per_second(double bytes_per_second);

Result<std::string> find_peer_script(const Setup& setup, const std::string& name);
// What one of the peers' scripts prints. It fails if the script or its packages are missing.
Result<std::string> run_peer_script(const Setup& setup, const std::string& name,
                                    std::vector<std::string> arguments, ByteView input);

// The baselines that run as processes of their own.
void serve_baseline();
void create_cuda_context();

void bench_histogram(const Setup& setup);
void bench_window(const Setup& setup);
void bench_lanes(const Setup& setup);
void bench_measures(const Setup& setup);
void bench_lz76(const Setup& setup);
void bench_scaling(const Setup& setup);
void bench_sort(const Setup& setup);
void bench_codec(const Setup& setup);
void bench_codec_cases(const Setup& setup);
void bench_codec_gpu(const Setup& setup);
void bench_composed(const Setup& setup);
void bench_coders_gpu(const Setup& setup);
void bench_runs_gpu(const Setup& setup);
void bench_ingest(const Setup& setup);
void bench_shared(const Setup& setup);
void bench_ack(const Setup& setup);
void bench_latency(const Setup& setup);
void bench_read(const Setup& setup);
void bench_growth(const Setup& setup);
void bench_sensors(const Setup& setup);
void bench_idle(const Setup& setup);
void bench_overload(const Setup& setup);

}  // namespace hartley::bench
