// The measures on one core and on the GPU, beside the Python packages that people use for them.
#include "kernels/core/error.h"
#include "kernels/core/text.h"
#include "measure_runs.h"

namespace hartley::bench {
namespace {

constexpr size_t kCpuBytes = size_t{32} << 20;
constexpr size_t kGpuBytes = size_t{256} << 20;
constexpr double kShareOfBus = 0.7;

struct Case {
  std::string work;  // As the peer's script calls it.
  std::string spec;
  std::string peer;
  uint32_t window;
  double cpu_times;
  double gpu_times;  // 0 if there is no target from the host.
  std::vector<double> edges;
};

Result<Timed> run_peer(const Setup& setup, const Case& own, ByteView samples) {
  std::vector<std::string> arguments = {own.work, std::to_string(own.window)};
  for (const double edge : own.edges) arguments.push_back(fmt::format("{}", edge));
  HARTLEY_ASSIGN(const std::string output,
                 run_peer_script(setup, "measures_peer.py", arguments, samples));
  Timed timed;
  for (const std::string_view word : split(trim(output), ' '))
    timed.values.push_back(std::stod(std::string(word)));
  timed.seconds = timed.values.at(0);
  timed.values.erase(timed.values.begin());
  return timed;
}

class Comparer {
 public:
  explicit Comparer(const Setup& setup)
      : setup_(setup),
        cpu_(start_engine(DeviceChoice::kCpu)),
        gpu_(setup.has_gpu ? start_engine(DeviceChoice::kGpu) : nullptr),
        bus_(setup.has_gpu ? pinned_copy_speed() : 0) {}

  // With `alone`, each window is a call of its own.
  void compare(const Case& own, std::span<const float> values, bool alone) {
    const size_t each = alone ? own.window : values.size();
    double on_cpu = 0;
    double on_gpu = 0;
    const Result<Timed> peer = run_peer(setup_, own, bytes_in(values));
    for (size_t first = 0; first < values.size(); first += each) {
      const ByteView samples = bytes_in(values.subspan(first, each));
      const Timed cpu = time_measure(*cpu_, own.spec, SampleType::kF32, samples, own.window,
                                     alone ? 0 : kCpuBytes);
      on_cpu += cpu.seconds;
      if (peer.ok())
        require_alike(cpu.values, std::span(peer->values).subspan(first / each, cpu.values.size()),
                      own.work);
      if (!gpu_) continue;
      const Timed gpu = time_measure(*gpu_, own.spec, SampleType::kF32, samples, own.window,
                                     alone ? 0 : kGpuBytes);
      require_alike(gpu.values, cpu.values, own.work + " on the GPU");
      on_gpu += gpu.seconds;
    }
    const double windows = static_cast<double>(values.size()) / own.window;
    const auto line = [&](const char* device, double seconds, double target, double bus) {
      const double speed = static_cast<double>(values.size_bytes()) / seconds;
      const std::string figure =
          fmt::format("{}, {:.3g} GB/s", seconds_text(seconds / windows), speed / 1e9);
      if (!peer.ok())
        return report(own.work + device, figure, "skipped: " + peer.status().message());
      const double gain = peer->seconds / seconds;
      const bool fills_bus = gain < target && bus > 0 && speed >= kShareOfBus * bus;
      report(own.work + device, figure,
             fmt::format("{:.3g} times {}'s {}", gain, own.peer,
                         seconds_text(peer->seconds / windows)),
             target == 0 ? ""
             : fills_bus ? verdict(true, "70% of the bus")
                         : verdict(gain >= target, fmt::format("{} times", target)));
    };
    line(", one core", on_cpu, own.cpu_times, 0);
    if (gpu_) line(", GPU", on_gpu, own.gpu_times, bus_);
  }

  double bus() const { return bus_; }

 private:
  const Setup& setup_;
  const std::unique_ptr<Engine> cpu_;
  const std::unique_ptr<Engine> gpu_;
  const double bus_;
};

}  // namespace

void bench_measures(const Setup& setup) {
  constexpr uint32_t kLong = 60'000;
  constexpr uint32_t kShort = 4096;
  constexpr uint32_t kHistogram = 1U << 19;
  Comparer comparer(setup);
  heading("Measures from f32 in pinned memory to results on the host, for one window");
  if (setup.has_gpu) report("a plain pinned copy", gigabytes_per_second(comparer.bus()));
  const std::vector<float> few = windows_of(setup, kLong, 2);
  for (const char* name : {"sample", "approximate"})
    comparer.compare({name, name, "antropy", kLong, 3, 300}, few, true);
  const std::vector<float> many = windows_of(setup, kShort, 512);
  comparer.compare({"permutation", "permutation", "antropy", kShort, 30, 500}, many, false);
  comparer.compare({"spectral", "spectral", "antropy", kShort, 1.5, 100}, many, false);
  comparer.compare({"differential", "differential", "SciPy", kShort, 1.5, 100}, many, false);
  for (const bool are_equal : {true, false}) {
    comparer.compare({are_equal ? "equal" : "uneven", histogram_spec(are_equal), "NumPy",
                      kHistogram, 3, 0, edges_of(are_equal)},
                     standard_values(setup), false);
  }
}

}  // namespace hartley::bench
