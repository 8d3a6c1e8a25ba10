#include <unistd.h>

#include <cmath>
#include <csignal>
#include <numbers>
#include <random>

#include "cli/bench_report.h"
#include "cli/options.h"
#include "daemon/store/records.h"
#include "load/load.h"

namespace hartley::cli {
namespace {

constexpr uint64_t kMostSignalBytes = uint64_t{64} << 20;
// A frame ends at each lap of the signal.
constexpr uint64_t kLeastSignalBytes = uint64_t{16} << 10;
constexpr uint64_t kMostChunkBytes = uint64_t{2} << 20;
constexpr uint64_t kMostStreams = 100'000;
constexpr uint64_t kMostConnections = 256;
// A connection carries about a GB/s, or this many slow streams.
constexpr uint64_t kFastConnections = 8;
constexpr uint64_t kStreamsPerConnection = 2500;
// Beyond this the schedule itself takes a core.
constexpr double kMostChunksPerSecond = 1e7;

std::atomic<bool> is_interrupted = false;

// Only Ctrl-C comes twice on purpose.
void interrupt(int signal) {
  constexpr std::string_view kWord =
      "\nhartley: waiting for the daemon to finish; Ctrl-C now leaves the streams\n";
  if (!is_interrupted.exchange(true))
    std::ignore = write(STDERR_FILENO, kWord.data(), kWord.size());
  if (signal == SIGINT) std::signal(SIGINT, SIG_DFL);
}

// Three axes of vibration: two tones and noise.
void simulate(LoadOptions& load) {
  constexpr size_t kRows = size_t{1} << 20;
  load.spec.description = {.type = SampleType::kI16, .channels = {{"x"}, {"y"}, {"z"}}};
  std::minstd_rand random(1);
  std::normal_distribution noise(0.0, 12.0);
  ByteWriter signal(load.signal);
  for (size_t row = 0; row < kRows; ++row) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(row) / 431.7;
    for (const double axis : {1, 2, 3}) {
      signal.fixed(static_cast<int16_t>(3000 / axis * std::sin(angle + axis) +
                                        400 * std::sin(7.3 * axis * angle) + noise(random)));
    }
  }
}

Status read_signal(const InputOptions& input, LoadOptions& load) {
  HARTLEY_ASSIGN(const InputOptions::Opened opened, input.open());
  while (load.signal.size() < kMostSignalBytes) {
    HARTLEY_ASSIGN(const RowBlock block, opened.source->next());
    if (block.rows == 0) break;
    ByteWriter(load.signal).raw(block.samples);
  }
  if (load.signal.size() < kLeastSignalBytes) {
    return error(Code::kUsage, "{} has {} of rows; a signal needs {} or more", opened.input->name(),
                 format_size(load.signal.size()), format_size(kLeastSignalBytes));
  }
  if (load.signal.size() < kFrameBytes / 4)
    say("hartley: the signal is far shorter than a frame, which lowers the speed and the ratio");
  const Description& found = opened.source->description();
  load.spec.description = {.type = found.type, .channels = found.channels};
  if (found.clock.kind == Clock::Kind::kRate)
    load.spec.description.clock = {Clock::Kind::kRate, found.clock.rate, true};
  return {};
}

struct Bench {
  InputOptions input;
  ServerOptions server;
  StreamSpec spec;
  std::string streams = "8";
  std::string connections;
  std::string chunk_rows;
  std::string duration = "10s";
  std::string format = "table";
  bool shares_memory = false;
  bool keeps = false;

  Status run() {
    HARTLEY_ASSIGN(const Style style, parse_style(format, false));
    HARTLEY_ASSIGN(LoadOptions load, plan());
    say("{}/*: {} of {} x {} on {}{}, in chunks of {}, for {}", load.spec.description.name,
        counted(load.streams, "stream"), name_of(load.spec.description.type),
        load.spec.description.channels.size(), counted(load.connections, "connection"),
        load.shares_memory ? " with shared memory" : "", counted(load.chunk_rows, "row"),
        format_duration(load.duration));
    bool has_started = false;
    load.on_start = [&] { has_started = true; };
    load.stop = &is_interrupted;
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, interrupt);
    const Result<LoadReport> report = run_load(load);
    if (report.ok()) print_report(style, load, *report);
    const Status printed = flush_output();
    if (!keeps && load.streams > kStreamsPerConnection) say("deleting the streams");
    Status deleted = keeps ? Status() : delete_load_streams(load);
    if (has_started && (keeps || !deleted.ok()))
      say("hartley: the streams {0}/* are left; hartley streams delete '{0}/*' --all removes them",
          load.spec.description.name);
    HARTLEY_TRY(report.status());
    HARTLEY_TRY(printed);
    return deleted;
  }

