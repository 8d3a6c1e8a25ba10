#include "fixtures.h"
#include "kernels/core/error.h"

namespace hartley::testing {
namespace {

constexpr Chain kDeltaRans{.delta = true, .rans = true};

// Rewrites the checksums after a change, as someone crafting a frame would.
void reseal(Bytes& frame, const FrameView& original, const uint8_t* original_start) {
  const size_t header_end = load<uint32_t>(&frame[9]) - 4;
  size_t entry = header_end - 10 * original.groups.size();
  for (const StoredGroup& group : original.groups) {
    const ByteView bytes = ByteView(frame).subspan(group.bytes.data() - original_start);
    store(crc32c(bytes.first(group.bytes.size())), &frame[entry + 6]);
    entry += 10;
  }
  store(crc32c(ByteView(frame).first(header_end)), &frame[header_end]);
}

class CodecTest : public OnEachDevice {
 protected:
  // Also checks that this device writes what the CPU does.
  void expect_round_trip(const Description& description, Chain chain, const RowBlock& rows) {
    const Bytes frame = encode_on(engine(), description, chain, rows);
    ASSERT_TRUE(frame == encode_on(*engine_on(Device::kCpu), description, chain, rows));
    ASSERT_TRUE(value_of(decode_on(engine(), frame)) == rows);
  }

  Random random{7};
};

TEST_P(CodecTest, EveryTypeAndSignalComesBackAroundTileEdges) {
  for (const SampleType type : kAllTypes) {
    for (const Signal signal : kAllSignals) {
      for (const uint32_t rows : {1, 2, 31, 33, 993, 4095, 4096, 16383, 16384, 16385, 40000}) {
        SCOPED_TRACE(fmt::format("{} signal {} x {}", name_of(type), int(signal), rows));
        const Description description = describe(type, 1);
        expect_round_trip(description, {.delta = rows != 4096, .rans = true},
                          make_rows(description, signal, rows, random));
      }
    }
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
    expect_round_trip(description, i % 7 == 0 ? Chain() : kDeltaRans, rows);
  }
}

TEST_P(CodecTest, SmoothSignalsShrinkAndNoiseIsStoredRaw) {
  const Description description = describe(SampleType::kI16, 2);
  const auto size_of = [&](Signal signal) {
    return encode_on(engine(), description, kDeltaRans,
                     make_rows(description, signal, 1 << 18, random))
        .size();
  };
  // Steps take 21 equally likely values.
  EXPECT_LT(size_of(Signal::kWalk), (1 << 19) * std::log2(21.0) / 8 * 1.02);
  EXPECT_LT(size_of(Signal::kNoise), (1 << 20) + 64);
}

TEST_P(CodecTest, AnyFlippedOrMissingByteIsRefused) {
  const Description description = describe(SampleType::kI16, 2, {Clock::Kind::kTimestamps});
  const Bytes frame = encode_on(engine(), description, kDeltaRans,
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
  for (const SampleType type : {SampleType::kU8, SampleType::kI16, SampleType::kF64}) {
    const Description description = describe(type, 2);
    const Bytes frame = encode_on(engine(), description, kDeltaRans,
                                  make_rows(description, Signal::kBursts, 1500, random));
    const FrameView view = value_of(parse_frame(frame));
    for (int i = 0; i < 300; ++i) {
      Bytes crafted = frame;
      crafted[13 + random() % (i % 2 == 0 ? 250 : frame.size() - 13)] = random();
      reseal(crafted, view, frame.data());
      const Result<RowBlock> here = decode_on(engine(), crafted);
      const Result<RowBlock> on_cpu = decode_on(*engine_on(Device::kCpu), crafted);
      ASSERT_EQ(here.ok(), on_cpu.ok());
      ASSERT_TRUE(!here.ok() || *here == *on_cpu);
      refused += !here.ok();
    }
  }
  EXPECT_GT(refused, 500);
}

TEST_P(CodecTest, UnknownVersionsAndStagesAreRefusedByName) {
  const Description description = describe(SampleType::kI32, 1);
  const Bytes frame = encode_on(engine(), description, kDeltaRans,
                                make_rows(description, Signal::kWalk, 900, random));
  const FrameView view = value_of(parse_frame(frame));
  const auto with_byte = [&](size_t at, uint8_t value) {
    Bytes changed = frame;
    changed[at] = value;
    reseal(changed, view, frame.data());
    return decode_on(engine(), changed).status();
  };
  EXPECT_TRUE(fails_with(with_byte(4, 9), Code::kUnsupported, "frame version 9"));
  EXPECT_TRUE(fails_with(with_byte(view.groups[0].bytes.data() - frame.data() + 2, 0x4F),
                         Code::kUnsupported, "predictor stage 0x4f"));
}

HARTLEY_ON_EACH_DEVICE(CodecTest);

TEST(Codec, EveryVectorTargetWritesAndReadsTheSameBytes) {
  Random random(3);
  Engine& engine = *engine_on(Device::kCpu);
  for (const SampleType type : kAllTypes) {
    for (const uint32_t count : {700, 20011}) {
      const Description description = describe(type, 2);
      const RowBlock rows = make_rows(description, Signal::kBursts, count, random);
      const Bytes frame = encode_on(engine, description, kDeltaRans, rows);
      on_each_vector_target([&] {
        EXPECT_TRUE(encode_on(engine, description, kDeltaRans, rows) == frame);
        EXPECT_TRUE(value_of(decode_on(engine, frame)) == rows);
      });
    }
  }
}

TEST(Codec, ChecksumIsCrc32c) {
  EXPECT_EQ(crc32c(bytes_of("123456789")), 0xE3069283);
  EXPECT_EQ(crc32c(bytes_of("6789"), crc32c(bytes_of("12345"))), 0xE3069283);
}

}  // namespace
}  // namespace hartley::testing
