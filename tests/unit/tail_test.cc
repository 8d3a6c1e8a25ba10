// A start that leaves rows in the journal.
#include "rig.h"

namespace hartley::testing {
namespace {

class TailTest : public ::testing::Test {
 protected:
  void SetUp() override {
    rig.most_framed_streams = 0;
    ASSERT_TRUE(is_ok(rig.start()));
    const auto writer = rig.writer("a");
    ASSERT_TRUE(is_ok(writer->write(500)));
    for (int i = 0; i < 30; ++i) ASSERT_TRUE(is_ok(writer->write(10, false)));
  }

  void expect_rows(uint64_t framed, uint64_t end) {
    const StreamInfo info = rig.info("a");
    EXPECT_EQ(std::pair(info.framed.value, info.durable.value), std::pair(framed, end));
    const ReadBack back = rig.read_back("a");
    EXPECT_TRUE(is_ok(back.wrong));
    EXPECT_EQ(back.end.value, end);
    EXPECT_TRUE(back.row_gaps.empty() && back.result_gaps.empty());
  }

  Rig rig;
};

TEST_F(TailTest, TheWriterGoesOnFillingTheSameFrame) {
  for (const uint64_t end : {800, 900, 1000}) {
    ASSERT_TRUE(is_ok(rig.start()));
    expect_rows(500, end);
    const auto writer = rig.writer("a");
    EXPECT_EQ(writer->opened().bookmark, (Bookmark{RowOffset(end), std::to_string(end)}));
    ASSERT_TRUE(is_ok(writer->write(100, end == 1000)));
  }
  expect_rows(1100, 1100);
  EXPECT_TRUE(eventually([&] { return rig.disk->used_bytes("/data/journal") == 0; }));
}

TEST_F(TailTest, ADrainStraightAfterTheStartLosesNothing) {
  for (int i = 0; i < 20; ++i) {
    ASSERT_TRUE(is_ok(rig.start()));
    ASSERT_TRUE(is_ok(rig.drain_and_stop()));
  }
  rig.most_framed_streams = 1;
  ASSERT_TRUE(is_ok(rig.start()));
  expect_rows(800, 800);
}

TEST_F(TailTest, WithNoWriterItBecomesAFrameAtItsAge) {
  rig.stop();
  rig.config.frame_age = std::chrono::milliseconds(20);
  ASSERT_TRUE(is_ok(rig.start()));
  ASSERT_TRUE(eventually([&] { return rig.info("a").framed == RowOffset(800); }));
  expect_rows(800, 800);
}

TEST_F(TailTest, ItsMarksComeBack) {
  const Marks marks{{{RowOffset(803), 42}}, {RowOffset(805)}};
  const RowBlock more = slice(rig_rows(), RowOffset(800), RowOffset(810));
  StreamPtr stream = rig.stream("a");
  const auto link = std::make_shared<Link>(Link{[] {}});
  ASSERT_TRUE(is_ok(stream->attach(link, "")));
  ASSERT_TRUE(eventually(
      [&] { return stream->append(link, {more.first, SpanList(more.samples), {}, marks}); }));
  ASSERT_TRUE(eventually([&] { return stream->standing().durable == more.end(); }));
  stream->detach(*link);
  const RowBlock before = std::exchange(stream, {})->unframed_rows(RowOffset(500), more.end());

  ASSERT_TRUE(is_ok(rig.start()));
  for (int round = 0; round < 2; ++round) {
    const RowBlock after = rig.stream("a")->unframed_rows(RowOffset(500), more.end());
    EXPECT_TRUE(after == before);
    EXPECT_EQ(after.marks, marks);
    // Its open waits until the ring has the rows.
    rig.writer("a");
  }
}

}  // namespace
}  // namespace hartley::testing
