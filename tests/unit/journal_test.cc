#include "daemon/store/journal.h"

#include <gmock/gmock.h>

#include "daemon/store/record_log.h"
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
      for (RowOffset at = tail.rows.first; at < tail.rows.end(); at = at + 1) {
        EXPECT_EQ(slice(tail.rows, at, at + 1), row(at.value).rows);
        offsets.insert(at.value);
      }
    }
    return offsets;
  }

  std::string only_file() { return folder.path(value_of(files->list(folder.path())).at(0)); }
  // As power loss may leave it.
  Bytes without_seal() {
    Bytes bytes = read_file(only_file());
    bytes.resize(bytes.size() - kRecordHeadBytes);
    return bytes;
  }

  TempFolder folder;
  std::shared_ptr<FileSystem> files = FileSystem::posix();
  Journal journal = value_of(Journal::start(*files, folder.path(), kFileBytes));
};

TEST_F(JournalTest, ACutAtAnyByteKeepsTheWholeRecordsAndIsNoDamage) {
  for (const uint64_t offset : {0, 1, 2}) commit(kSlow, {offset});
  const Bytes whole = without_seal();
  for (size_t size = 0; size <= whole.size(); ++size) {
    write_file(only_file(), ByteView(whole).first(size));
    ASSERT_EQ(rows_of(kSlow).size(), size / (whole.size() / 3));
    ASSERT_TRUE(read().damage.empty());
  }
}

TEST_F(JournalTest, RecordsBehindAHoleInTheLastCommitAreATornEnd) {
  commit(kSlow, {0});
  commit(kSlow, {1, 2, 3});
  Bytes bytes = without_seal();
  bytes[bytes.size() * 19 / 28] ^= 1;
  write_file(only_file(), bytes);
  EXPECT_THAT(rows_of(kSlow), ElementsAre(0, 1));
  EXPECT_TRUE(read().damage.empty());
}

TEST_F(JournalTest, AnyFlippedByteOfASyncedRecordIsPutRightOrNamesThatRecordsRows) {
  commit(kSlow, {0});
  commit(kSlow, {1, 2});
  const Bytes whole = read_file(only_file());
  const size_t each = without_seal().size() / 3;
  for (size_t at = 0; at < 3 * each; ++at) {
    Bytes bytes = whole;
    bytes[at] ^= 0x10;
    write_file(only_file(), bytes);
    const bool is_in_head = at % each < kRecordHeadBytes;
    std::set<uint64_t> expected = {0, 1, 2};
    if (!is_in_head) expected.erase(at / each);
    ASSERT_EQ(rows_of(kSlow), expected);
    const std::vector<Journal::Damage> damage = read().damage;
    ASSERT_EQ(damage.size(), 1U);
    ASSERT_EQ(damage[0].is_corrected, is_in_head);
    ASSERT_TRUE(is_in_head || damage[0].rows == std::pair(kSlow, RowOffset(at / each + 1)));
  }
}

TEST_F(JournalTest, ASlowStreamsRowsAreCopiedForwardAndTheJournalStaysSmall) {
  uint64_t slow_rows = 0;
  for (uint64_t offset = 0; offset < 600; ++offset) {
    if (offset % 12 == 0) journal.add(kSlow, row(slow_rows++));
    journal.add(kFast, row(offset, 1000));
    ASSERT_TRUE(is_ok(journal.commit()));
    journal.release(kFast, RowOffset(offset + 1));
    ASSERT_TRUE(
        is_ok(journal.trim([](const std::string& path) { std::filesystem::remove(path); })));
    ASSERT_LE(value_of(files->list(folder.path())).size(), 12U);
  }
  EXPECT_EQ(rows_of(kSlow).size(), slow_rows);

  journal.release(kSlow, RowOffset(slow_rows));
  ASSERT_TRUE(is_ok(journal.trim([](const std::string& path) { std::filesystem::remove(path); })));
  EXPECT_EQ(value_of(files->list(folder.path())).size(), 1U);
  EXPECT_TRUE(read_file(only_file()).empty());
}

}  // namespace
}  // namespace hartley::testing
