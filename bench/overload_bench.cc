// The daemon under far more load than it can take, and among clients that have stalled.
#include <arpa/inet.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <future>

#include "daemon/config.h"
#include "hartley/client.h"
#include "raw_writer.h"
#include "servers.h"

namespace hartley::bench {
namespace {

using namespace std::chrono_literals;
using Deadline = RawWriter::Deadline;

constexpr double kMiB = 1 << 20;
constexpr double kPool = 512 * kMiB;
constexpr size_t kWriters = 64;
constexpr size_t kIdleConnections = 1000;

// Connections that have said hello in HTTP/2, and then nothing.
class IdleConnections {
 public:
  explicit IdleConnections(const std::string& address) {
    using namespace std::string_view_literals;
    constexpr std::string_view kHello = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"sv;
    if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
      files.rlim_cur = files.rlim_max;
      setrlimit(RLIMIT_NOFILE, &files);
    }
    const sockaddr_in to{
        AF_INET, htons(value_of(parse_host_port(address)).port), {htonl(INADDR_LOOPBACK)}};
    while (sockets_.size() < kIdleConnections) {
      const int own = sockets_.emplace_back(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
      require(connect(own, reinterpret_cast<const sockaddr*>(&to), sizeof to) == 0 &&
                  write(own, kHello.data(), kHello.size()) == std::ssize(kHello),
              "cannot open an idle connection");
    }
  }
  ~IdleConnections() {
    for (const int own : sockets_) close(own);
  }
  IdleConnections(const IdleConnections&) = delete;
  IdleConnections& operator=(const IdleConnections&) = delete;

  ptrdiff_t still_open() const {
    return std::ranges::count_if(sockets_, [](int own) {
      std::array<char, 4096> unread{};
      ssize_t count = 0;
      while ((count = recv(own, unread.data(), unread.size(), MSG_DONTWAIT)) > 0) {
      }
      return count < 0 && errno == EAGAIN;
    });
  }

