// The daemon as a process, over TCP on loopback.
#include <algorithm>
#include <cmath>
#include <future>
#include <thread>

#include "engine/offline.h"
#include "harness.h"
#include "hartley/client.h"
#include "kernels/core/error.h"
#include "raw_writer.h"
#include "servers.h"

namespace hartley::bench {
namespace {

using namespace std::chrono_literals;
using Writers = std::deque<RawWriter>;

constexpr size_t kConnections = 8;
constexpr uint64_t kWindow = 1024;

// Each writer sends the message again and again within its limit, and then waits until `is_done`.
// Gives the bytes per second.
double run_load(const std::string& address, const Signal& signal, ByteView message, double seconds,
                bool (*is_done)(const RawWriter&, const v1::Ack&)) {
  Writers writers;
  while (writers.size() < kConnections) {
    // A message repeats its signal, which the other presets would find.
    writers.emplace_back(address,
                         spec_of(signal, writers.size(),
                                 {{"shannon:bins=256,nan=omit"}, std::to_string(kWindow)}, "fast"));
  }
  const size_t row_bytes = signal.description.row_bytes();
  const auto stop = Instant::clock::now() + std::chrono::duration<double>(seconds);
  uint64_t rows = 0;
  const double took = seconds_of([&] {
    std::vector<std::future<uint64_t>> sent;
    for (RawWriter& writer : writers) {
      sent.push_back(std::async(std::launch::async, [&] {
        while (Instant::clock::now() < stop) {
          writer.wait([&](const v1::Ack& ack) {
            return ack.limit() >= writer.rows_sent() + message.size() / row_bytes;
          });
          require(writer.send(message), "the server ended the call");
        }
        writer.send({}, true);
        writer.wait([&](const v1::Ack& ack) { return is_done(writer, ack); });
        return writer.rows_sent();
      }));
    }
    for (auto& one : sent) rows += one.get();
  });
  return static_cast<double>(rows * row_bytes) / took;
}

// Every row must be framed and measured. What the daemon still holds is compared with the CPU's own
// answer.
void verify_and_delete(const Client& client, const Signal& signal, const Bytes& message) {
  const uint64_t message_rows = message.size() / signal.description.row_bytes();
  const auto engine = value_of(Engine::start(
      {.device = DeviceChoice::kCpu, .pool_bytes = size_t{64} << 20, .cpu_lanes = 1}));
  size_t frames = 0;
  size_t windows = 0;
  for (const StreamInfo& stream : value_of(client.list_streams("load/*"))) {
    const std::string& name = stream.description.name;
    require(
        stream.framed == stream.accepted && stream.measured + 8 * message_rows >= stream.accepted,
        name + " is behind");
    const RowOffset last(stream.accepted.value - message_rows);
    require(client.read(name, {{last}},
                        {.on_rows =
                             [&](const RowBlock& rows) {
                               require(rows.samples == message, name + " came back changed");
                               ++frames;
                               return Status();
                             },
                         .on_gap = [](const Gap&) { return Status(); }}));
    require(client.subscribe(
        name, {.from = {last}, .stop_when_caught_up = true},
        {.on_results =
             [&](const Results& results) {
               const RowBlock rows = slice(RowBlock{last, message_rows, message},
                                           results.block.first, results.block.end());
               std::vector<double> expected;
               Processor processor(*engine, stream.description, rows.first, std::nullopt,
                                   {.results = [&](std::span<const WindowRun> runs) {
                                     expected.insert(expected.end(), runs[0].results.values.begin(),
                                                     runs[0].results.values.end());
                                     return Status();
                                   }});
               require(processor.set_measures(
                   std::array{value_of(parse_measure(results.measure, {}))}));
               require(processor.add(rows));
               require(processor.finish());
               require(std::ranges::equal(bytes_of(expected), bytes_of(results.block.values)),
                       name + " has wrong results");
               windows += results.block.windows;
               return Status();
             },
         .on_gap = [](const StreamInfo&, const std::string&, const Gap&) { return Status(); }}));
    require(client.delete_stream(name));
  }
  require(frames > 0 && windows > 0, "nothing was left to verify");
}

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

}  // namespace

void bench_ingest(const Setup& setup) {
  heading(
      "Ingest of 1 MiB messages on 8 connections: entropy on windows of 1,024, every frame "
      "encoded by fast, store none");
  const ServerProcess daemon = start_daemon(setup, {"HARTLEY_STORE_BACKEND=none"});
  const ServerProcess baseline = start_baseline(setup);
  const ServerProcess tuned_baseline = start_baseline(setup, "discard", "poll");
  const Client client({{daemon.address()}});
  std::vector<double> ours;
  std::vector<double> discarded;
  std::vector<double> tuned;
  const auto has_all = [](const RawWriter& writer, const v1::Ack& ack) {
    return ack.accepted() == writer.bytes_sent();
  };
  for (const Signal& signal : setup.signals) {
    const Bytes message = signal.repeated(rows_per_frame(signal.description));
    discarded.push_back(run_load(baseline.address(), signal, message, setup.seconds, has_all));
    tuned.push_back(run_load(tuned_baseline.address(), signal, message, setup.seconds, has_all));
    ours.push_back(run_load(daemon.address(), signal, message, setup.seconds,
                            [](const RawWriter& writer, const v1::Ack& ack) {
                              return ack.framed() == writer.rows_sent();
                            }));
    verify_and_delete(client, signal, message);
    report(signal.name, gigabytes_per_second(ours.back()),
           "discarding " + gigabytes_per_second(discarded.back()),
           fmt::format("{:.0f}%", 100 * ours.back() / discarded.back()));
  }
  for (const auto& [name, speeds] :
       {std::pair("geometric mean", discarded), std::pair("  with the daemon's poller", tuned)}) {
    const double share = geometric_mean(ours) / geometric_mean(speeds);
    report(name, gigabytes_per_second(geometric_mean(ours)),
           "discarding " + gigabytes_per_second(geometric_mean(speeds)),
           fmt::format("{:.0f}%, {}", 100 * share,
                       setup.has_gpu ? verdict(share >= 0.7, "70%") : "with no GPU"));
  }
}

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

}  // namespace hartley::bench
