// How much the daemon takes, as a process of its own. Each copy of a signal is a frame.
#include <fcntl.h>

#include <algorithm>
#include <future>

#include "engine/offline.h"
#include "measure_runs.h"
#include "proto/descriptor.h"
#include "raw_writer.h"
#include "servers.h"

namespace hartley::bench {
namespace {

constexpr size_t kConnections = 8;

using IsDone = bool (*)(const RawWriter&, const v1::Ack&);
bool has_every_byte(const RawWriter& writer, const v1::Ack& ack) {
  return ack.accepted() == writer.bytes_sent();
}
bool has_every_frame(const RawWriter& writer, const v1::Ack& ack) {
  return ack.framed() == writer.rows_sent();
}

// Each writer sends the signal again and again within its limit, and then waits until `is_done`.
// Gives the bytes per second.
double send_copies(const std::vector<std::string>& addresses, const Signal& signal, double seconds,
                   IsDone is_done) {
  std::deque<RawWriter> writers;
  while (writers.size() < std::max(kConnections, addresses.size())) {
    writers.emplace_back(addresses[writers.size() % addresses.size()],
                         spec_of(signal, writers.size(), entropy_windows()));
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
            return ack.limit() >= writer.rows_sent() + signal.samples.size() / row_bytes;
          });
          require(writer.send(signal.samples, true), "the server ended the call");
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
// answer. Gives the ratio.
double verify_and_delete(const Client& client, const Signal& signal) {
  const Bytes& message = signal.samples;
  double ratio = 0;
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
    ratio = stream.ratio();
    require(client.delete_stream(name));
  }
  require(frames > 0 && windows > 0, "nothing was left to verify");
  return ratio;
}

// Of writes of 1 MiB to one file, and its sync.
double disk_speed(const std::string& folder) {
  constexpr size_t kWrites = 1024;
  const std::string path = folder + "/speed";
  const Bytes block = skewed_bytes().samples;
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  const double took = seconds_of([&] {
    for (size_t i = 0; i < kWrites; ++i) {
      require(write(file.get(), block.data(), block.size()) == std::ssize(block),
              "cannot write " + path);
    }
    require(fdatasync(file.get()) == 0, "cannot sync " + path);
  });
  unlink(path.c_str());
  return static_cast<double>(kWrites * block.size()) / took;
}

// Of a process to each core.
double python_speed(const Setup& setup, const std::string& script, const Signal& signal) {
  std::deque<ServerProcess> peers;
  std::vector<std::string> addresses;
  while (peers.size() < available_cores()) {
    const std::vector<std::string> command = {setup.python, script,
                                              std::string(name_of(signal.description.type)),
                                              std::to_string(signal.description.channels.size())};
    addresses.push_back(peers.emplace_back(command).address());
  }
  send_copies(addresses, signal, 0.01, has_every_byte);
  return send_copies(addresses, signal, setup.seconds, has_every_byte);
}

void compare(const std::string& what, const std::vector<double>& ours, const std::string& peer,
             const std::vector<double>& theirs, double target, bool applies = true) {
  const double share = geometric_mean(ours) / geometric_mean(theirs);
  const auto text = [&](double value) {
    return target < 1 ? fmt::format("{:.0f}%", 100 * value) : fmt::format("{:.3g} times", value);
  };
  report(what, gigabytes_per_second(geometric_mean(ours)),
         peer + " " + gigabytes_per_second(geometric_mean(theirs)),
         text(share) + ", " + (applies ? verdict(share >= target, text(target)) : "with no GPU"));
}

// Through shared memory, on each signal.
std::vector<double> shared_speeds(const Setup& setup, const std::string& device,
                                  const Measures& measures, double seconds) {
  std::vector<std::string> settings = {"HARTLEY_STORE_BACKEND=none", "HARTLEY_DEVICE=" + device};
  // As docs/performance.md advises for a fast GPU node.
  if (device == "gpu")
    settings.insert(settings.end(),
                    {"HARTLEY_MEMORY_POOL=2GiB", "HARTLEY_ENGINE_BATCH_SIZE=32MiB"});
  const ServerProcess daemon = start_daemon(setup, settings);
  std::vector<double> speeds;
  for (const Signal& signal : setup.signals) {
    LoadOptions load = load_of(daemon.last_address(), signal, seconds);
    load.spec.measures = measures;
    load.shares_memory = true;
    if (speeds.empty()) run_verified(load);
    speeds.push_back(speed_of(run_verified(load)));
  }
  return speeds;
}

}  // namespace