  Result<LoadOptions> plan() {
    LoadOptions load{.spec = spec, .shares_memory = shares_memory};
    HARTLEY_ASSIGN(load.client, server.resolve());
    HARTLEY_ASSIGN(load.streams, parse_option_count("--streams", streams, 1, kMostStreams));
    const Result<Duration> span = parse_duration(duration);
    HARTLEY_TRY(span.status().at("--duration"));
    if (*span <= Duration() || *span > std::chrono::days(365))
      return error(Code::kUsage, "--duration must be more than 0 and at most 365d");
    load.duration = *span;
    Clock clock;
    if (!input.rate.empty()) {
      const Result<Rate> rate = parse_rate(std::exchange(input.rate, {}));
      HARTLEY_TRY(rate.status().at("--rate"));
      clock = {Clock::Kind::kRate, *rate, true};
      load.rate = rate->hertz();
    }
    if (!input.path.empty()) {
      HARTLEY_TRY(read_signal(input, load));
    } else if ((input.type + input.channels + input.columns + input.format).empty()) {
      simulate(load);
    } else {
      return error(Code::kUsage, "the options that describe a signal need its FILE");
    }
    if (load.rate > 0) load.spec.description.clock = clock;
    load.spec.description.name = fmt::format("bench/{:08x}", random_number() >> 32);
    HARTLEY_TRY(plan_chunks(load));
    return load;
  }

  Status plan_chunks(LoadOptions& load) const {
    const Description& description = load.spec.description;
    const auto full = static_cast<double>(rows_per_frame(description));
    load.chunk_rows =
        static_cast<uint64_t>(std::clamp(load.rate > 0 ? load.rate / 10 : full, 1.0, full));
    if (!chunk_rows.empty()) {
      HARTLEY_ASSIGN(load.chunk_rows,
                     parse_option_count("--chunk-rows", chunk_rows, 1,
                                        kMostChunkBytes / description.row_bytes()));
    }
    const double chunks = load.rate / static_cast<double>(load.chunk_rows);
    if (chunks * load.streams > kMostChunksPerSecond)
      return error(Code::kUsage, "that is over 10 million chunks a second; raise --chunk-rows");
    if (load.rate > 0 && chunks * std::chrono::duration<double>(load.duration).count() < 1)
      return error(Code::kUsage, "no stream would fill a chunk; raise --duration or --rate");
    const bool is_slow = load.rate > 0 && load.rate * load.streams * description.row_bytes() < 1e8;
    load.connections = is_slow ? ceil_div<uint64_t>(load.streams, kStreamsPerConnection)
                               : std::min<uint64_t>(load.streams, kFastConnections);
    if (connections.empty()) return {};
    HARTLEY_ASSIGN(load.connections,
                   parse_option_count("--connections", connections, 1, kMostConnections));
    return {};
  }
};

}  // namespace

void add_bench(Command& root) {
  Command command = root.add("bench", "Load a daemon, and report its throughput and latency",
                             "hartley bench --streams 1000 --rate 100 --duration 30s");
  Bench& bench = command.runs<Bench>();
  command.argument("FILE", bench.input.path,
                   "The signal: a file as for push (default: simulated vibration)", false);
  command.option("--streams", "N", bench.streams, "How many (default 8)");
  command.option("--rate", "HZ", bench.input.rate,
                 "Each stream's rows per second (default: as many as the daemon takes)");
  command.option("--chunk-rows", "N", bench.chunk_rows,
                 "The rows in a chunk (default: those of 100 ms, up to 1 MiB)");
  command.option("--duration", "DURATION", bench.duration, "How long to send (default 10s)");
  command.option(
      "--connections", "N", bench.connections,
      "Up to 256. More than the streams spreads each over several (default: by the load)");
  command.flag("--shared-memory", bench.shares_memory, "Send through it, to a server at unix:PATH");
  declare_measures(command, bench.spec.measures);
  command.option("--codec", "SPEC", bench.spec.codec, kCodecHelp);
  bench.input.declare_shape(command);
  command.flag("--keep-streams", bench.keeps, "Do not delete the streams afterwards");
  command.option("--format", "FORMAT", bench.format, "table (the default) or json");
  bench.server.declare(command);
}

}  // namespace hartley::cli
