#include <gmock/gmock.h>

#include <cmath>

#include "fixtures.h"
#include "formats/hty.h"
#include "formats/rows.h"
#include "kernels/core/error.h"

namespace hartley::testing {
namespace {

using ::testing::ElementsAre;

struct Table {
  Description description;
  RowBlock rows;
};

class FormatsTest : public ::testing::Test {
 protected:
  Result<Table> read(const SourceOptions& options) const {
    HARTLEY_ASSIGN(const auto input, Input::open(path));
    HARTLEY_ASSIGN(const auto source, open_source(*input, options));
    Table table{source->description()};
    while (true) {
      HARTLEY_ASSIGN(const RowBlock block, source->next());
      if (block.rows == 0) return table;
      extend(table.rows, block);
    }
  }

  Result<Table> read_csv(std::string_view text) const {
    write_file(path, bytes_of(text));
    return read({.format = Format::kCsv});
  }

  void write(Format format, const Description& description, const RowBlock& rows) const {
    const auto output = value_of(Output::create(path, true));
    const auto sink = value_of(open_sink(*output, format, description));
    ASSERT_TRUE(is_ok(sink->write(rows)));
    ASSERT_TRUE(is_ok(sink->finish()));
    ASSERT_TRUE(is_ok(output->commit()));
  }

  TempFolder folder;
  const std::string path = folder.path("rows");
  Random random{5};
};

TEST_F(FormatsTest, CsvGivesBackEveryTypeAndTime) {
  for (const SampleType type : kAllTypes) {
    for (const bool relative : {false, true}) {
      SCOPED_TRACE(name_of(type));
      const Description description = describe(type, 3, {Clock::Kind::kTimestamps, {}, relative});
      RowBlock rows = make_rows(description, Signal::kBursts, 300, random);
      // In text, only its size tells a time since 1970 from one since an unknown start.
      const int64_t start = relative ? rows.times.front() : 0;
      for (int64_t& time : rows.times) time -= start;
      // Text has one NaN of each sign.
      with_type(type, [&]<typename T>(T) {
        for (size_t at = 0; at < rows.samples.size(); at += sizeof(T)) {
          if (std::isnan(load<T>(&rows.samples[at])))
            store(std::numeric_limits<T>::quiet_NaN(), &rows.samples[at]);
        }
      });
      write(Format::kCsv, description, rows);
      const Table table = value_of(read({.format = Format::kCsv, .type = type}));
      EXPECT_EQ(table.description.clock, description.clock);
      EXPECT_TRUE(table.rows == rows);
    }
  }
}

TEST_F(FormatsTest, CsvNamesStayTextAndComeBack) {
  Description description = describe(SampleType::kF64, 3);
  description.channels = {{"=SUM(A1)", "V"}, {"a,\"b\""}, {"-x", "m/s"}};
  write(Format::kCsv, description, make_rows(description, Signal::kWalk, 1, random));
  EXPECT_TRUE(text_of(read_file(path)).starts_with("'=SUM(A1) (V),\"a,\"\"b\"\"\",'-x (m/s)\n"));
  EXPECT_EQ(value_of(read({.format = Format::kCsv})).description.channels, description.channels);
}

TEST_F(FormatsTest, CsvTimesInSecondsAreExact) {
  const Table table =
      value_of(read_csv("\xEF\xBB\xBFTime (s);x [g]\r\n0.1;1\r\n86400.000000001;\r\n"));
  EXPECT_THAT(table.rows.times, ElementsAre(100'000'000, 86'400'000'000'001));
  EXPECT_THAT(table.description.channels, ElementsAre(Channel{"x", "g"}));
  EXPECT_THAT(values_of<double>(table.rows.samples), ElementsAre(1, ::testing::IsNan()));
}

TEST_F(FormatsTest, CsvErrorsNameThePlace) {
  for (const auto& [text, words] : std::map<std::string_view, std::string_view>{
           {"a,b\n1,2\n3\n", "line 3 has 1 field "},
           {"a,b\n1,2\n3,x\n", "line 3, column 2"},
           {"a\n9007199254740993\n", "would lose digits"},
           {"a\n1e999\n", "too large"},
           {"time,a\n2026-01-01T00:00:00Z,1\n2026-02-30T00:00:00Z,2\n", "line 3, column 1"}}) {
    EXPECT_TRUE(fails_with(read_csv(text).status(), Code::kInvalid, words));
  }
}

TEST_F(FormatsTest, WavGivesBackEveryTypeThatItHas) {
  for (const SampleType type :
       {SampleType::kU8, SampleType::kI16, SampleType::kI32, SampleType::kF32, SampleType::kF64}) {
    const Description description = describe(type, 3, {Clock::Kind::kRate, {44100, 1}, true});
    const RowBlock rows = make_rows(description, Signal::kNoise, 1001, random);
    write(Format::kWav, description, rows);
    const Table table = value_of(read({}));
    EXPECT_EQ(table.description.clock, description.clock);
    EXPECT_TRUE(table.rows == rows) << name_of(type);
  }
}

TEST_F(FormatsTest, HtyKeepsTheDescriptionAndRefusesAnyCutOrFlip) {
  const Description description{"rig/a",
                                SampleType::kI16,
                                {{"x", "g", 0.5, -1}, {"", "V"}},
                                {Clock::Kind::kRate, {1, 300}},
                                {{"site", "north"}}};
  RowBlock rows = make_rows(description, Signal::kWalk, 50, random);
  rows.marks = {{{RowOffset(), 5}, {RowOffset(20), -7}}, {RowOffset(20)}};
  write(Format::kHty, description, rows);
  const Table table = value_of(read({}));
  EXPECT_EQ(table.description, description);
  EXPECT_TRUE(table.rows == rows);

  const Bytes whole = read_file(path);
  for (size_t at = 0; at < whole.size(); ++at) {
    write_file(path, ByteView(whole).first(at));
    ASSERT_FALSE(read({.format = Format::kHty}).ok()) << "cut at " << at;
    Bytes flipped = whole;
    flipped[at] ^= 1U << at % 8;
    write_file(path, flipped);
    ASSERT_FALSE(read({.format = Format::kHty}).ok()) << "flipped at " << at;
  }
}

TEST(TimeText, AnyTimeComesBack) {
  Random random(2);
  for (int i = 0; i < 2000; ++i) {
    const int64_t time = static_cast<int64_t>(random()) >> i % 40;
    ASSERT_EQ(parse_time(format_time(time)), time) << format_time(time);
  }
  EXPECT_EQ(parse_time("1970-01-01T01:00:00.5+01:00"), 500'000'000);
  for (const char* wrong : {"2025-02-29", "2026-01-01T25:00", "9999-01-01", "2026-01-01x"}) {
    EXPECT_FALSE(parse_time(wrong)) << wrong;
  }
}

}  // namespace
}  // namespace hartley::testing
