// How soon the daemon answers.
#include <algorithm>
#include <thread>

#include "raw_writer.h"
#include "servers.h"

namespace hartley::bench {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kWindow = 1024;

// The median time from a small chunk to its ack, each after 2 s of silence.
double idle_ack_seconds(const std::string& address, const Signal& signal, size_t trials,
                        double& worst) {
  RawWriter writer(address, spec_of(signal, 0, {}));
  const Bytes chunk = signal.repeated(std::max(1U, 256 / signal.description.row_bytes()));
  uint64_t acked = 0;
  const auto note = [&](const v1::Ack& ack) {
    return std::exchange(acked, ack.accepted()) < ack.accepted();
  };
  writer.wait([&](const v1::Ack& ack) {
    acked = ack.accepted();
    return true;
  });
  std::vector<double> times;
  for (size_t i = 0; i <= trials; ++i) {
    if (i > 0) std::this_thread::sleep_for(2s);
    times.push_back(seconds_of([&] {
      writer.send(chunk);
      writer.wait(note);
    }));
    require(acked == writer.rows_sent() || acked == writer.bytes_sent(),
            "the ack is for other rows");
    // The durable ack follows, and must not be left for the next trial to read.
    if (acked == writer.rows_sent())
      writer.wait([&](const v1::Ack& ack) { return ack.durable() == acked; });
  }
  times.erase(times.begin());
  worst = std::ranges::max(times);
  return median(times);
}

void report_results(const std::string& what, const LoadOptions& load, double target_ms) {
  const LoadReport found = run_verified(load);
  const double p99 = milliseconds(found.results, 0.99);
  report(what, fmt::format("p99 {:.2f} ms", p99),
         fmt::format("median {:.2f}, worst {:.2f}, of {}", milliseconds(found.results, 0.5),
                     milliseconds(found.results, 1), found.results.count()),
         verdict(p99 <= target_ms, fmt::format("{} ms", target_ms)));
}

}  // namespace

void bench_ack(const Setup& setup) {
  heading("A chunk of 256 bytes to its accepted ack, after 2 s of idleness");
  double worst = 0;
  const double bare = idle_ack_seconds(start_baseline(setup).address(), setup.signals[0], 3, worst);
  const double ours =
      idle_ack_seconds(start_daemon(setup, {}).address(), setup.signals[0], 7, worst);
  report("median of 7", fmt::format("{:.3f} ms", ours * 1e3),
         fmt::format("a bare gRPC reply {:.3f} ms", bare * 1e3), verdict(ours < 1e-3, "1 ms"));
  report("worst", fmt::format("{:.3f} ms", worst * 1e3));
}

void bench_latency(const Setup& setup) {
  heading(
      "From when a window's last row is due to its result at a subscriber, with the local store");
  const ServerProcess daemon = start_daemon(setup, {});
  const Signal& signal = *with_three_channels(setup).front();
  LoadOptions quiet = load_of(daemon.address(), signal, 10 * setup.seconds);
  quiet.streams = quiet.connections = 1;
  quiet.chunk_rows = kWindow;
  quiet.rate = 50 * kWindow;
  report_results("a window every 20 ms", quiet, 1);
  quiet.rate = kWindow / 2.0;
  quiet.duration = std::max<Duration>(2 * quiet.duration, 4s);
  report_results("a window every 2 s", quiet, 1);

  LoadOptions busy = load_of(daemon.address(), signal, 3 * setup.seconds);
  busy.chunk_rows = 8 * kWindow;
  run_verified(busy);
  const LoadReport full = run_verified(busy);
  report("full load, 8 streams", gigabytes_per_second(speed_of(full)), signal.name);
  busy.rate = static_cast<double>(full.rows) / full.seconds / busy.streams / 2;
  busy.duration *= 3;
  report_results("half of that", busy, 10);
}

}  // namespace hartley::bench
