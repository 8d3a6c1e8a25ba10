#include <gmock/gmock.h>

#include "codec_fixtures.h"
#include "device_memory.h"
#include "fixtures.h"
#include "hartley/codec.h"
#include "kernels/codec/frame_cpu.h"

namespace hartley::testing {
namespace {

// On the GPU the buffers are in its memory, and each is an allocation of just its size.
class CompressorTest : public OnEachDevice {
 protected:
  bool on_gpu() const { return GetParam() == Device::kGpu; }

  // A copy that starts `skew` bytes into its allocation.
  std::span<uint8_t> place(ByteView bytes, size_t skew = 0) {
    Bytes skewed(skew);
    skewed.insert(skewed.end(), bytes.begin(), bytes.end());
    return (on_gpu() ? device_.hold(skewed) : std::span(host_.emplace_back(skewed))).subspan(skew);
  }
  Bytes fetch(ByteView bytes) const {
    return on_gpu() ? DeviceMemory::fetch(bytes) : Bytes(bytes.begin(), bytes.end());
  }

  Compression to_compress(SampleType type, uint32_t channels, ByteView samples) {
    const Bytes room(Compressor::most_frame_bytes(type, channels, samples.size()));
    return {type, channels, place(samples, random() % 3 * width_of(type)),
            place(room, random() % 17)};
  }
  Compressor::Outcomes compress(std::span<const Compression> batch, std::string_view spec) {
    return on_gpu() ? compressor.compress(batch, spec, OnGpu()) : compressor.compress(batch, spec);
  }
  Compressor::Outcomes decompress(std::span<const Decompression> batch) {
    return on_gpu() ? compressor.decompress(batch, OnGpu()) : compressor.decompress(batch);
  }

  Random random{11};
  Compressor compressor{{.threads = 2, .may_use_gpu = false, .gpu_bytes = size_t{96} << 20}};

