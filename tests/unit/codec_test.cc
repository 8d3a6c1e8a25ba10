#include <gmock/gmock.h>

#include <cmath>

#include "codec_fixtures.h"
#include "fixtures.h"
#include "kernels/codec/frame_cpu.h"
#include "kernels/codec/marks.h"
#include "kernels/core/error.h"

namespace hartley::testing {
namespace {

Chain chain_of(std::string_view spec) { return value_of(parse_codec(spec)).chain; }

class CodecTest : public OnEachDevice {
 protected:
  // Also checks that this device writes what the CPU does.
  void expect_round_trip(const Description& description, const Chain& chain, const RowBlock& rows) {
    const Bytes frame = encode_on(engine(), description, chain, rows);
    ASSERT_TRUE(frame == encode_on(*engine_on(Device::kCpu), description, chain, rows));
    ASSERT_TRUE(value_of(decode_on(engine(), frame)) == rows);
  }

  Random random{7};
};

TEST_P(CodecTest, EveryTypeSignalAndCodecComesBack) {
  // Around the edges of stripes, tiles and samples.
  constexpr std::array kLengths = {1,   2,    3,    31,   33,   63,    255,   257,
                                   993, 1024, 4095, 8191, 8193, 16385, 32767, 32769};
  for (const SampleType type : kAllTypes) {
    for (const Signal signal : kAllSignals) {
      for (const char* spec : kSpecs) {
        const uint32_t rows = kLengths.at(random() % kLengths.size());
        SCOPED_TRACE(fmt::format("{}, {} signal {} x {}", spec, name_of(type), int(signal), rows));
        const Description description = describe(type, 1);
        ASSERT_NO_FATAL_FAILURE(expect_round_trip(description, chain_of(spec),
                                                  make_rows(description, signal, rows, random)));
      }
    }
  }
}

TEST_P(CodecTest, LongChannelsAreCutIntoBands) {
  for (const uint32_t rows : {kMostGroupValues, kMostGroupValues + 1, 4 * kMostGroupValues}) {
    for (const char* spec : {"fast", "default", "max", "huffman"}) {
      const Description description =
          describe(SampleType::kU8, rows % 2 + 1, {static_cast<Clock::Kind>(rows % 2 * 2)});
      expect_round_trip(description, chain_of(spec),
                        make_rows(description, Signal::kWalk, rows, random));
    }
  }
}

// Each signal suits one stage, which the default must find.
TEST_P(CodecTest, TheDefaultFindsTheStageThatFits) {
  constexpr uint32_t kRows = 20'000;
  std::vector<double> noise(kRows);
  for (double& value : noise) value = static_cast<double>(random() % 1000);
  const auto expect_stage = [&]<typename T>(SampleType type, std::string_view stage,
                                            double most_bits,
                                            const std::function<T(uint32_t)>& sample) {
    SCOPED_TRACE(stage);
    std::vector<T> samples(kRows);
    for (uint32_t i = 0; i < kRows; ++i) samples[i] = sample(i);
    const RowBlock rows{RowOffset(), kRows, values_of<uint8_t>(bytes_of(samples))};
    expect_round_trip(describe(type, 1), Codec().chain, rows);
    const Bytes frame = encode_on(engine(), describe(type, 1), Codec().chain, rows);
    Scratch scratch;
    EXPECT_THAT(
        value_of(list_chains(value_of(parse_frame(frame)).groups.at(0), scratch)).at(0).stages,
        ::testing::HasSubstr(std::string(stage)));
    EXPECT_LT(static_cast<double>(frame.size()) * 8 / kRows, most_bits);
  };
  using Real = std::function<double(uint32_t)>;
  using Whole = std::function<int32_t(uint32_t)>;
  expect_stage(SampleType::kF64, "decimal", 10.5, Real([&](uint32_t i) { return noise[i] / 100; }));
  const auto count_at = [&](uint32_t i) { return 1000 * noise[i] + noise[kRows - 1 - i] - 5e5; };
  expect_stage(SampleType::kF64, "scale", 20.5,
               Real([&](uint32_t i) { return count_at(i) * 1.589e-9; }));
  expect_stage(SampleType::kF64, "scale", 0.1, Real([](uint32_t i) { return i * 0.001; }));
  expect_stage(SampleType::kF32, "scale", 20.5, std::function<float(uint32_t)>([&](uint32_t i) {
                 return float(count_at(i) * 0x1p-23);
               }));
  expect_stage(SampleType::kF64, "multiple", 31,
               Real([&](uint32_t i) { return float(std::tan(count_at(i))); }));
  expect_stage(SampleType::kI32, "dictionary", 11,
               Whole([&](uint32_t i) { return int32_t(noise[i] * 57.13); }));
  expect_stage(SampleType::kF64, "dictionary", 13.5,
               Real([&](uint32_t i) { return std::sqrt(noise[i]); }));
  expect_stage(
      SampleType::kI64, "wide_delta", 0.05,
      std::function<int64_t(uint32_t)>([](uint32_t i) { return int64_t{3'000'000'000} * i; }));
  expect_stage(SampleType::kI32, "grid", 2, Whole([&](uint32_t i) {
                 return 800 * int32_t(i + i / 7) + (noise[i] < 100 ? int32_t(noise[i]) : 0);
               }));
  expect_stage(SampleType::kI32, "multiple", 10.5,
               Whole([&](uint32_t i) { return 12 * int32_t(noise[i]) + 5; }));
  expect_stage(SampleType::kI32, "lag", 4.2,
               Whole([&](uint32_t i) { return int32_t(noise[i % 700]) + int32_t(noise[i]) % 7; }));
  expect_stage(SampleType::kI32, "lpc", 7, Whole([](uint32_t i) {
                 return int32_t(3000 * (std::sin(i * 0.7) + std::sin(i * 1.9123)));
               }));
  expect_stage(SampleType::kI32, "rle", 0.2,
               Whole([&](uint32_t i) { return int32_t(noise[i / 100]); }));
  std::vector<int32_t> passages;
  while (passages.size() < kRows) {
    const size_t first = random() % 500;
    for (size_t k = 40 + random() % 200; k > 0; --k) passages.push_back(int32_t(noise[first + k]));
  }
  expect_stage(SampleType::kI32, "zstd", 1.5, Whole([&](uint32_t i) { return passages[i]; }));
}

TEST_P(CodecTest, DecimalsKeepFewAndManyOddValues) {
  const std::array odd = {std::nan("7"), -0.0, HUGE_VAL, 5e-324, 1 / 3.0, 1e300};
  for (const uint32_t share : {0, 1, 24, 26, 60}) {
    std::vector<double> doubles(9000);
    for (double& value : doubles)
      value = random() % 100 < share ? odd.at(random() % odd.size())
                                     : static_cast<double>(random() % 999) / 10;
    const std::vector<float> floats(doubles.begin(), doubles.end());
    for (const char* spec : {"fast", "max", "decimal+huffman"}) {
      expect_round_trip(describe(SampleType::kF64, 1), chain_of(spec),
                        {RowOffset(), 9000, values_of<uint8_t>(bytes_of(doubles))});
      expect_round_trip(describe(SampleType::kF32, 1), chain_of(spec),
                        {RowOffset(), 9000, values_of<uint8_t>(bytes_of(floats))});
    }
  }
}

TEST_P(CodecTest, CountsTimesAnyGainComeBack) {
  for (int round = 0; round < 60; ++round) {
    const double gain = std::ldexp(
        round % 3 == 0 ? 1 : static_cast<double>(random() % 99'999),
        static_cast<int>(random() % (round < 40 ? 280 : 2000)) - (round < 40 ? 160 : 1060));
    const uint64_t range = uint64_t{2} << random() % 30;
    std::vector<double> doubles(2000);
    for (double& value : doubles)
      value = random() % 200 == 0 ? -9999 : (static_cast<double>(random() % range) - 7) * gain;
    const std::vector<float> floats(doubles.begin(), doubles.end());
    const Chain chain = chain_of(round % 2 == 0 ? "default" : "max");
    expect_round_trip(describe(SampleType::kF64, 1), chain,
                      {RowOffset(), 2000, values_of<uint8_t>(bytes_of(doubles))});
    expect_round_trip(describe(SampleType::kF32, 1), chain,
                      {RowOffset(), 2000, values_of<uint8_t>(bytes_of(floats))});
  }
}

// A dictionary's planes are wider than these samples, and here both take a lag.
TEST_P(CodecTest, NarrowImagesWithGapsBetweenTheirLevelsComeBack) {
  for (const uint32_t rows : {4096U, 65'536U, kMostGroupValues}) {
    std::vector<uint32_t> columns(300);
    for (uint32_t& column : columns) column = random() % 75;
    Bytes bytes;
    std::vector<uint16_t> words;
    for (uint32_t i = 0, line = 0; i < rows; ++i) {
      if (i % columns.size() == 0) line = random() % 75;
      const uint32_t level = columns[i % columns.size()] + line;
      bytes.push_back(level * 17 / 10);
      words.push_back(i % 16'000 * 4 + i % 3);
    }
    for (const char* spec : {"max", "dictionary+lag+rle", "dictionary+lag"}) {
      expect_round_trip(describe(SampleType::kU8, 1), chain_of(spec), {RowOffset(), rows, bytes});
      expect_round_trip(describe(SampleType::kU16, 1), chain_of(spec),
                        {RowOffset(), rows, values_of<uint8_t>(bytes_of(words))});
    }
  }
}

// `fast` chooses and counts from samples, which this one value escapes.
TEST_P(CodecTest, AValueThatNoSampleSawComesBack) {
  for (int i = 0; i < 20; ++i) {
    std::vector<int32_t> samples(70'000);
    for (int32_t& sample : samples)
      sample = static_cast<int32_t>(random() % 50) * (i % 2 == 0 ? 1 : 12);
    samples[random() % samples.size()] = INT32_MAX - i;
    expect_round_trip(describe(SampleType::kI32, 1), chain_of("fast"),
                      {RowOffset(), samples.size(), values_of<uint8_t>(bytes_of(samples))});
  }
}

TEST_P(CodecTest, ChannelsClocksAndMarksComeBack) {
  for (int i = 0; i < 60; ++i) {
    const uint32_t channels = i % 10 == 0 ? 4096 : 1 + random() % (i % 2 == 0 ? 4 : 200);
    const Clock clock{static_cast<Clock::Kind>(i % 3), {360, 7}};
    const Description description = describe(kAllTypes[random() % 10], channels, clock);
    RowBlock rows = make_rows(description, kAllSignals[random() % 6],
                              1 + random() % rows_per_frame(description), random);
    rows.first = RowOffset(random() >> 8);
    rows.marks.breaks = {rows.first + rows.rows / 2};
    if (clock.kind == Clock::Kind::kRate) {
      rows.marks.anchors = {{RowOffset(5), -3}, {rows.first + (rows.rows + 1) / 2, 99}};
      if (rows.rows == 1) rows.marks.anchors.pop_back();
    }
    SCOPED_TRACE(i);
    expect_round_trip(description, chain_of(kSpecs.at(i % kSpecs.size())), rows);
  }
}

TEST_P(CodecTest, SmoothSignalsShrinkAndNoiseIsStoredRaw) {
  const Description description = describe(SampleType::kI16, 2);
  for (const char* spec : {"fast", "default", "max"}) {
    const auto size_of = [&](Signal signal) {
      return encode_on(engine(), description, chain_of(spec),
                       make_rows(description, signal, 1 << 18, random))
          .size();
    };
    // Steps take 21 equally likely values.
    EXPECT_LT(size_of(Signal::kWalk), (1 << 19) * std::log2(21.0) / 8 * 1.03);
    EXPECT_LT(size_of(Signal::kNoise), (1 << 20) + 64);
    EXPECT_LT(size_of(Signal::kConstant), 80U);
  }
}

TEST_P(CodecTest, ManyChannelsAddLittleToNoiseOrToAConstant) {
  for (const auto& [type, channels] : {std::pair{SampleType::kU8, 32U},
                                       {SampleType::kU8, 256},
                                       {SampleType::kI16, 4096},
                                       {SampleType::kF32, 64}}) {
    const Description description = describe(type, channels);
    const auto size_of = [&](Signal signal) {
      return encode_on(engine(), description, Codec().chain,
                       make_rows(description, signal, rows_per_frame(description), random))
          .size();
    };
    EXPECT_LT(size_of(Signal::kNoise), kFrameBytes + kFrameBytes / 1000) << channels;
    EXPECT_LT(size_of(Signal::kConstant), kFrameBytes / 1000) << channels;
  }
}

TEST_P(CodecTest, ArithmeticIsSmallerThanHuffmanOnSkewedBytes) {
  RowBlock rows{RowOffset(), 100'000};
  while (rows.samples.size() < rows.rows)
    rows.samples.push_back(std::countr_zero(random() | 1U << 30) / 3);
  const auto size_of = [&](const char* spec) {
    return encode_on(engine(), describe(SampleType::kU8, 1), chain_of(spec), rows).size();
  };
  EXPECT_LT(size_of("arithmetic"), size_of("huffman") * 2 / 3);
}

TEST_P(CodecTest, AnyFlippedOrMissingByteIsRefused) {
  const Description description = describe(SampleType::kI16, 2, {Clock::Kind::kTimestamps});
  const Bytes frame = encode_on(engine(), description, chain_of("delta+rans"),
                                make_rows(description, Signal::kWalk, 400, random));
  for (size_t i = 0; i < frame.size(); ++i) {
    Bytes flipped = frame;
    flipped[i] ^= 1 << (i % 8);
    EXPECT_EQ(decode_on(engine(), flipped).status().code(), Code::kDamaged) << i;
    EXPECT_EQ(decode_on(engine(), Bytes(frame.data(), frame.data() + i)).status().code(),
              Code::kDamaged);
  }
}

TEST_P(CodecTest, CraftedFramesGetTheSameAnswerOnBothDevices) {
  int refused = 0;
  for (int round = 0; round < 60; ++round) {
    const bool is_scaled = round % 15 == 0;
    const Description description =
        describe(is_scaled ? SampleType::kF64 : kAllTypes[random() % 10], 2);
    RowBlock rows =
        make_rows(description, round % 2 == 0 ? Signal::kWalk : Signal::kFewValues, 1500, random);
    for (size_t at = 0; is_scaled && at < rows.samples.size(); at += sizeof(double))
      store(std::pow(random() % (round % 2 == 0 ? 50 : 5000), 2) * 1.589e-9, &rows.samples[at]);
    const Bytes frame =
        encode_on(engine(), description,
                  chain_of(is_scaled ? "default" : kSpecs.at(round % kSpecs.size())), rows);
    for (int i = 0; i < 40; ++i) {
      Bytes crafted = frame;
      crafted[13 + random() % std::min<size_t>(i % 4 == 0 ? SIZE_MAX : 70, frame.size() - 13)] =
          random();
      reseal(crafted, frame);
      const Result<RowBlock> here = decode_on(engine(), crafted);
      const Result<RowBlock> on_cpu = decode_on(*engine_on(Device::kCpu), crafted);
      ASSERT_EQ(here.ok(), on_cpu.ok());
      ASSERT_TRUE(!here.ok() || *here == *on_cpu);
      refused += !here.ok();
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST_P(CodecTest, UnknownVersionsAndStagesAreRefusedByName) {
  const Description description = describe(SampleType::kI32, 1);
  const Bytes frame = encode_on(engine(), description, chain_of("delta+rans"),
                                make_rows(description, Signal::kWalk, 900, random));
  const FrameView view = value_of(parse_frame(frame));
  const auto with_byte = [&](size_t at, uint8_t value) {
    Bytes changed = frame;
    changed[at] = value;
    reseal(changed, frame);
    return decode_on(engine(), changed).status();
  };
  EXPECT_TRUE(fails_with(with_byte(4, 9), Code::kUnsupported, "frame version 9"));
  EXPECT_TRUE(fails_with(with_byte(view.groups[0].bytes.data() - frame.data(), 0x4F),
                         Code::kUnsupported, "predictor stage 0x4f"));
}

HARTLEY_ON_EACH_DEVICE(CodecTest);

TEST(Codec, EveryVectorTargetWritesAndReadsTheSameBytes) {
  Random random(3);
  Engine& engine = *engine_on(Device::kCpu);
  for (const SampleType type : kAllTypes) {
    for (const char* spec : kSpecs) {
      const Description description = describe(type, 2);
      const RowBlock rows = make_rows(description, kAllSignals[1 + random() % 3],
                                      random() % 2 == 0 ? 700 : 9001, random);
      const Bytes frame = encode_on(engine, description, chain_of(spec), rows);
      on_each_vector_target([&] {
        EXPECT_TRUE(encode_on(engine, description, chain_of(spec), rows) == frame) << spec;
        EXPECT_TRUE(value_of(decode_on(engine, frame)) == rows) << spec;
      });
    }
  }
}

TEST(Codec, ASpecThatCannotRunSaysWhy) {
  for (const auto& [spec, words] :
       std::map<std::string_view, std::string_view>{{"rans+delta", "cannot follow rans"},
                                                    {"delta+delta+delta", "at most two"},
                                                    {"huffmann", "huffman"},
                                                    {"delta+max", "give it alone"},
                                                    {"delta+zstd", "give it alone"},
                                                    {"zstd+delta", "give it alone"},
                                                    {"delta+", "empty stage"},
                                                    {"constant", "leave it out"},
                                                    {"dct+spatial", "same slot"},
                                                    {"", "codec"}}) {
    EXPECT_TRUE(fails_with(parse_codec(spec).status(), Code::kUsage, words));
  }
}

TEST(Codec, AFrameWithTooManyMarksIsRefused) {
  const Description description = describe(SampleType::kU8, 1);
  RowBlock rows{RowOffset(), kMostFrameMarks + 1, Bytes(kMostFrameMarks + 1)};
  for (RowOffset row; row < rows.end(); row = row + 1) rows.marks.breaks.push_back(row);
  Scratch scratch;
  const Bytes frame = encode_frame(frame_input(description, chain_of("fast"), rows), scratch);
  EXPECT_TRUE(fails_with(parse_frame(frame).status(), Code::kLimit, "marks"));
}

TEST(Codec, ChecksumIsCrc32c) {
  EXPECT_EQ(crc32c(bytes_of("123456789")), 0xE3069283);
  EXPECT_EQ(crc32c(bytes_of("6789"), crc32c(bytes_of("12345"))), 0xE3069283);
}

}  // namespace
}  // namespace hartley::testing
