#include "kernels/core/text.h"

#include <rapidcheck.h>

#include <algorithm>

#include "fixtures.h"
#include "kernels/core/error.h"

namespace hartley::testing {
namespace {

using namespace std::chrono_literals;

// The same cases on every run, unless RC_PARAMS says otherwise.
template <typename Property>
bool holds(Property property) {
  setenv("RC_PARAMS", "seed=1 max_success=300", 0);
  return rc::check(property);
}

TEST(Text, SizesAndDurationsNeedTheirUnits) {
  EXPECT_EQ(value_of(parse_size("256MiB")), 256U << 20);
  EXPECT_EQ(value_of(parse_size("1.5 GB")), 1'500'000'000U);
  EXPECT_EQ(value_of(parse_duration("30d")), 720h);
  EXPECT_EQ(value_of(parse_duration("0.25ms")), 250us);
  for (const char* wrong : {"256", "MiB", "-1MiB", "1..2MiB", "99999999TiB", ""}) {
    EXPECT_FALSE(parse_size(wrong).ok()) << wrong;
  }
}

TEST(Text, ScaledDecimalsAreExact) {
  EXPECT_EQ(parse_scaled("1700000000.123456789", 9), 1'700'000'000'123'456'789);
  EXPECT_EQ(parse_scaled("-1.5e-3", 9), -1'500'000);
  EXPECT_EQ(parse_scaled("0.0000000006", 9), 1);
  EXPECT_EQ(parse_scaled("1e10", 9), std::nullopt);
  EXPECT_EQ(parse_scaled(".", 9), std::nullopt);
}

TEST(Text, PatternsMatchWholeNames) {
  EXPECT_TRUE(matches_pattern("rig?/*", "rig1/a/b"));
  EXPECT_TRUE(matches_pattern("*a*b", "xaxbab"));
  EXPECT_FALSE(matches_pattern("rig", "rig1"));
  EXPECT_FALSE(matches_pattern("*a", "ab"));
}

TEST(Text, PrintableTextHasNoControlsAndIsUtf8) {
  EXPECT_EQ(printable("a\x1b[0m\n\xff µ"), "a\\x1b[0m\\x0a\\xff µ");
  EXPECT_TRUE(holds([](const std::string& text) {
    const std::string safe = printable(text);
    RC_ASSERT(is_utf8(safe));
    RC_ASSERT(std::ranges::none_of(safe, [](unsigned char c) { return c < 0x20; }));
  }));
}

TEST(Clock, RatesAreExactRatios) {
  EXPECT_EQ(value_of(parse_rate("44100")), (Rate{44100, 1}));
  EXPECT_EQ(value_of(parse_rate("0.1")), (Rate{1, 10}));
  EXPECT_EQ(value_of(parse_rate("2/600")), (Rate{1, 300}));
  EXPECT_EQ(value_of(parse_rate("2.5e9")), (Rate{2'500'000'000, 1}));
  for (const char* wrong : {"0", "-1", "1/0", "fast", "1/2/3", "1e-12", ""}) {
    EXPECT_FALSE(parse_rate(wrong).ok()) << wrong;
  }
}

TEST(Clock, ATimeRangeIsTheExtremesOfItsRows) {
  EXPECT_TRUE(holds([](const std::map<uint8_t, int32_t>& at, uint8_t first, uint8_t count) {
    std::vector<Anchor> anchors;
    anchors.reserve(at.size());
    for (const auto& [row, time] : at) anchors.push_back({RowOffset(row), time});
    const Rate rate{360, 7};
    TimeRange expected;
    for (uint64_t i = 0; i < count; ++i) expected.add(time_at(rate, anchors, RowOffset(first) + i));
    const Marks part = slice(Marks{anchors}, RowOffset(first), RowOffset(first) + count);
    RC_ASSERT(time_range(rate, part.anchors, RowOffset(first), RowOffset(first) + count) ==
              expected);
  }));
}

TEST(Bytes, VarintsComeBack) {
  EXPECT_TRUE(holds([](const std::vector<uint64_t>& values) {
    Bytes bytes;
    for (const uint64_t value : values) ByteWriter(bytes).varint(value);
    ByteReader reader(bytes);
    for (const uint64_t value : values) RC_ASSERT(reader.varint() == value);
    RC_ASSERT(reader.ok() && !reader.more());
  }));
}

}  // namespace
}  // namespace hartley::testing
