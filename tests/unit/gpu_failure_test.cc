// A GPU that fails in the middle of ingest changes no row and no result.
#include <gmock/gmock.h>

#include <iostream>
#include <latch>

#include "gpu_faults.h"
#include "pretend_gpu.h"
#include "rig.h"

namespace hartley::testing {
namespace {

using ::testing::HasSubstr;

constexpr int kStreamsAtRisk = 3;
constexpr int kChunks = 40;
constexpr uint64_t kChunkRows = 5000;

// `halfway` finds some batches done, and work on every lane.
void ingest_and_check(Rig& rig, const std::function<void()>& halfway = [] {}) {
  ASSERT_TRUE(is_ok(rig.start()));
  std::vector<std::unique_ptr<RigWriter>> writers;
  writers.reserve(kStreamsAtRisk);
  for (int i = 0; i < kStreamsAtRisk; ++i) writers.push_back(rig.writer(std::to_string(i)));
  for (int chunk = 1; chunk < kChunks; ++chunk) {
    for (const auto& writer : writers) {
      if (chunk == kChunks / 4) {
        ASSERT_TRUE(is_ok(writer->write(kChunkRows)));
      } else {
        writer->send(kChunkRows, true);
      }
    }
    if (chunk == kChunks / 2) halfway();
  }
  for (int i = 0; i < kStreamsAtRisk; ++i) {
    ASSERT_TRUE(is_ok(writers[i]->write(kChunkRows)));
    const ReadBack back = rig.read_back(std::to_string(i));
    EXPECT_TRUE(is_ok(back.wrong));
    EXPECT_EQ(back.end.value, kChunks * kChunkRows);
    EXPECT_TRUE(back.row_gaps.empty() && back.result_gaps.empty());
  }
  EXPECT_THAT(rig.metrics_text(), HasSubstr("hartley_gpu_state{state=\"failed\"} 1"));
}

void pretend(Rig& rig, const std::function<Status()>& before) {
  rig.surroundings.adjust_engine = [before](EngineOptions& options) {
    use_pretend_gpu(options, before);
  };
}

// A death test's child reports nothing by itself.
[[noreturn]] void exit_with_failures() {
  const auto& result = *::testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
  std::_Exit(result.Failed() ? 1 : 0);
}

// CUDA cannot be used again in a process where it has failed, and a stuck lane's memory is leaked.
void in_own_process(const std::function<void()>& body) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      {
        body();
        exit_with_failures();
      },
      ::testing::ExitedWithCode(0), "");
}

TEST(GpuFailure, ABatchThatFailsIsRedoneAndTheSettingAsksForAStop) {
  for (const auto policy : {Config::GpuFailure::kCpu, Config::GpuFailure::kExit}) {
    std::atomic<bool> is_broken = false;
    std::atomic<int> stops = 0;
    Rig rig;
    rig.config.on_gpu_failure = policy;
    rig.surroundings.request_stop = [&] { ++stops; };
    pretend(rig, [&] { return is_broken ? Status(Code::kIo, "fell off the bus") : Status(); });
    ingest_and_check(rig, [&] { is_broken = true; });
    EXPECT_TRUE(is_ok(rig.drain_and_stop()));
    EXPECT_EQ(stops, policy == Config::GpuFailure::kExit ? 1 : 0);
  }
}

TEST(GpuFailure, ABatchThatNeverReturnsIsRedoneAndDoesNoHarmIfItDoes) {
  in_own_process([] {
    std::atomic<bool> is_broken = false;
    std::atomic<int> stuck = 0;
    std::latch release(1);
    {
      Rig rig;
      rig.config.gpu_timeout = std::chrono::milliseconds(300);
      pretend(rig, [&] {
        if (!is_broken) return Status();
        ++stuck;
        release.wait();
        --stuck;
        return Status();
      });
      ingest_and_check(rig, [&] { is_broken = true; });
      EXPECT_TRUE(is_ok(rig.drain_and_stop()));
    }
    EXPECT_GT(stuck, 0);
    release.count_down();
    EXPECT_TRUE(eventually([&] { return stuck == 0; }));
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  });
}

TEST(GpuFailure, UnpinningDoesNotWaitForOneThatIsStuck) {
  in_own_process([] {
    static std::latch never(1);
    EngineOptions options{.pool_bytes = size_t{16} << 20,
                          .gpu_timeout = std::chrono::milliseconds(100)};
    use_pretend_gpu(options, [] {
      never.wait();
      return Status();
    });
    Bytes memory(4096);
    const auto engine = value_of(Engine::start(options));
    std::shared_ptr<void> pinned = engine->pin(memory);
    ASSERT_TRUE(pinned);
    const JobPtr job = Job::encoding(frame_input(describe(SampleType::kU8, 1), Codec().chain,
                                                 RowOffset(), SpanList(memory), {}, {}));
    job->on_done = [] {};
    engine->submit(job);
    pinned.reset();
    EXPECT_EQ(engine->gpu_state(), GpuState::kFailed);
    EXPECT_FALSE(engine->pin(memory));
  });
}

TEST(GpuFailure, OneThatCannotStartIsReportedAndTheCpuDoesTheWork) {
  Rig rig;
  rig.surroundings.adjust_engine = [](EngineOptions& options) {
    options.device = DeviceChoice::kAuto;
    options.open_gpu = [](auto, auto) -> Result<std::unique_ptr<Gpu>> {
      return Status(Code::kIo, "out of memory");
    };
  };
  ingest_and_check(rig);
}

TEST(GpuFailure, ARealKernelFaultChangesNoOutput) {
  if (engine_on(Device::kGpu) == nullptr) GTEST_SKIP() << "skipped: no GPU";
  in_own_process([] {
    Rig rig;
    rig.config.device = DeviceChoice::kGpu;
    ingest_and_check(rig, fault_gpu);
  });
}

// It takes all the GPU's memory, so no other process can start on that meanwhile.
TEST(GpuFailure, NoFreeDeviceMemoryAtStartChangesNoOutput) {
  if (engine_on(Device::kGpu) == nullptr) GTEST_SKIP() << "skipped: no GPU";
  in_own_process([] {
    fill_gpu();
    Rig rig;
    rig.config.device = DeviceChoice::kAuto;
    ingest_and_check(rig);
  });
}

}  // namespace
}  // namespace hartley::testing
