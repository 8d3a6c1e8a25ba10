#include "daemon/ingest/intake.h"

#include <algorithm>

#include "fixtures.h"

namespace hartley::testing {
namespace {

class IntakeTest : public ::testing::Test {
 protected:
  Result<RowOffset> place(Ring& ring, const RowBlock& chunk, RowOffset limit = RowOffset::max()) {
    return intake.place(ring, RowSpans::of(chunk), chunk.marks, chunk.first, limit);
  }
  RowBlock part(uint64_t first, uint64_t end) const {
    return slice(rows, RowOffset(first), RowOffset(end));
  }

  std::unique_ptr<Pool> pool = value_of(Pool::create(size_t{16} << 20));
  Random random{11};
  Description description = describe(SampleType::kF32, 3, {Clock::Kind::kTimestamps});
  RowBlock rows = make_rows(description, Signal::kNoise, 60'000, random);
  Intake intake;
};

TEST_F(IntakeTest, ChunksInAnyOrderAndWithAnyOverlapGiveTheSameRows) {
  rows.marks.breaks = {RowOffset(1), RowOffset(2047), RowOffset(59'999)};
  for (int round = 0; round < 40; ++round) {
    std::vector<RowBlock> chunks;
    for (uint64_t first = 0; first < rows.rows;) {
      const uint64_t end = std::min(rows.rows, first + 1 + random() % (500U << round % 7));
      chunks.push_back(part(first - std::min<uint64_t>(first, random() % 3 * 100), end));
      first = end;
    }
    std::ranges::shuffle(chunks, random);
    Ring ring(*pool, description, RowOffset());
    for (const RowBlock& chunk : chunks) ASSERT_EQ(value_of(place(ring, chunk)), chunk.end());
    ASSERT_FALSE(intake.first_early_row());
    ASSERT_TRUE(ring.copy(ring.begin(), ring.end()) == rows);
  }
}

TEST_F(IntakeTest, AResendMustMatchInSamplesTimesAndMarks) {
  Ring ring(*pool, description, RowOffset());
  ASSERT_TRUE(place(ring, part(0, 100)).ok());
  ASSERT_TRUE(place(ring, part(200, 300)).ok());
  for (const uint64_t row : {50, 250}) {
    std::vector<RowBlock> changed(3, part(row - 10, row + 10));
    changed[0].samples[10 * description.row_bytes() + 11] ^= 1;
    changed[1].times[10] += 1;
    changed[2].marks.breaks = {RowOffset(row)};
    for (const RowBlock& chunk : changed) {
      EXPECT_TRUE(fails_with(place(ring, chunk).status(), Code::kConflict,
                             "row " + std::to_string(row) + " differs"));
    }
  }
  ASSERT_TRUE(place(ring, part(100, 200)).ok());
  EXPECT_TRUE(ring.copy(ring.begin(), ring.end()) == part(0, 300));
}

TEST_F(IntakeTest, AChunkIsTakenAsFarAsTheLimit) {
  Ring ring(*pool, description, RowOffset());
  EXPECT_EQ(value_of(place(ring, part(0, 100), RowOffset(60))), RowOffset(60));
  EXPECT_EQ(ring.end(), RowOffset(60));
}

}  // namespace
}  // namespace hartley::testing
