// A flipped byte in any file: what a start makes of it, and what check and repair do.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include "daemon/store/check.h"
#include "daemon/store/sqlite.h"
#include "rig.h"

namespace hartley::testing {
namespace {

using ::testing::HasSubstr;

constexpr uint64_t kRowsPerFrame = 200;
constexpr uint64_t kRecordRows = 40;
const std::map<std::string, uint64_t> kRowsByStream = {{"a", 12 * kRowsPerFrame + 3 * kRecordRows},
                                                       {"b", 12 * kRowsPerFrame + 3 * kRecordRows}};

enum class Stop : uint8_t { kDrain, kKill };

// Two streams of several segments each. After a kill, their last rows are in the journal, and the
// index and the results are in SQLite's log.
std::shared_ptr<FakeDisk> recorded(Stop stop) {
  Rig rig;
  rig.segment_bytes = 700;
  HARTLEY_CHECK(rig.start().ok());
  std::array writers = {rig.writer("a"), rig.writer("b")};
  for (int round = 0; round < 15; ++round) {
    for (const auto& writer : writers)
      HARTLEY_CHECK(writer->write(round < 12 ? kRowsPerFrame : kRecordRows, round < 12).ok());
  }
  if (stop == Stop::kKill) return rig.disk->copy();
  writers = {};
  HARTLEY_CHECK(rig.drain_and_stop().ok());
  return rig.disk->copy();
}

void flip(FakeDisk& disk, const std::string& path, uint64_t position, uint8_t bits) {
  const auto file = value_of(disk.open(path, FileSystem::Mode::kWrite));
  Bytes byte = value_of(file->read(position, 1));
  byte[0] ^= bits;
  HARTLEY_CHECK(file->write(position, byte).ok());
}

std::string path_with(FakeDisk& disk, const std::string& part, size_t index = 0) {
  std::vector<std::string> paths = disk.paths();
  std::erase_if(paths,
                [&](const std::string& path) { return path.find(part) == std::string::npos; });
  return paths.at(index);
}

// Gives the rows that reads report as lost, by stream.
using Losses = std::map<std::string, std::pair<RowOffset, RowOffset>>;
Result<Losses> losses_after_start(Rig& rig) {
  HARTLEY_TRY(rig.start());
  Losses losses;
  for (const auto& [name, rows] : kRowsByStream) {
    const ReadBack back = rig.read_back(name);
    HARTLEY_TRY(back.wrong);
    if (back.end.value != rows) return error(Code::kGap, "{} ends at {}", name, back.end);
    for (const Gap& gap : back.row_gaps) {
      if (gap.cause.code() != Code::kDamaged || gap.end - gap.first > kRowsPerFrame ||
          !losses.empty())
        return gap.cause.at(fmt::format("{}: rows {} to {}", name, gap.first, gap.end));
      losses[name] = {gap.first, gap.end};
    }
  }
  return losses;
}

Losses losses_in(const CheckReport& report) {
  Losses losses;
  for (const Flaw& flaw : report.flaws) {
    if (flaw.first < flaw.end && flaw.measure.empty()) losses[flaw.stream] = {flaw.first, flaw.end};
  }
  return losses;
}

void try_flip(FakeDisk& whole, const std::string& path, uint64_t position, uint8_t bits) {
  SCOPED_TRACE(fmt::format("{} at byte {}, bits {:#x}", path, position, bits));
  const bool has_rows = path.ends_with(".hty") || path.find("/journal/") != std::string::npos;
  Rig started(whole.copy());
  flip(*started.disk, path, position, bits);
  Rig repaired(started.disk->copy());
  const Result<Losses> losses = losses_after_start(started);
  ASSERT_TRUE(is_ok(losses.status()));
  ASSERT_TRUE(has_rows || losses->empty());
  for (const auto& [name, rows] : kRowsByStream)
    ASSERT_TRUE(is_ok(started.writer(name)->write(100)));

  const CheckReport report = value_of(check_folder(repaired.store_options()));
  ASSERT_EQ(losses_in(report), *losses);
  ASSERT_TRUE(report.has_damage() || !path.ends_with(".hty"));
  if (report.has_damage()) {
    ASSERT_TRUE(is_ok(repair_folder(repaired.store_options())));
    const CheckReport after = value_of(check_folder(repaired.store_options()));
    ASSERT_FALSE(after.has_damage()) << after.flaws[0].cause;
    ASSERT_EQ(losses_in(after), *losses);
  }
  const Result<Losses> left = losses_after_start(repaired);
  ASSERT_TRUE(is_ok(left.status()));
  ASSERT_EQ(*left, *losses);
  for (const auto& [name, rows] : kRowsByStream)
    ASSERT_TRUE(has_rows || repaired.read_back(name).result_gaps.empty());
}

class AFlippedByte : public ::testing::TestWithParam<Stop> {};

TEST_P(AFlippedByte, CostsAtMostOneFrameOrRecordAndIsNamed) {
  const char* more = std::getenv("HARTLEY_TEST_FLIPS");
  const uint64_t flips = more == nullptr ? 16 : parse_count(more).value();
  const std::shared_ptr<FakeDisk> whole = recorded(GetParam());
  Random random(GTEST_FLAG_GET(random_seed));
  for (const std::string& path : whole->paths()) {
    const Bytes bytes = value_of(whole->read_all(path));
    // Most of SQLite's pages, and the ledger's end, are zeros that nothing reads.
    std::vector<uint64_t> places;
    for (uint64_t at = 0; at < bytes.size(); ++at) {
      if (bytes[at] != 0 || (at > 0 && bytes[at - 1] != 0) || at % 4096 < 100) places.push_back(at);
    }
    std::ranges::shuffle(places, random);
    places.resize(
        std::min(places.size(), path.find("/catalogue") == std::string::npos ? flips : 8 * flips));
    for (const uint64_t at : places) {
      try_flip(*whole, path, at, random() % 2 == 0 ? 0xFF : 1 << random() % 8);
      if (HasFatalFailure()) return;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(After, AFlippedByte, ::testing::Values(Stop::kDrain, Stop::kKill),
                         [](const auto& test) {
                           return test.param == Stop::kKill ? "a_kill" : "a_drain";
                         });

TEST(Damage, AnyByteOfSqlitesHeaderCostsNoResultThoughItsRowsHaveExpired) {
  Rig rig;
  ASSERT_TRUE(is_ok(rig.start()));
  ASSERT_TRUE(is_ok(rig.writer("a", {.samples = {Duration(1)}})->write(1000)));
  ASSERT_TRUE(eventually([&] { return rig.info("a").first == RowOffset(1000); }));
  ASSERT_TRUE(is_ok(rig.drain_and_stop()));
  for (uint64_t at = 0; at < 116; ++at) {
    Rig damaged(rig.disk->copy());
    flip(*damaged.disk, "/data/catalogue.sqlite", at, 0x42);
    ASSERT_TRUE(is_ok(damaged.start())) << at;
    const ReadBack back = damaged.read_back("a");
    ASSERT_TRUE(is_ok(back.wrong)) << at;
    ASSERT_TRUE(back.result_gaps.empty()) << at;
  }
}

TEST(Damage, ALostCatalogueIsRebuiltAndTheResultsAreComputedAgain) {
  Rig rig(recorded(Stop::kDrain));
  ASSERT_TRUE(is_ok(rig.disk->remove("/data/catalogue.sqlite")));
  EXPECT_THAT(value_of(check_folder(rig.store_options())).flaws.at(0).cause,
              HasSubstr("is missing"));
  EXPECT_TRUE(value_of(losses_after_start(rig)).empty());
  EXPECT_TRUE(rig.read_back("a").result_gaps.empty());
}

TEST(Damage, ResultsThatCannotBeComputedAgainAreReportedAsLost) {
  Rig rig;
  ASSERT_TRUE(is_ok(rig.start()));
  ASSERT_TRUE(is_ok(rig.writer("a", {.samples = {Duration(1)}})->write(1000)));
  ASSERT_TRUE(eventually([&] { return rig.info("a").first == RowOffset(1000); }));
  ASSERT_TRUE(is_ok(rig.drain_and_stop()));
  ASSERT_TRUE(is_ok(rig.disk->remove("/data/catalogue.sqlite")));
  ASSERT_TRUE(is_ok(rig.start()));
  const ReadBack back = rig.read_back("a");
  EXPECT_TRUE(is_ok(back.wrong));
  EXPECT_EQ(back.end, RowOffset(1000));
  EXPECT_EQ(back.result_gaps.at(0).cause.code(), Code::kDamaged);
}

TEST(Damage, AMissingSegmentIsNamedAndTheOthersStayReadable) {
  Rig rig(recorded(Stop::kDrain));
  ASSERT_TRUE(is_ok(rig.disk->remove(path_with(*rig.disk, ".hty", 1))));
  const Losses losses = losses_in(value_of(check_folder(rig.store_options())));
  ASSERT_EQ(losses.size(), 1U);
  ASSERT_TRUE(is_ok(repair_folder(rig.store_options())));
  ASSERT_TRUE(is_ok(rig.start()));
  const ReadBack back = rig.read_back(losses.begin()->first);
  EXPECT_TRUE(is_ok(back.wrong));
  ASSERT_EQ(back.row_gaps.size(), 1U);
  EXPECT_EQ(std::pair(back.row_gaps[0].first, back.row_gaps[0].end), losses.begin()->second);
}

TEST(Damage, ASegmentThatComesBackAfterARepairIsTakenAgain) {
  Rig rig(recorded(Stop::kDrain));
  const std::string path = path_with(*rig.disk, ".hty", 1);
  ASSERT_TRUE(is_ok(rig.disk->rename(path, "/data/away")));
  ASSERT_TRUE(is_ok(repair_folder(rig.store_options())));
  ASSERT_TRUE(is_ok(rig.disk->rename("/data/away", path)));
  EXPECT_TRUE(value_of(check_folder(rig.store_options())).has_damage());
  ASSERT_TRUE(is_ok(repair_folder(rig.store_options())));
  EXPECT_TRUE(value_of(check_folder(rig.store_options())).flaws.empty());
  EXPECT_TRUE(value_of(losses_after_start(rig)).empty());
}

TEST(Damage, AJournalThatIsGoneAfterAKillIsReported) {
  for (const Stop stop : {Stop::kDrain, Stop::kKill}) {
    const Rig rig(recorded(stop));
    ASSERT_TRUE(is_ok(rig.disk->remove("/data/journal")));
    EXPECT_EQ(value_of(check_folder(rig.store_options())).has_damage(), stop == Stop::kKill);
  }
}

TEST(Damage, AnOldBlockOfResultsCostsOnlyItself) {
  Rig rig(recorded(Stop::kDrain));
  rig.most_recomputed_bytes = 0;
  ASSERT_TRUE(is_ok(value_of(Database::open("/data/catalogue.sqlite", rig.disk->sqlite_vfs()))
                        ->script("UPDATE results SET body = x'00' WHERE rowid = 1")));
  size_t gaps = 0;
  for (int start = 0; start < 2; ++start) {
    ASSERT_TRUE(is_ok(rig.start()));
    for (const auto& [name, rows] : kRowsByStream) {
      const ReadBack back = rig.read_back(name);
      EXPECT_TRUE(is_ok(back.wrong));
      gaps += back.result_gaps.size();
    }
  }
  EXPECT_EQ(gaps, 2U);
}

// A page that is not mapped fails a read of the process's memory as a bad sector would.
TEST(Damage, ABadSectorIsDamageAndACheckReadsPastIt) {
  constexpr size_t kPage = 4096;
  const std::span pages(static_cast<uint8_t*>(mmap(nullptr, 3 * kPage, PROT_READ | PROT_WRITE,
                                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
                        3 * kPage);
  std::ranges::fill(pages, 7);
  Bytes expected(pages.begin(), pages.end());
  std::fill_n(&expected[kPage], kPage, 0);
  const auto open = [](FileSystem::BadSectors bad_sectors) {
    return value_of(
        FileSystem::posix(bad_sectors)->open("/proc/self/mem", FileSystem::Mode::kRead));
  };
  const auto address = reinterpret_cast<uintptr_t>(pages.data());
  munmap(&pages[kPage], kPage);
  const Status strict = open(FileSystem::BadSectors::kFail)->read(address, pages.size()).status();
  const auto bytes = open(FileSystem::BadSectors::kReadAsZeros)->read(address, pages.size());
  munmap(pages.data(), pages.size());
  EXPECT_TRUE(fails_with(strict, Code::kDamaged, "the disk cannot read"));
  EXPECT_EQ(value_of(bytes), expected);
}

TEST(Damage, ALostLedgerStopsTheStartAndRepairBringsTheRowsBack) {
  Rig rig(recorded(Stop::kKill));
  ASSERT_TRUE(is_ok(rig.disk->remove("/data/ledger")));
  EXPECT_TRUE(fails_with(rig.start(), Code::kDamaged, "--repair"));
  ASSERT_TRUE(is_ok(repair_folder(rig.store_options())));
  ASSERT_TRUE(is_ok(rig.start()));
  for (const auto& [name, rows] : kRowsByStream) {
    const ReadBack back = rig.read_back(name);
    EXPECT_EQ(back.end.value, rows);
    EXPECT_TRUE(back.row_gaps.empty());
    EXPECT_TRUE(rig.info(name).measures.empty());
    EXPECT_EQ(rig.stream(name)->holds(), (std::vector<Hold>{{"recovered"}}));
  }
}

TEST(Damage, ARepairThatLosesPowerCanBeRunAgain) {
  const std::shared_ptr<FakeDisk> whole = recorded(Stop::kKill);
  flip(*whole, path_with(*whole, ".hty", 1), 300, 1);
  for (const std::string& path : whole->paths())
    ASSERT_TRUE(is_ok(value_of(whole->open(path, FileSystem::Mode::kRead))->sync()));
  flip(*whole, "/data/catalogue.sqlite", 0, 1);
  ASSERT_TRUE(
      is_ok(value_of(whole->open("/data/catalogue.sqlite", FileSystem::Mode::kRead))->sync()));
  const Losses losses = losses_in(value_of(check_folder({.folder = Rig::kFolder, .files = whole})));
  Random random(1);
  std::vector<std::shared_ptr<FakeDisk>> cuts;
  whole->set_judge([&](FakeDisk::Action, const std::string&) {
    cuts.push_back(whole->after_power_loss(random));
    return FakeDisk::Verdict::kPass;
  });
  ASSERT_TRUE(is_ok(repair_folder({.folder = Rig::kFolder, .files = whole})));
  for (const std::shared_ptr<FakeDisk>& cut : cuts) {
    Rig rig(cut);
    ASSERT_TRUE(is_ok(repair_folder(rig.store_options())));
    ASSERT_EQ(value_of(losses_after_start(rig)), losses);
  }
}

}  // namespace
}  // namespace hartley::testing
