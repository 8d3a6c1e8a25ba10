#include <algorithm>

#include "fixtures.h"
#include "load/schedule.h"

namespace hartley::testing {
namespace {

using namespace std::chrono_literals;

TEST(Latencies, AQuantileIsNeverUnderTheTrueOneNorOnePercentOver) {
  Random random(5);
  std::vector<Duration> times;
  std::array<Latencies, 2> halves;
  for (int i = 0; i < 10'000; ++i)
    halves.at(i % 2).add(times.emplace_back(random() >> (20 + random() % 44)));
  halves[0].add(halves[1]);
  std::ranges::sort(times);
  ASSERT_EQ(halves[0].count(), times.size());
  for (const int rank : {1, 2, 2500, 5000, 9900, 9990}) {
    const Duration found = halves[0].quantile((rank - 0.5) / 10'000);
    EXPECT_GE(found, times[rank - 1]);
    EXPECT_LE(found, times[rank - 1] * 101 / 100);
  }
  EXPECT_EQ(halves[0].quantile(1), times.back());
}

TEST(Schedule, StreamsTakeTurnsWithinEachPeriod) {
  const LoadOptions options{.spec = {describe(SampleType::kU8, 1)},
                            .signal = Bytes(100),
                            .streams = 4,
                            .chunk_rows = 16,
                            .rate = 128};
  const Schedule schedule{options};
  EXPECT_EQ(schedule.due(0, 0) - schedule.start, 31250us);
  EXPECT_EQ(schedule.due(3, 0) - schedule.start, 125ms);
  EXPECT_EQ(schedule.due(1, 8) - schedule.start, 1062500us);
  EXPECT_EQ(schedule.place_of(3, RowOffset(30)), 5U);
}

}  // namespace
}  // namespace hartley::testing
