#include "daemon/store/journal.h"

#include <gmock/gmock.h>

#include "fixtures.h"

namespace hartley::testing {
namespace {

using ::testing::ElementsAre;

constexpr StreamId kSlow{1};
constexpr StreamId kFast{2};
constexpr uint64_t kFileBytes = 4096;

class JournalTest : public ::testing::Test {
 protected:
  // One row, whose bytes are its offset.
  static Tail row(uint64_t offset, size_t bytes = 100) {
    return {{RowOffset(offset), 1, Bytes(bytes, static_cast<uint8_t>(offset))}};
  }

  void commit(StreamId id, std::initializer_list<uint64_t> offsets) {
    for (const uint64_t offset : offsets) journal.add(id, row(offset));
    ASSERT_TRUE(is_ok(journal.commit()));
  }

  Journal::Contents read() {
    return value_of(Journal::read(*files, folder.path(), [](StreamId) { return RowOffset(); }));
  }

  std::set<uint64_t> rows_of(StreamId id) {
    Journal::Contents contents = read();
    std::set<uint64_t> offsets;
    for (const Tail& tail : contents.tails[id]) {
      EXPECT_EQ(tail.rows, row(tail.rows.first.value).rows);
      offsets.insert(tail.rows.first.value);
    }
    return offsets;
  }

  std::string only_file() { return folder.path(value_of(files->list(folder.path())).at(0)); }

  TempFolder folder;
  std::shared_ptr<FileSystem> files = FileSystem::posix();
  Journal journal = value_of(Journal::start(*files, folder.path(), kFileBytes));
};

TEST_F(JournalTest, ACutAtAnyByteKeepsTheWholeRecordsAndIsNoDamage) {
  for (const uint64_t offset : {0, 1, 2}) commit(kSlow, {offset});
  const Bytes whole = read_file(only_file());
  for (size_t size = 0; size <= whole.size(); ++size) {
    write_file(only_file(), ByteView(whole).first(size));
    ASSERT_EQ(rows_of(kSlow).size(), size / (whole.size() / 3));
    ASSERT_TRUE(read().damage.empty());
  }
}

TEST_F(JournalTest, RecordsBehindAHoleInTheLastCommitAreATornEnd) {
  commit(kSlow, {0});
  commit(kSlow, {1, 2, 3});
  Bytes bytes = read_file(only_file());
  bytes[bytes.size() * 5 / 8] ^= 1;
  write_file(only_file(), bytes);
  EXPECT_THAT(rows_of(kSlow), ElementsAre(0, 1));
  EXPECT_TRUE(read().damage.empty());
}

TEST_F(JournalTest, AnyFlippedByteOfASyncedRecordIsDamageAndCostsOnlyThatRecord) {
  for (const uint64_t offset : {0, 1, 2}) commit(kSlow, {offset});
  const Bytes whole = read_file(only_file());
  for (size_t at = whole.size() / 3; at < whole.size() / 3 * 2; ++at) {
    Bytes bytes = whole;
    bytes[at] ^= 0x10;
    write_file(only_file(), bytes);
    ASSERT_THAT(rows_of(kSlow), ElementsAre(0, 2));
    ASSERT_EQ(read().damage.size(), 1U);
  }
}

TEST_F(JournalTest, DamageToASealedLastCommitIsNoTornEndAndTheFileIsKept) {
  commit(kSlow, {0, 1, 2});
  journal.seal();
  commit(kSlow, {3, 4, 5});
  journal.seal();
  Bytes bytes = read_file(only_file());
  bytes[bytes.size() * 7 / 12] ^= 1;
  write_file(only_file(), bytes);
  EXPECT_THAT(rows_of(kSlow), ElementsAre(0, 1, 2, 4, 5));
  const std::string place = read().damage.at(0);
  ASSERT_TRUE(Journal::start(*files, folder.path(), kFileBytes).ok());
  EXPECT_EQ(read_file(place.substr(0, place.find(" at byte"))), bytes);
}

TEST_F(JournalTest, ASlowStreamsRowsAreCopiedForwardAndTheJournalStaysSmall) {
  uint64_t slow_rows = 0;
  for (uint64_t offset = 0; offset < 600; ++offset) {
    if (offset % 12 == 0) journal.add(kSlow, row(slow_rows++));
    journal.add(kFast, row(offset, 1000));
    ASSERT_TRUE(is_ok(journal.commit()));
    journal.release(kFast, RowOffset(offset + 1));
    ASSERT_TRUE(is_ok(journal.trim()));
    ASSERT_LE(value_of(files->list(folder.path())).size(), 12U);
  }
  EXPECT_EQ(rows_of(kSlow).size(), slow_rows);

  journal.release(kSlow, RowOffset(slow_rows));
  ASSERT_TRUE(is_ok(journal.trim()));
  EXPECT_EQ(value_of(files->list(folder.path())).size(), 1U);
  EXPECT_TRUE(read_file(only_file()).empty());
}

}  // namespace
}  // namespace hartley::testing
