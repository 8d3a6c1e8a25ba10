#include "cli/bench_report.h"

#include "cli/command.h"
#include "kernels/codec/frame.h"

namespace hartley::cli {
namespace {

constexpr std::array<std::pair<const char*, double>, 5> kQuantiles = {
    {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p99.9", 0.999}, {"max", 1}}};

double milliseconds(Duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

auto stages_of(const LoadReport& report) {
  return std::array{std::pair("accepted", &report.accepted), std::pair("durable", &report.durable),
                    std::pair("result", &report.results)};
}

// A second, in the chunks that fell due.
double offered_bytes(const LoadOptions& load, const LoadReport& report) {
  const uint64_t rows = report.rows + report.unsent_chunks * load.chunk_rows;
  return static_cast<double>(rows * load.spec.description.row_bytes()) /
         std::min(std::chrono::duration<double>(load.duration).count(), report.seconds);
}

void print_json(const LoadOptions& load, const LoadReport& report) {
  std::string latencies;
  for (const auto& [stage, times] : stages_of(report)) {
    if (times->count() == 0) continue;
    latencies +=
        fmt::format(R"({}"{}":{{"count":{})", latencies.empty() ? "" : ",", stage, times->count());
    for (const auto& [name, share] : kQuantiles)
      latencies += fmt::format(R"(,"{}":{})", name, milliseconds(times->quantile(share)));
    latencies += "}";
  }
  fmt::print(R"({{"streams":{},"connections":{},"chunk_rows":{},"rows":{},"bytes":{},"seconds":{},)"
             R"("bytes_per_second":{},"offered_bytes_per_second":{},"ratio":{},)"
             R"("unsent_chunks":{},"verified_rows":{},"latency_ms":{{{}}}}})"
             "\n",
             load.streams, load.connections, load.chunk_rows, report.rows, report.bytes,
             report.seconds, static_cast<double>(report.bytes) / report.seconds,
             load.rate > 0 ? json_number(offered_bytes(load, report)) : "null",
             json_number(report.ratio), report.unsent_chunks, report.verified_rows, latencies);
}

void print_summary(const LoadOptions& load, const LoadReport& report) {
  const double speed = static_cast<double>(report.bytes) / report.seconds;
  fmt::print(
      "throughput  {:.4g} MB/s{}, {:.0f} rows/s\n", speed / 1e6,
      load.rate > 0 ? fmt::format(" of {:.4g} offered", offered_bytes(load, report) / 1e6) : "",
      static_cast<double>(report.rows) / report.seconds);
  fmt::print("ratio       {:.2f}\nverified    {} rows, read back\n\n", report.ratio,
             report.verified_rows);
  std::vector<std::vector<std::string>> table = {{"latency (ms)", "count"}};
  for (const auto& [name, share] : kQuantiles) table[0].emplace_back(name);
  for (const auto& [stage, times] : stages_of(report)) {
    if (times->count() == 0) continue;
    table.push_back({stage, std::to_string(times->count())});
    for (const auto& [name, share] : kQuantiles)
      table.back().push_back(fmt::format("{:.2f}", milliseconds(times->quantile(share))));
  }
  print_table(table);
}

void warn(const LoadOptions& load, const LoadReport& report) {
  if (report.unsent_chunks > 0) {
    say("hartley: the daemon did not keep up: {} went unsent, and the worst latencies are at least "
        "those shown",
        counted(report.unsent_chunks, "chunk"));
  }
  if (load.rate == 0 && report.rows < load.streams * load.chunk_rows)
    say("hartley: some streams got no rows; raise --duration");
  if (report.bytes / load.streams < kFrameBytes / 4)
    say("hartley: the run ended every frame early, so a longer one has a better ratio");
  if (load.rate > 0 && report.results.count() == 0)
    say("hartley: no window was full, so results were not timed");
}

}  // namespace

void print_report(Style style, const LoadOptions& load, const LoadReport& report) {
  (style == Style::kJson ? print_json : print_summary)(load, report);
  warn(load, report);
}

}  // namespace hartley::cli
