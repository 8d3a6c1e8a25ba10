// Many slow streams.
#include <csignal>
#include <thread>

#include "servers.h"

namespace hartley::bench {
namespace {

// In chunks of 10 rows. Its last rows stay in the journal.
LoadOptions sensors(const Signal& signal, const ServerProcess& daemon, uint32_t streams,
                    double rate, double seconds) {
  LoadOptions load = load_of(daemon.address(), signal, seconds);
  load.spec.description.clock = {Clock::Kind::kRate, {static_cast<uint64_t>(rate), 1}, true};
  load.streams = streams;
  load.connections = 4;
  load.chunk_rows = 10;
  load.rate = rate;
  load.flushes = false;
  return load;
}

// Gives the cores that the daemon used meanwhile.
double run_timed(const ServerProcess& daemon, LoadOptions load, LoadReport& found) {
  double used = 0;
  load.on_start = [&] { used = -daemon.cpu_seconds(); };
  load.on_kept = [&] { used += daemon.cpu_seconds(); };
  found = value_of(run_load(load));
  require(found.verified_rows > 0, "nothing was left to verify");
  return used / found.seconds;
}

double nanoseconds_per_row(double cores, const LoadReport& found) {
  return 1e9 * cores * found.seconds / static_cast<double>(found.rows);
}

// The rows that are durable, and those of them that are in frames.
std::pair<uint64_t, uint64_t> count_rows(const ServerProcess& daemon) {
  std::pair<uint64_t, uint64_t> rows;
  for (const StreamInfo& stream : value_of(Client({{daemon.address()}}).list_streams())) {
    rows.first += stream.durable.value;
    rows.second += stream.framed.value;
  }
  return rows;
}

// Gives what a row took.
double report_sensors(const Setup& setup, const Signal& signal, double seconds) {
  heading(fmt::format("10,000 streams of {}, {} x {}, at 100 Hz in chunks of 100 ms, for {:.0f} s",
                      signal.name, name_of(signal.description.type),
                      signal.description.channels.size(), seconds));
  LoadReport found;
  ServerProcess daemon = start_daemon(setup, {});
  const double cores = run_timed(daemon, sensors(signal, daemon, 10'000, 100, seconds), found);
  const double p99 = milliseconds(found.durable, 0.99);
  const double peak = daemon.peak_resident_bytes() / (1 << 20);
  report("durable ack", fmt::format("p99 {:.1f} ms", p99),
         fmt::format("median {:.1f}, worst {:.0f}", milliseconds(found.durable, 0.5),
                     milliseconds(found.durable, 1)),
         verdict(p99 < 50, "50 ms"));
  report("rows in frames by the end",
         fmt::format("{}%", 100 * count_rows(daemon).second / found.rows));
  report("peak resident", fmt::format("{:.0f} MiB", peak), "", verdict(peak < 2048, "2 GiB"));
  report("cores", fmt::format("{:.2f}", cores), "", verdict(cores < 4, "4"));
  const double ready = daemon.restart(SIGKILL);
  require(count_rows(daemon).first == found.rows, "acknowledged rows were lost");
  report("ready after kill -9", fmt::format("{:.2f} s", ready), "", verdict(ready <= 5, "5 s"));
  return nanoseconds_per_row(cores, found);
}

}  // namespace

void bench_sensors(const Setup& setup) {
  const double seconds = 60 * setup.seconds;
  const std::vector<const Signal*> signals = with_three_channels(setup);
  const double cost = report_sensors(setup, *signals.front(), seconds);
  for (const double rate : {100, 1000}) {
    const ServerProcess daemon = start_daemon(setup, {});
    LoadReport found;
    const double cores =
        run_timed(daemon, sensors(*signals.front(), daemon, 1000, rate, seconds / 2), found);
    const double fewer = nanoseconds_per_row(cores, found);
    report("a row takes", fmt::format("{:.0f} ns", cost),
           fmt::format("1,000 at {} Hz: {:.0f} ns", rate, fewer),
           verdict(cost <= 1.3 * fewer, "130%"));
  }
  if (signals.size() > 1) report_sensors(setup, *signals.back(), seconds);
}

void bench_idle(const Setup& setup) {
  heading("1,000 open streams with rows in the journal, and nothing coming");
  const ServerProcess daemon = start_daemon(setup, {});
  LoadOptions load = sensors(*with_three_channels(setup).front(), daemon, 1000, 100, 1);
  load.connections = 100;
  double share = 0;
  load.on_kept = [&] {
    // The store tidies up once it is quiet.
    std::this_thread::sleep_for(std::chrono::seconds(2));
    const double before = daemon.cpu_seconds();
    const double took = seconds_of(
        [&] { std::this_thread::sleep_for(std::chrono::duration<double>(10 * setup.seconds)); });
    share = 100 * (daemon.cpu_seconds() - before) / took;
  };
  require(value_of(run_load(load)).verified_rows > 0, "nothing was left to verify");
  report("of a core", fmt::format("{:.2f}%", share), "", verdict(share < 1, "1%"));
}

}  // namespace hartley::bench