 private:
  std::deque<Bytes> host_;
  DeviceMemory device_;
};

TEST_P(CompressorTest, BatchesComeBackAtAnyAlignmentAndMatchTheEngine) {
  for (const char* spec :
       {"fast", "default", "delta+huffman", "zstd", "bwt+mtf+rle+huffman", "dct+bwt+rans"}) {
    std::vector<Bytes> samples;
    std::vector<Bytes> frames;
    std::vector<Compression> plain;
    for (int i = 0; i < 24; ++i) {
      const uint32_t channels = i == 0 ? 70 : 1 + random() % (i % 3 == 0 ? 40 : 4);
      const Description description = describe(kAllTypes[i % 10], channels);
      // The first has a long header.
      const uint32_t rows = i == 0 ? 4099 : i % 8 == 7 ? 0 : 1 + random() % (40'000 / channels);
      const RowBlock block = make_rows(description, kAllSignals[random() % 6], rows, random);
      frames.push_back(rows == 0 ? Bytes()
                                 : encode_on(*engine_on(Device::kCpu), description,
                                             value_of(parse_codec(spec)).chain, block));
      plain.push_back(to_compress(description.type, channels, samples.emplace_back(block.samples)));
    }
    const Compressor::Outcomes sizes = compress(plain, spec);
    std::vector<Decompression> stored;
    for (size_t i = 0; i < plain.size(); ++i) {
      ASSERT_TRUE(fetch(plain[i].frame.first(value_of(sizes[i]))) == frames[i]) << spec << i;
      const FrameShape shape = value_of(Compressor::shape_of(
          ByteView(frames[i]).first(std::min<size_t>(frames[i].size(), 1000))));
      ASSERT_EQ(shape.sample_bytes(), samples[i].size());
      ASSERT_EQ(shape.frame_bytes, frames[i].size());
      stored.push_back({place(frames[i], random() % 17),
                        place(Bytes(samples[i].size()), random() % 3 * width_of(plain[i].type))});
    }
    const Compressor::Outcomes restored = decompress(stored);
    for (size_t i = 0; i < stored.size(); ++i) {
      EXPECT_EQ(value_of(restored[i]), samples[i].size());
      EXPECT_TRUE(fetch(stored[i].samples) == samples[i]) << spec << i;
    }
  }
}

TEST_P(CompressorTest, ManyBuffersKeepTheirOrder) {
  constexpr size_t kCount = 20'000;
  std::vector<uint32_t> values(kCount);
  for (uint32_t& value : values) value = random();
  const size_t room = Compressor::most_frame_bytes(SampleType::kU32, 1, 4);
  const ByteView samples = place(bytes_of(values));
  const std::span<uint8_t> frames = place(Bytes(kCount * room));
  const std::span<uint8_t> back = place(Bytes(samples.size()));
  std::vector<Compression> plain;
  for (size_t i = 0; i < kCount; ++i)
    plain.push_back(
        {SampleType::kU32, 1, samples.subspan(4 * i, 4), frames.subspan(i * room, room)});
  const Compressor::Outcomes sizes = compress(plain, "raw");
  std::vector<Decompression> stored;
  for (size_t i = 0; i < kCount; ++i)
    stored.push_back({plain[i].frame.first(value_of(sizes[i])), back.subspan(4 * i, 4)});
  EXPECT_TRUE(decompress(stored).back().ok());
  EXPECT_TRUE(values_of<uint32_t>(fetch(back)) == values);
}

TEST_P(CompressorTest, ABadBufferFailsAloneAndSaysWhy) {
  const Bytes samples =
      make_rows(describe(SampleType::kI16, 2), Signal::kWalk, 5000, random).samples;
  const Compression good = to_compress(SampleType::kI16, 2, samples);
  std::vector<Compression> plain(5, good);
  plain[0].channels = 0;
  plain[1].channels = 3;
  plain[2].frame = good.frame.first(100);
  plain[3].samples = {good.samples.data(), Compressor::kMostSampleBytes + 4};
  const Compressor::Outcomes sizes = compress(plain, "fast");
  EXPECT_TRUE(fails_with(sizes[0].status(), Code::kUsage, "channels"));
  EXPECT_TRUE(fails_with(sizes[1].status(), Code::kInvalid, "whole number of rows"));
  EXPECT_TRUE(fails_with(sizes[2].status(), Code::kUsage, "needs room"));
  EXPECT_TRUE(fails_with(sizes[3].status(), Code::kLimit, "at most"));
  EXPECT_TRUE(fails_with(compress(plain, "quick")[4].status(), Code::kUsage, "quick"));

  const ByteView frame = good.frame.first(value_of(sizes[4]));
  Bytes flipped = fetch(frame);
  flipped.back() ^= 1;
  const auto room = [&] { return place(Bytes(samples.size())); };
  const std::vector<Decompression> stored = {{frame.first(5), room()},
                                             {frame.first(frame.size() - 1), room()},
                                             {place(flipped), room()},
                                             {frame, room().first(10)},
                                             {frame, room()}};
  const Compressor::Outcomes restored = decompress(stored);
  EXPECT_TRUE(fails_with(restored[0].status(), Code::kDamaged, "cut short"));
  EXPECT_TRUE(fails_with(restored[1].status(), Code::kDamaged, "its header says"));
  EXPECT_TRUE(fails_with(restored[2].status(), Code::kDamaged, "channel 1 fails its checksum"));
  EXPECT_TRUE(fails_with(restored[3].status(), Code::kUsage, "need room"));
  EXPECT_TRUE(restored[4].ok() && fetch(stored[4].samples) == samples);
}

// One batch, so that it is quick under compute-sanitizer.
TEST_P(CompressorTest, CraftedFramesStayInTheirBuffersAndGetTheCpusAnswer) {
  Scratch scratch;
  std::vector<Result<RowBlock>> expected;
  std::vector<Decompression> stored;
  std::vector<const char*> specs(kSpecs.begin(), kSpecs.end());
  specs.insert(specs.end(), kLossySpecs.begin(), kLossySpecs.end());
  for (size_t round = 0; round < 6 * specs.size(); ++round) {
    const Description description = describe(kAllTypes[random() % 10], 1 + round % 2);
    const RowBlock rows = make_rows(description, kAllSignals[random() % 6],
                                    1 + random() % (round % 6 == 0 ? 12'000 : 1500), random);
    const Bytes frame = encode_on(*engine_on(Device::kCpu), description,
                                  value_of(parse_codec(specs.at(round / 6))).chain, rows);
    const size_t header_bytes = load<uint32_t>(&frame[9]);
    for (int i = 0; i < 40; ++i) {
      Bytes crafted = frame;
      uint8_t& byte =
          crafted[header_bytes + random() % std::min<size_t>(i % 4 == 0 ? SIZE_MAX : 50,
                                                             frame.size() - header_bytes)];
      byte = i % 2 == 0 ? random() : byte + 1;
      reseal(crafted, frame);
      expected.push_back(decode_frame(crafted, scratch));
      stored.push_back({place(crafted), place(Bytes(rows.samples.size()))});
    }
  }
  const Compressor::Outcomes outcomes = decompress(stored);
  for (size_t i = 0; i < stored.size(); ++i) {
    ASSERT_EQ(outcomes[i].status().message(), expected[i].status().message()) << i;
    ASSERT_TRUE(!expected[i].ok() || fetch(stored[i].samples) == expected[i]->samples) << i;
  }
  EXPECT_GT(std::ranges::count(outcomes, false, &Result<size_t>::ok), 1000);
}

HARTLEY_ON_EACH_DEVICE(CompressorTest);

}  // namespace
}  // namespace hartley::testing
