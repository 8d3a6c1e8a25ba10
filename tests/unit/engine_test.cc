#include <algorithm>
#include <latch>

#include "fixtures.h"
#include "kernels/core/error.h"
#include "pretend_gpu.h"

namespace hartley::testing {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

TEST(Pool, AFloorIsKeptWhateverOthersTake) {
  const auto pool = value_of(Pool::create(kMiB));
  Pool::Account modest(*pool);
  Pool::Account greedy(*pool);
  ASSERT_TRUE(is_ok(modest.set_floor(10)));
  std::deque<uint8_t*> few;
  std::deque<uint8_t*> many;
  greedy.take(1000, many);
  EXPECT_EQ(many.size(), 118U);
  EXPECT_TRUE(pool->is_short());
  modest.take(1000, few);
  EXPECT_EQ(few.size(), 10U);
  EXPECT_TRUE(fails_with(greedy.set_floor(87), Code::kLimit, "leave 688 KiB"));
  greedy.give(many.size(), many);
  modest.give(few.size(), few);
  EXPECT_EQ(pool->used_bytes(), 0U);
}

// With the rest of the pool taken, a stream must still reach every window on its floor alone.
TEST(Pipeline, MakesProgressOnItsFloor) {
  Random random(2);
  for (int i = 0; i < 40; ++i) {
    const auto pool = value_of(Pool::create(64 * kMiB));
    const Description description =
        describe(kAllTypes[random() % 10], i % 4 == 0 ? 3000 : 1 + random() % 9,
                 {i % 2 == 0 ? Clock::Kind::kTimestamps : Clock::Kind::kNone});
    const uint64_t window = 1 + random() % (i % 4 == 0 ? 40 : 5000);
    Pipeline pipeline(*pool, description, RowOffset(), RowOffset());
    const std::string spec = fmt::format("shannon:window={},hop={}", window, 1 + random() % window);
    ASSERT_TRUE(is_ok(pipeline.set_measures({{0, value_of(parse_measure(spec, {}))}})));
    Pool::Account rival(*pool);
    std::deque<uint8_t*> taken;
    rival.take(1 << 20, taken);
    Ring& ring = pipeline.ring();
    for (int round = 0; round < 20; ++round) {
      const RowOffset room = ring.reserve(RowOffset(1 << 30));
      EXPECT_GT(room, ring.end()) << spec;
      ring.extend_to(room);
      while (const JobPtr job = pipeline.cut(Pipeline::Lone::kAllowed)) pipeline.finish(*job);
      pipeline.release(RowOffset::max());
    }
    rival.give(taken.size(), taken);
  }
}

TEST(Processor, WaitsForItsRationOfAFullPoolAndTakesNoMore) {
  Random random(3);
  const auto engine =
      value_of(Engine::start({.device = DeviceChoice::kCpu, .pool_bytes = 16 * kMiB}));
  const Description description = describe(SampleType::kI16, 3, {Clock::Kind::kTimestamps});
  const RowBlock rows = make_rows(description, Signal::kWalk, 500'000, random);
  Pool::Account rival(engine->pool());
  std::deque<uint8_t*> taken;
  rival.take(1 << 20, taken);

  RowBlock back;
  size_t most_used = 0;
  Processor processor(*engine, description, RowOffset(), Chain(), {.frame = [&](ByteView frame) {
    most_used = std::max(most_used, engine->pool().used_bytes());
    extend(back, value_of(decode_on(*engine, Bytes(frame.begin(), frame.end()))));
    return Status();
  }});
  const auto wait = [&] {
    rival.give(taken.size(), taken);
    return Status();
  };
  EXPECT_TRUE(fails_with(processor.set_ration({13, wait}), Code::kLimit, "memory.pool"));
  ASSERT_TRUE(is_ok(processor.set_ration({3, wait})));
  ASSERT_TRUE(is_ok(processor.add(rows)));
  ASSERT_TRUE(is_ok(processor.finish()));
  EXPECT_TRUE(back == rows);
  EXPECT_GT(most_used, kMiB);
  EXPECT_LE(most_used, engine->pool().reserved_bytes());
}

TEST(Pipeline, WindowsAreCountedAfreshAfterEachBreak) {
  Random random(4);
  const Description description = describe(SampleType::kU8, 1);
  for (int i = 0; i < 200; ++i) {
    RowBlock rows = make_rows(description, Signal::kWalk, 300, random);
    for (uint64_t row = 0; row < rows.rows; ++row) {
      if (random() % 50 == 0) rows.marks.breaks.emplace_back(row);
    }
    const uint64_t window = 1 + random() % 40;
    const uint64_t hop = 1 + random() % 80;
    std::vector<uint64_t> expected;
    std::vector<RowOffset> ends = rows.marks.breaks;
    ends.push_back(rows.end());
    for (uint64_t begin = 0; const RowOffset end : ends) {
      for (uint64_t at = begin; at + window <= end.value; at += hop) expected.push_back(at);
      begin = end.value;
    }
    std::vector<uint64_t> starts;
    for (const Measured& result :
         measure_on(*engine_on(Device::kCpu), description,
                    {fmt::format("shannon:window={},hop={}", window, hop), "shannon:window=7,as=b"},
                    rows, 1 + random() % 100)) {
      if (result.measure == 0) starts.push_back(result.start);
    }
    ASSERT_EQ(starts, expected);
  }
}

TEST(Pipeline, AFrameAndItsWindowsShareOneJob) {
  const auto pool = value_of(Pool::create(16 * kMiB));
  Pipeline pipeline(*pool, describe(SampleType::kU8, 1), RowOffset(), RowOffset());
  pipeline.set_chain(Codec().chain);
  ASSERT_TRUE(is_ok(pipeline.set_measures({{0, value_of(parse_measure("shannon", {}))}})));
  pipeline.ring().extend_to(pipeline.ring().reserve(RowOffset(2 * kMiB + 5)));
  const JobPtr first = pipeline.cut(Pipeline::Lone::kNever);
  const JobPtr second = pipeline.cut(Pipeline::Lone::kNever);
  EXPECT_EQ(pipeline.cut(Pipeline::Lone::kAllowed), nullptr);
  EXPECT_EQ(first->input_bytes(), kMiB);
  EXPECT_TRUE(first->frame.has_value());
  EXPECT_EQ(first->result_count(), 1024U);
  EXPECT_TRUE(pipeline.finish(*second).frames.empty());
  EXPECT_EQ(pipeline.finish(*first).frames, std::vector({first, second}));
}

// Jobs from many streams, with their rows scattered over the pool.
struct ManyStreams {
  std::deque<Pipeline> pipelines;
  std::vector<RowBlock> rows;
  std::vector<Description> descriptions;
  std::vector<JobPtr> jobs;

  ManyStreams(Engine& engine, int count, uint64_t most_rows) {
    Random random(6);
    for (int i = 0; i < count; ++i) {
      const Clock clock{i % 3 == 0 ? Clock::Kind::kTimestamps : Clock::Kind::kNone};
      descriptions.push_back(describe(kAllTypes[i % 10], 1 + i % 3, clock));
      descriptions.back().channels[0].gain = 1 + i % 2;
      rows.push_back(
          make_rows(descriptions.back(), Signal::kWalk, 256 + random() % most_rows, random));
      rows.back().first = RowOffset(random() % 100000);
      Pipeline& pipeline = pipelines.emplace_back(engine.pool(), descriptions.back(),
                                                  rows.back().first, rows.back().first);
      pipeline.set_chain(Codec().chain);
      const MeasureSpec spec = value_of(parse_measure(spec_of(i), {}));
      EXPECT_TRUE(is_ok(pipeline.set_measures({{0, spec, rows.back().first, rows.back().first}})));
      pipeline.ring().reserve(rows.back().end());
      pipeline.ring().write(RowSpans::of(rows.back()));
      pipeline.ring().extend_to(rows.back().end());
      pipeline.flush();
      jobs.push_back(pipeline.cut(Pipeline::Lone::kAllowed));
    }
  }

  static std::string spec_of(size_t i) {
    return i % 4 < 2 ? "shannon:window=256" : "shannon:bins=16,window=100";
  }

  void run_and_check(Engine& engine) {
    std::latch left(std::ssize(jobs));
    for (const JobPtr& job : jobs) {
      job->on_done = [&left] { left.count_down(); };
      engine.submit(job);
    }
    left.wait();
    Engine& cpu = *engine_on(Device::kCpu);
    for (size_t i = 0; i < jobs.size(); ++i) {
      ASSERT_TRUE(jobs[i]->encoded == encode_on(cpu, descriptions[i], Codec().chain, rows[i]));
      std::vector<double> expected;
      for (const Measured& result : measure_on(cpu, descriptions[i], {spec_of(i)}, rows[i])) {
        expected.push_back(result.value());
      }
      ASSERT_EQ(jobs[i]->runs.at(0).results.values, expected);
    }
  }
};

using EngineTest = OnEachDevice;

TEST_P(EngineTest, BatchesSpanStreams) {
  std::atomic<size_t> largest = 0;
  const auto record = [&](const BatchReport& report) {
    EXPECT_EQ(report.device, GetParam());
    largest = std::max<size_t>(largest, report.jobs.size());
    std::this_thread::sleep_for(std::chrono::milliseconds(1));  // Lets jobs queue up.
  };
  const auto own = value_of(
      Engine::start({.device = GetParam() == Device::kGpu ? DeviceChoice::kGpu : DeviceChoice::kCpu,
                     .pool_bytes = 64 * kMiB,
                     .cpu_lanes = 1,
                     .on_batch = record}));
  ManyStreams(*own, 300, 2000).run_and_check(*own);
  EXPECT_GT(largest, 1U);
}

HARTLEY_ON_EACH_DEVICE(EngineTest);

TEST(Engine, WorkThatTheGpuFailsIsRedoneOnTheCpu) {
  std::atomic<int> batches_left = 2;
  std::atomic<int> failures = 0;
  EngineOptions options{.pool_bytes = 64 * kMiB,
                        .batch_bytes = 64 << 10,
                        .on_gpu_failure = [&](const Status&) { ++failures; }};
  use_pretend_gpu(options, [&] {
    return --batches_left < 0 ? Status(Code::kIo, "fell off the bus") : Status();
  });
  const auto engine = value_of(Engine::start(options));
  ManyStreams(*engine, 100, 2000).run_and_check(*engine);
  EXPECT_EQ(failures, 1);
  EXPECT_EQ(engine->gpu_state(), GpuState::kFailed);
}

TEST(Engine, AutoSendsSmallWindowsToTheCpuAndLargeOnesToTheGpu) {
  if (engine_on(Device::kGpu) == nullptr) GTEST_SKIP() << "skipped: no GPU";
  Device used = Device::kCpu;
  const auto engine = value_of(Engine::start(
      {.pool_bytes = 64 * kMiB, .on_batch = [&](const BatchReport& r) { used = r.device; }}));
  Random random(1);
  const Description description = describe(SampleType::kF32, 1);
  for (const uint64_t window : {100, 4'000'000}) {
    measure_on(*engine, description, {fmt::format("shannon:window={}", window)},
               make_rows(description, Signal::kWalk, window, random));
    EXPECT_EQ(used, window == 100 ? Device::kCpu : Device::kGpu);
  }
}

}  // namespace
}  // namespace hartley::testing
