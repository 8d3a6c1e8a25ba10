#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <fstream>

#include "chart.h"
#include "daemon/rpc/tuning.h"
#include "engine/engine.h"
#include "harness.h"
#include "kernels/core/error.h"

namespace hartley::bench {
namespace {

struct Benchmark {
  std::string name;
  bool needs_gpu;
  void (*run)(const Setup&);
};

void bench_python(const Setup& setup) {
  heading("The Python package, and tables");
  const Result<std::string> output = run_peer_script(setup, "python_bench.py", {setup.daemon}, {});
  fmt::print("{}\n", output.ok() ? *output : output.status().message());
}

void bench_history(const Setup& setup) {
  heading("Views of a billion rows, and the list of 10,000 streams");
  const Result<std::string> output =
      run_peer_script(setup, "history_bench.py", {setup.daemon, setup.folder}, {});
  fmt::print("{}\n", output.ok() ? *output : output.status().message());
}

void bench_cluster(const Setup& setup) {
  heading("One daemon on three NATS servers, and a cluster's recovery from faults");
  std::vector<std::string> arguments;
  if (!setup.folder.empty()) {
    for (const auto& file : std::filesystem::directory_iterator(setup.folder)) {
      if (file.path().extension() == ".raw") arguments.push_back(file.path());
    }
  }
  std::ranges::sort(arguments);
  arguments.insert(arguments.begin(), setup.daemon);
  const Result<std::string> output = run_peer_script(setup, "cluster_bench.py", arguments, {});
  fmt::print("{}\n", output.ok() ? *output : output.status().message());
}

int run(int argc, char** argv) {
  const Benchmark benchmarks[] = {
      {"histogram", true, bench_histogram}, {"window", true, bench_window},
      {"lanes", true, bench_lanes},         {"codec", false, bench_codec},
      {"codec-gpu", true, bench_codec_gpu}, {"coders-gpu", true, bench_coders_gpu},
      {"ingest", false, bench_ingest},      {"ack", false, bench_ack},
      {"overload", false, bench_overload},  {"measures", false, bench_measures},
      {"lz76", false, bench_lz76},          {"scaling", false, bench_scaling},
      {"sort", true, bench_sort},           {"shared", false, bench_shared},
      {"latency", false, bench_latency},    {"read", false, bench_read},
      {"growth", false, bench_growth},      {"sensors", false, bench_sensors},
      {"idle", false, bench_idle},          {"python", false, bench_python},
      {"history", false, bench_history},    {"cluster", false, bench_cluster},
      {"composed", false, bench_composed},
  };
  Setup setup;
  std::string chart;
  std::vector<std::string> only;
  std::vector<std::string> names;
  for (const Benchmark& benchmark : benchmarks) names.push_back(benchmark.name);
  CLI::App app("Times Hartley beside its baselines, and verifies the output.");
  app.add_option("folder", setup.folder,
                 "Signals named name.<type>x<channels>.raw; simulated if absent")
      ->check(CLI::ExistingDirectory);
  app.add_option("--only", only, "Benchmarks to run")->delimiter(',')->check(CLI::IsMember(names));
  app.add_option("--seconds", setup.seconds,
                 "How long each load runs; a codec gets a third of it for each signal, each way");
  app.add_option("--text", setup.texts, "Files of text, for block sorting")
      ->check(CLI::ExistingFile);
  app.add_option("--image", setup.images, "A signal that is of images, as NAME=WIDTHxHEIGHT");
  app.add_option("--chart", chart, "An SVG file to draw the codecs' ratio against speed in");
  app.add_option("--python", setup.python, "The interpreter that has bench/requirements.txt")
      ->capture_default_str();
  app.add_option("--scripts", setup.scripts, "The folder of the peers' Python scripts")
      ->check(CLI::ExistingDirectory);
  std::string role;
  app.add_option("--role", role)->group("");
  CLI11_PARSE(app, argc, argv);

  tune_allocator();
  tune_grpc();
  if (role == "cuda") create_cuda_context();
  if (!role.empty()) serve_baseline();
  setup.signals = load_signals(setup.folder);
  setup.self = std::filesystem::read_symlink("/proc/self/exe");
  setup.daemon = std::filesystem::path(setup.self).replace_filename("hartley");
  const std::string signals = fmt::format("{} {} signals", setup.signals.size(),
                                          setup.folder.empty() ? "simulated" : "recorded");
  {
    const auto engine = value_of(Engine::start({.pool_bytes = size_t{16} << 20}));
    setup.has_gpu = engine->gpu_state() == GpuState::kReady;
    fmt::print("{} cores; GPU: {}; {}\n", available_cores(), engine->gpu_note(), signals);
  }
  for (const Benchmark& benchmark : benchmarks) {
    if (!only.empty() && std::ranges::find(only, benchmark.name) == only.end()) continue;
    if (benchmark.needs_gpu && !setup.has_gpu) {
      heading(benchmark.name + ": skipped, no GPU");
    } else {
      benchmark.run(setup);
    }
  }
  if (chart.empty()) return 0;
  const std::string picture = draw_chart(setup.points, "Geometric means over " + signals);
  require((std::ofstream(chart) << picture).flush().good(), "cannot write " + chart);
  return 0;
}

}  // namespace
}  // namespace hartley::bench

int main(int argc, char** argv) {
  try {
    return hartley::bench::run(argc, argv);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "hartley_bench: %s\n", failure.what());
    return 1;
  }
}
