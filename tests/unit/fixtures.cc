#include "fixtures.h"

#include <fstream>

#include <hwy/targets.h>

#include <algorithm>

namespace hartley::testing {
namespace {

template <typename T>
T extreme(Random& random) {
  using Limits = std::numeric_limits<T>;
  const T choices[] = {Limits::lowest(),
                       Limits::max(),
                       T{0},
                       static_cast<T>(-T{0}),
                       Limits::denorm_min(),
                       Limits::infinity(),
                       Limits::quiet_NaN(),
                       static_cast<T>(-Limits::infinity()),
                       T{1}};
  return choices[random() % std::size(choices)];
}

template <typename T>
T next_sample(Signal signal, int64_t& level, Random& random) {
  const uint64_t bits = random();
  switch (signal) {
    case Signal::kConstant:
      return static_cast<T>(level);
    case Signal::kWalk:
      level += static_cast<int64_t>(bits % 21) - 10;
      return std::is_floating_point_v<T> ? static_cast<T>(level) / 10 : static_cast<T>(level);
    case Signal::kFewValues:
      return static_cast<T>(bits % 7 * 3);
    case Signal::kBursts: {
      const uint64_t burst = random() % 4 == 0 ? bits >> (random() % 64) : bits % 3;
      return load<T>(&burst);
    }
    case Signal::kNoise:
      return load<T>(&bits);
    default:
      return extreme<T>(random);
  }
}

}  // namespace

Description describe(SampleType type, uint32_t channels, Clock clock) {
  return {.type = type, .channels = std::vector<Channel>(channels), .clock = clock};
}

RowBlock make_rows(const Description& description, Signal signal, uint64_t rows, Random& random) {
  RowBlock block{.rows = rows, .samples = Bytes(rows * description.row_bytes())};
  std::vector<int64_t> levels(description.channel_count(), 100);
  with_type(description.type, [&]<typename T>(T) {
    for (size_t i = 0; i < rows * levels.size(); ++i) {
      store(next_sample<T>(signal, levels[i % levels.size()], random),
            &block.samples[i * sizeof(T)]);
    }
  });
  for (int64_t time = 1'700'000'000'000'000'000;
       description.timestamped() && block.times.size() < rows;) {
    time += static_cast<int64_t>(random() % 1000) - 50;
    block.times.push_back(time);
  }
  return block;
}

::testing::AssertionResult is_ok(const Status& status) {
  return ::testing::AssertionResult(status.ok()) << status.message();
}

::testing::AssertionResult fails_with(const Status& status, Code code, std::string_view words) {
  return ::testing::AssertionResult(status.code() == code &&
                                    status.message().find(words) != std::string::npos)
         << "code " << static_cast<int>(status.code()) << ": " << status.message();
}

Engine* engine_on(Device device) {
  const auto start = [](DeviceChoice choice) -> Engine* {
    // A GPU failure must fail the test, not hide behind the CPU's correct answer.
    auto engine = Engine::start(
        {.device = choice,
         .pool_bytes = size_t{256} << 20,
         .on_gpu_failure = [](const Status& status) { ADD_FAILURE() << status.message(); }});
    return engine.ok() ? (*engine).release() : nullptr;
  };
  static Engine* const cpu = start(DeviceChoice::kCpu);
  static Engine* const gpu = start(DeviceChoice::kGpu);
  return device == Device::kGpu ? gpu : cpu;
}

void OnEachDevice::SetUp() {
  if (engine_on(GetParam()) == nullptr) GTEST_SKIP() << "skipped: no GPU";
}

void on_each_vector_target(const std::function<void()>& body) {
  const int64_t supported = hwy::SupportedTargets();
  for (int64_t left = supported; left != 0; left &= left - 1) {
    // The best target that is left, with every slower one to fall back on.
    hwy::SetSupportedTargetsForTest(left);
    SCOPED_TRACE(hwy::TargetName(left & -left));
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

Bytes encode_on(Engine& engine, const Description& description, const Chain& chain,
                const RowBlock& rows) {
  Job job{.layout = Layout::of(description),
          .rows = RowSpans::of(rows),
          .frame = frame_input(description, chain, rows)};
  engine.run(job);
  return job.encoded;
}

Result<RowBlock> decode_on(Engine& engine, const Bytes& frame) {
  const JobPtr job = Job::decoding(frame, 0);
  engine.run(*job);
  if (!job->status.ok()) return job->status;
  return job->decoded;
}

std::vector<Measured> measure_on(Engine& engine, const Description& description,
                                 const std::vector<std::string>& specs, const RowBlock& rows,
                                 uint64_t chunk) {
  std::vector<Measured> all;
  const auto collect = [&](std::span<const WindowRun> runs) {
    for (const WindowRun& run : runs) {
      const ResultBlock& block = run.results;
      for (uint32_t i = 0; i < block.values.size(); ++i) {
        all.push_back({block.measure, block.start_of(i / block.values_per_window()).value,
                       i / block.width % block.channels, i % block.width,
                       std::bit_cast<uint64_t>(block.values[i]), block.reasons[i]});
      }
    }
    return Status();
  };
  Processor processor(engine, description, rows.first, std::nullopt, {.results = collect});
  EXPECT_TRUE(is_ok(processor.set_measures(value_of(parse_measures(specs, {description.clock})))));
  for (RowOffset at = rows.first; at < rows.end(); at = at + std::min(chunk, rows.end() - at)) {
    EXPECT_TRUE(is_ok(processor.add(slice(rows, at, at + std::min(chunk, rows.end() - at)))));
  }
  EXPECT_TRUE(is_ok(processor.finish()));
  std::ranges::sort(all);
  return all;
}

Bytes read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void write_file(const std::string& path, ByteView bytes) {
  std::ofstream(path, std::ios::binary) << text_of(bytes);
}

TempFolder::TempFolder() {
  std::string name = std::filesystem::temp_directory_path() / "hartley-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  root_ = name;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

}  // namespace hartley::testing