void bench_ingest(const Setup& setup) {
  heading("gRPC ingest on 8 connections: entropy on windows of 1,024, and the default codec");
  const ServerProcess in_memory = start_daemon(setup, {"HARTLEY_STORE_BACKEND=none"});
  const ServerProcess on_disk = start_daemon(setup, {});
  const ServerProcess baseline = start_baseline(setup);
  const ServerProcess tuned_baseline = start_baseline(setup, "discard", "poll");
  const double disk = disk_speed(on_disk.folder());
  report("the disk", gigabytes_per_second(disk));
  const std::string peer = "ingest_peer.py";
  const Status has_python = run_peer_script(setup, peer, {}, {}).status();

  double ratio = 0;
  const auto ours = [&](const ServerProcess& daemon, const Signal& signal) {
    const double speed = send_copies({daemon.address()}, signal, setup.seconds, has_every_frame);
    ratio = verify_and_delete(Client({{daemon.address()}}), signal);
    return speed;
  };
  // The first touch of the pool is slow.
  for (const ServerProcess* daemon : {&in_memory, &on_disk}) ours(*daemon, setup.signals[0]);
  std::map<std::string, std::vector<double>> speeds;
  const auto note = [&](const std::string& name, double speed) {
    return speeds[name].emplace_back(speed);
  };
  for (const Signal& signal : setup.signals) {
    const double discarded =
        note("discard", send_copies({baseline.address()}, signal, setup.seconds, has_every_byte));
    note("poll", send_copies({tuned_baseline.address()}, signal, setup.seconds, has_every_byte));
    const double kept = note("none", ours(in_memory, signal));
    const double durable = note("local", ours(on_disk, signal));
    note("bound", std::min(discarded, disk * ratio));
    if (has_python.ok())
      note("python", python_speed(setup, value_of(find_peer_script(setup, peer)), signal));
    report(signal.name, gigabytes_per_second(kept), "durable " + gigabytes_per_second(durable),
           "discarding " + gigabytes_per_second(discarded));
  }
  compare("store none", speeds["none"], "discarding", speeds["discard"], 0.85, setup.has_gpu);
  compare("  with the daemon's poller", speeds["none"], "discarding", speeds["poll"], 0.85,
          setup.has_gpu);
  compare("durable", speeds["local"], "that or the disk", speeds["bound"], 0.7, setup.has_gpu);
  if (!has_python.ok()) return report("Python", "skipped: " + has_python.message());
  compare("store none", speeds["none"], "Python", speeds["python"], setup.has_gpu ? 10 : 2);
}

void bench_shared(const Setup& setup) {
  heading("Ingest through shared memory from 8 writers, with the default codec and the store none");
  const std::vector<double> on_cpu = shared_speeds(setup, "cpu", entropy_windows(), setup.seconds);
  report("entropy, CPU", gigabytes_per_second(geometric_mean(on_cpu)));
  if (!setup.has_gpu) return report("GPU", "skipped, no GPU");
  const std::vector<double> on_gpu = shared_speeds(setup, "gpu", entropy_windows(), setup.seconds);
  compare("entropy, GPU", on_gpu, "a pinned copy", {pinned_copy_speed()}, 0.7);
  compare("entropy, GPU", on_gpu, "the CPU", on_cpu, 5);
  const Measures costly{{"sample"}, "4096"};
  compare("sample entropy, GPU", shared_speeds(setup, "gpu", costly, setup.seconds), "the CPU",
          shared_speeds(setup, "cpu", costly, setup.seconds / 10), 20);
}

}  // namespace hartley::bench