 private:
  std::vector<int> sockets_;
};

// The times from a chunk of 256 bytes to its durable ack, 50 times a second, in rising order.
std::vector<double> healthy_acks(const Client& client, Writer& writer, Deadline stop) {
  std::vector<double> seconds;
  Bytes sent;
  for (; Deadline::clock::now() < stop; std::this_thread::sleep_for(20ms)) {
    const Bytes chunk(256, static_cast<uint8_t>(seconds.size()));
    const Instant start = Instant::clock::now();
    require(writer.write(chunk));
    require(writer.sync());
    seconds.push_back(std::chrono::duration<double>(Instant::clock::now() - start).count());
    ByteWriter(sent).raw(chunk);
  }
  RowBlock back;
  require(client.read("healthy", {}, {.on_rows = [&](const RowBlock& rows) {
                        extend(back, rows);
                        return Status();
                      }}));
  require(back.samples == sent, "the healthy stream came back changed");
  std::ranges::sort(seconds);
  return seconds;
}

// Gives the bytes that were accepted.
uint64_t verify_load(const Client& client, const std::vector<Bytes>& messages) {
  uint64_t bytes = 0;
  for (const StreamInfo& stream : value_of(client.list_streams("load/*"))) {
    const std::string& name = stream.description.name;
    const Bytes& message = messages.at(parse_count(split(name, '/')[1]).value());
    const RowOffset end(message.size() / stream.description.row_bytes());
    RowBlock first;
    require(client.read(name, {.to = {end}}, {.on_rows = [&](const RowBlock& rows) {
                          extend(first, rows);
                          return Status();
                        }}));
    require(std::ranges::equal(first.samples, ByteView(message).first(first.samples.size())),
            name + " came back changed");
    bytes += stream.accepted.value * stream.description.row_bytes();
  }
  return bytes;
}

}  // namespace

void bench_overload(const Setup& setup) {
  heading(
      "64 connections that ignore their limits, half of them with a window at every row; a stalled "
      "subscriber and reader; 1,000 idle connections");
  const double runtime = setup.has_gpu ? start_baseline(setup, "cuda").resident_bytes() -
                                             start_baseline(setup).resident_bytes()
                                       : 0;
  const ServerProcess daemon = start_daemon(setup, {"HARTLEY_MEMORY_POOL=512MiB"});
  const auto connect = [&] { return Client({{daemon.address()}}); };
  const Client client = connect();
  std::vector<Bytes> messages;
  std::vector<StreamSpec> specs;
  for (size_t i = 0; i < kWriters; ++i) {
    const Signal& signal = setup.signals[i % setup.signals.size()];
    messages.push_back(signal.repeated(rows_per_frame(signal.description)));
    specs.push_back(spec_of(signal, i, {{"shannon"}, "4096", i % 2 == 0 ? "" : "1"}));
    require(client.create_stream(specs.back()).status());
  }
  const IdleConnections idle(daemon.address());
  std::promise<void> over;
  const auto stall = [until = over.get_future().share()](const auto&) {
    until.wait();
    return Status(Code::kCancelled, "");
  };
  auto subscriber = std::async(
      std::launch::async, [&] { return connect().subscribe("load/*", {}, {.on_results = stall}); });
  auto reader = std::async(std::launch::async, [&] {
    return connect().read("load/0", {.follow = true}, {.on_rows = stall});
  });
  const auto healthy = value_of(client.open_writer({{"healthy", SampleType::kU8, {{}}}}));
  const std::vector<double> calm = healthy_acks(client, *healthy, Deadline::clock::now() + 1s);
  require(client.delete_stream("healthy"));
  const auto pressed = value_of(client.open_writer({{"healthy", SampleType::kU8, {{}}}}));

  const Deadline stop =
      Deadline::clock::now() + std::chrono::milliseconds(std::lround(10'000 * setup.seconds));
  const auto running = [&] { return Deadline::clock::now() < stop; };
  // gRPC resets calls when their unread messages pass its quota. Those writers come straight back.
  std::atomic<size_t> calls = 0;
  std::vector<std::future<void>> sending;
  for (size_t i = 0; i < kWriters; ++i) {
    sending.push_back(std::async(std::launch::async, [&, i] {
      for (; running(); ++calls) {
        RawWriter writer(daemon.address(), specs[i], stop);
        writer.align(rows_per_frame(specs[i].description));
        while (writer.send(messages[i])) {
        }
      }
    }));
  }
  auto timing =
      std::async(std::launch::async, [&] { return healthy_acks(client, *pressed, stop); });
  double peak = 0;
  for (; running(); std::this_thread::sleep_for(10ms))
    peak = std::max(peak, daemon.resident_bytes());
  const ptrdiff_t left_idle = idle.still_open();
  over.set_value();
  for (auto& one : sending) one.get();
  const std::vector<double> acks = timing.get();

  const auto milliseconds = [](double seconds) { return fmt::format("{:.1f} ms", seconds * 1e3); };
  report("peak memory, less the CUDA runtime", fmt::format("{:.0f} MiB", (peak - runtime) / kMiB),
         fmt::format("pool {:.0f} MiB; runtime {:.0f} MiB", kPool / kMiB, runtime / kMiB),
         verdict(peak - runtime <= kPool + 512 * kMiB, "the pool plus 512 MiB"));
  report("a healthy stream's durable ack, median", milliseconds(acks[acks.size() / 2]),
         "with no load " + milliseconds(calm[calm.size() / 2]));
  report(fmt::format("  worst of {}", acks.size()), milliseconds(acks.back()),
         "with no load " + milliseconds(calm.back()), verdict(acks.back() <= 0.25, "250 ms"));
  report("accepted meanwhile", format_size(verify_load(client, messages)),
         fmt::format("{} calls reset; {} idle connections left", calls - kWriters, left_idle));
}

}  // namespace hartley::bench
