// Rows that stay in a writer's buffer.
#include "client/shared_buffer.h"
#include "rig.h"

namespace hartley::testing {
namespace {

TEST(BufferPlaces, NoByteIsDealtOutTwiceAndAnEmptyBufferHasRoom) {
  constexpr size_t kBytes = 100;
  Random random(2);
  BufferPlaces places(kBytes);
  std::vector<uint64_t> holder(kBytes);
  uint64_t released = 0;
  for (uint64_t end = 1; end < 20'000; ++end) {
    const size_t size = 1 + random() % kBytes;
    while (!places.find(size)) {
      ASSERT_LT(released + 1, end);
      places.release(RowOffset(++released));
    }
    const size_t position = places.take(size, RowOffset(end));
    ASSERT_LE(position + size, kBytes);
    for (size_t i = position; i < position + size; ++i)
      ASSERT_LE(std::exchange(holder[i], end), released);
  }
}

TEST(Ring, ItGivesTheSameRowsWhetherItBorrowsOrOwnsThem) {
  Random random(8);
  const Description description = describe(SampleType::kI16, 3, {Clock::Kind::kTimestamps});
  const RowBlock all = make_rows(description, Signal::kNoise, 300'000, random);
  const auto pool = value_of(Pool::create(size_t{16} << 20));
  Ring ring(*pool, description, RowOffset());
  std::deque<std::pair<RowOffset, std::weak_ptr<RowBlock>>> lent;
  const auto among = [&](RowOffset first, RowOffset end) {
    return first + random() % (end - first + 1);
  };
  while (ring.end() < all.end()) {
    const RowOffset end = std::min(all.end(), ring.end() + 1 + random() % 3000);
    ASSERT_EQ(ring.reserve(end), end);
    if (const auto block = std::make_shared<RowBlock>(slice(all, ring.end(), end));
        random() % 3 == 0) {
      ring.write(RowSpans::of(*block));
    } else {
      RowSpans rows = RowSpans::of(*block);
      rows.leases = {block};
      ring.borrow(rows);
      lent.emplace_back(end, block);
    }
    ring.extend_to(end);
    if (random() % 4 == 0) ring.release(among(ring.begin(), end), false);
    if (random() % 10 == 0) ring.own_all();
    const RowOffset first = among(ring.begin(), end);
    const RowOffset stop = among(first, end);
    ASSERT_TRUE(first == stop || ring.copy(first, stop) == slice(all, first, stop));
    for (const auto& [until, block] : lent) ASSERT_EQ(block.expired(), until <= ring.owned_end());
  }
}

class SharedRows : public OnEachDevice {};

TEST_P(SharedRows, TheWriterMayReuseWhatIsReleasedAndGetsItAllBackWithNoFlush) {
  Rig rig;
  rig.config.device = GetParam() == Device::kGpu ? DeviceChoice::kGpu : DeviceChoice::kCpu;
  ASSERT_TRUE(is_ok(rig.start()));
  auto writer = rig.writer("a");
  Random random(4);
  while (writer->sent().value < 320'000) {
    const RowOffset first = writer->sent();
    const auto buffer = std::make_shared<Bytes>(
        slice(rig_rows(), first, first + 33'000 + random() % 30'000).samples);
    writer->send_shared(buffer, random() % 2 == 0);
    ASSERT_TRUE(eventually([&] { return writer->acks().released == writer->sent(); }));
    std::ranges::fill(*buffer, 0xEE);
  }
  const RowOffset end = writer->sent();
  ASSERT_TRUE(is_ok(writer->write(1)));
  const ReadBack back = rig.read_back("a");
  EXPECT_TRUE(is_ok(back.wrong));
  EXPECT_EQ(back.end, end + 1);
}

TEST_P(SharedRows, TheNextOpenFreesTheBufferOfALostCall) {
  Rig rig;
  rig.config.device = GetParam() == Device::kGpu ? DeviceChoice::kGpu : DeviceChoice::kCpu;
  ASSERT_TRUE(is_ok(rig.start()));
  auto writer = rig.writer("a");
  for (int round = 0; round < 8; ++round) {
    const RowOffset first = writer->sent();
    const auto buffer = std::make_shared<Bytes>(slice(rig_rows(), first, first + 40'000).samples);
    writer->send_shared(buffer, true);
    writer.reset();
    writer = rig.writer("a");
    std::ranges::fill(*buffer, 0xEE);
  }
  ASSERT_TRUE(is_ok(writer->write(1)));
  const ReadBack back = rig.read_back("a");
  EXPECT_TRUE(is_ok(back.wrong));
  EXPECT_EQ(back.end.value, 320'001);
}

HARTLEY_ON_EACH_DEVICE(SharedRows);

TEST(SharedRowsOnAFailingDisk, AreCopiedSoThatTheWriterCanGo) {
  Rig rig;
  ASSERT_TRUE(is_ok(rig.start()));
  auto writer = rig.writer("a");
  rig.disk->set_judge([](auto, const auto&) { return FakeDisk::Verdict::kFail; });
  const auto buffer =
      std::make_shared<Bytes>(slice(rig_rows(), RowOffset(), RowOffset(100'000)).samples);
  writer->send_shared(buffer, true);
  ASSERT_TRUE(eventually([&] { return buffer.use_count() == 1; }));
  std::ranges::fill(*buffer, 0xEE);
  rig.disk->set_judge({});
  ASSERT_TRUE(eventually([&] { return rig.info("a").framed == RowOffset(100'000); }));
  EXPECT_TRUE(is_ok(rig.read_back("a").wrong));
}

}  // namespace
}  // namespace hartley::testing
