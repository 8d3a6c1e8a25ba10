#include "harness.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <random>

#include "kernels/core/error.h"
#include "kernels/core/sample.h"
#include "kernels/core/text.h"
#include "process.h"

namespace hartley::bench {
namespace {

Signal simulated(SampleType type, uint32_t channels) {
  Signal signal{fmt::format("simulated.{}x{}", name_of(type), channels),
                {.type = type, .channels = std::vector<Channel>(channels)}};
  std::mt19937 random(1);
  std::normal_distribution<double> noise(0, 4);
  signal.samples.resize(size_t{signal.description.row_bytes()} << 16);
  with_type(type, [&]<typename T>(T) {
    for (size_t i = 0; i < signal.samples.size() / sizeof(T); ++i) {
      const size_t row = i / channels;
      const double value = 120 + 80 * std::sin(static_cast<double>(row) / 40) + noise(random);
      store(static_cast<T>(value), &signal.samples[i * sizeof(T)]);
    }
  });
  return signal;
}

}  // namespace

Bytes Signal::repeated(uint64_t rows) const {
  Bytes bytes(rows * description.row_bytes());
  for (size_t at = 0; at < bytes.size(); at += samples.size()) {
    std::memcpy(&bytes[at], samples.data(), std::min(samples.size(), bytes.size() - at));
  }
  return bytes;
}

std::vector<Signal> load_signals(const std::string& folder) {
  if (folder.empty()) {
    return {simulated(SampleType::kU8, 1), simulated(SampleType::kI16, 2),
            simulated(SampleType::kF32, 3)};
  }
  std::vector<Signal> signals;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".raw") continue;
    Signal& signal = signals.emplace_back(Signal{entry.path().stem()});
    const auto shape = split(split(signal.name, '.').back(), 'x');
    require(shape.size() == 2, signal.name + " is not named name.<type>x<channels>.raw");
    signal.description.type = value_of(parse_sample_type(shape[0]));
    signal.description.channels.resize(parse_count(shape[1]).value_or(1));
    std::ifstream file(entry.path(), std::ios::binary);
    signal.samples.assign(std::istreambuf_iterator<char>(file), {});
    const size_t row_bytes = signal.description.row_bytes();
    require(row_bytes > 0 && !signal.samples.empty() && signal.samples.size() % row_bytes == 0,
            signal.name + " does not hold whole rows");
  }
  require(!signals.empty(), folder + " holds no .raw signals");
  std::ranges::sort(signals, {}, &Signal::name);
  return signals;
}

Signal skewed_bytes() {
  Signal signal{"skewed.u8x1", {.channels = std::vector<Channel>(1)}, Bytes(size_t{1} << 20)};
  std::mt19937 random(1);
  std::geometric_distribution<int> draw(0.8);
  for (uint8_t& byte : signal.samples) byte = static_cast<uint8_t>(draw(random));
  return signal;
}

void plot(const Setup& setup, Point point) { setup.points.push_back(std::move(point)); }

void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error(what);
}

void require(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double geometric_mean(const std::vector<double>& values) {
  double logs = 0;
  for (const double value : values) logs += std::log(value);
  return std::exp(logs / static_cast<double>(values.size()));
}

double plain_entropy(ByteView bytes) {
  std::array<double, 256> counts{};
  for (const uint8_t byte : bytes) ++counts[byte];
  double entropy = 0;
  for (const double count : counts) {
    const double share = count / static_cast<double>(bytes.size());
    if (count > 0) entropy -= share * std::log2(share);
  }
  return entropy;
}

Result<std::string> find_peer_script(const Setup& setup, const std::string& name) {
  namespace fs = std::filesystem;
  std::vector<fs::path> folders = {setup.scripts};
  for (fs::path folder : {fs::path(setup.self).parent_path(), fs::current_path()}) {
    for (; folder.has_relative_path(); folder = folder.parent_path())
      folders.push_back(folder / "bench");
  }
  const auto found = std::ranges::find_if(
      folders, [&](const fs::path& folder) { return fs::exists(folder / name); });
  if (found == folders.end())
    return error(Code::kNotFound, "bench/{} was not found; give --scripts", name);
  return fs::absolute(*found / name).string();
}

Result<std::string> run_peer_script(const Setup& setup, const std::string& name,
                                    std::vector<std::string> arguments, ByteView input) {
  constexpr int kModuleMissing = 3;
  HARTLEY_ASSIGN(const std::string script, find_peer_script(setup, name));
  arguments.insert(arguments.begin(), {setup.python, script});
  HARTLEY_ASSIGN(const Exit exit, run_program(std::move(arguments), input));
  if (exit.status == kModuleMissing) return error(Code::kNotFound, "{}", trim(exit.output));
  require(exit.status == 0, name + " failed");
  return exit.output;
}

void heading(const std::string& text) { fmt::print("\n{}\n", text); }

void report(const std::string& what, const std::string& figure, const std::string& baseline,
            const std::string& verdict) {
  const std::string line = fmt::format("{:<30} {:<22} {:<34} {}", what, figure, baseline, verdict);
  fmt::print("  {}\n", trim(line));
  std::fflush(stdout);
}

std::string verdict(bool met, const std::string& target) {
  return (met ? "meets " : "MISSES ") + target;
}

std::string gigabytes_per_second(double bytes_per_second) {
  return fmt::format("{:.4g} GB/s", bytes_per_second / 1e9);
}

}  // namespace hartley::bench
