// The servers that the benchmarks load, and their streams.
#pragma once

#include <unistd.h>

#include <filesystem>

#include "harness.h"
#include "hartley/stream.h"
#include "kernels/codec/frame.h"
#include "kernels/core/error.h"
#include "load/load.h"
#include "process.h"

namespace hartley::bench {

// Its last address is a Unix socket.
inline ServerProcess start_daemon(const Setup& setup, std::vector<std::string> variables) {
  static int started = 0;
  const std::string socket =
      std::filesystem::temp_directory_path() / fmt::format("hartley-{}-{}", getpid(), ++started);
  return {
      {setup.daemon, "serve", "--listen", "127.0.0.1:0,unix:" + socket, "--http", "127.0.0.1:0"},
      std::move(variables)};
}

// By default it polls as gRPC does when left alone.
inline ServerProcess start_baseline(const Setup& setup, const std::string& role = "discard",
                                    const std::string& poller = "epoll1") {
  return {{setup.self, "--role", role}, {"GRPC_POLL_STRATEGY=" + poller}};
}

inline StreamSpec spec_of(const Signal& signal, size_t index, Measures measures,
                          std::string codec = "") {
  StreamSpec spec{signal.description, std::move(measures), std::move(codec)};
  spec.description.name = fmt::format("load/{}", index);
  return spec;
}

// From the shortest rows to the longest. If there is none, the first signal stands in.
inline std::vector<const Signal*> with_three_channels(const Setup& setup) {
  std::multimap<size_t, const Signal*> by_width;
  for (const Signal& signal : setup.signals) {
    if (signal.description.channels.size() == 3)
      by_width.emplace(signal.description.row_bytes(), &signal);
  }
  std::vector<const Signal*> signals;
  for (const auto& [width, signal] : by_width) signals.push_back(signal);
  return signals.empty() ? std::vector{setup.signals.data()} : signals;
}

inline Measures entropy_windows() { return {{"shannon:bins=256,nan=omit"}, "1024"}; }

// As fast as the daemon takes it, on a connection to each of 8 streams.
inline LoadOptions load_of(const std::string& address, const Signal& signal, double seconds) {
  LoadOptions load{
      .client = {{address}},
      .spec = {signal.description, entropy_windows()},
      .signal = signal.samples,
      .streams = 8,
      .connections = 8,
      .chunk_rows = rows_per_frame(signal.description),
      .duration = std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds))};
  load.spec.description.name = "load";
  return load;
}

// It deletes the streams afterwards.
inline LoadReport run_verified(const LoadOptions& load) {
  LoadReport report = value_of(run_load(load));
  require(report.verified_rows > 0, "nothing was left to verify");
  require(delete_load_streams(load));
  return report;
}

inline double speed_of(const LoadReport& report) {
  return static_cast<double>(report.bytes) / report.seconds;
}

inline double milliseconds(const Latencies& times, double share) {
  require(times.count() > 0, "nothing was timed");
  return std::chrono::duration<double, std::milli>(times.quantile(share)).count();
}

}  // namespace hartley::bench
