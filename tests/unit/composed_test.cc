// Chains that users compose: error bounds, transforms, images and block sorting.
#include <gmock/gmock.h>

#include <cmath>

#include "codec_fixtures.h"
#include "fixtures.h"
#include "kernels/codec/byte_layout.h"
#include "kernels/codec/frame_cpu.h"
#include "kernels/core/error.h"

namespace hartley::testing {
namespace {

template <typename T>
RowBlock block_of(const std::vector<T>& samples, uint32_t channels = 1) {
  return {RowOffset(), samples.size() / channels, values_of<uint8_t>(bytes_of(samples))};
}

// In long double, which holds every sample, and differences of them better than any bound.
template <typename T>
::testing::AssertionResult keeps_bound(const Loss& loss, uint32_t channels,
                                       const std::vector<T>& given, const std::vector<T>& back) {
  for (uint32_t c = 0; c < channels; ++c) {
    long double low = HUGE_VALL;
    long double high = -HUGE_VALL;
    for (size_t i = c; i < given.size(); i += channels) {
      if (!std::isfinite(given[i])) continue;
      low = std::min<long double>(low, given[i]);
      high = std::max<long double>(high, given[i]);
    }
    const long double bound =
        !loss.any() ? 0 : loss.bound_of(c) * (loss.is_relative ? high - low : 1);
    for (size_t i = c; i < given.size(); i += channels) {
      const auto bits = [](T value) {
        return std::bit_cast<std::array<uint8_t, sizeof(T)>>(value);
      };
      if (bits(given[i]) == bits(back[i])) continue;
      if (bound > 0 && std::isfinite(given[i]) &&
          std::abs(static_cast<long double>(given[i]) - back[i]) <= bound)
        continue;
      return ::testing::AssertionFailure()
             << fmt::format("sample {} was {} and is {}, past {}", i, given[i], back[i], bound);
    }
  }
  return ::testing::AssertionSuccess();
}

class ComposedTest : public OnEachDevice {
 protected:
  // Also checks that this device writes and reads what the CPU does.
  Bytes expect_kept(const Description& description, const std::string& spec, const RowBlock& rows) {
    SCOPED_TRACE(fmt::format("{}, {} x {} x {}", spec, name_of(description.type),
                             description.channels.size(), rows.rows));
    const Chain chain = value_of(parse_codec(spec, description)).chain;
    Bytes frame = encode_on(engine(), description, chain, rows);
    const RowBlock back = value_of(decode_on(engine(), frame));
    if (GetParam() == Device::kGpu) {
      EXPECT_TRUE(frame == encode_on(*engine_on(Device::kCpu), description, chain, rows));
      EXPECT_TRUE(back == value_of(decode_on(*engine_on(Device::kCpu), frame)));
    }
    EXPECT_EQ(value_of(parse_frame(frame)).header.loss, chain.loss);
    EXPECT_EQ(back.times, rows.times);
    with_type(description.type, [&]<typename T>(T) {
      EXPECT_TRUE(keeps_bound(chain.loss, description.channel_count(), values_of<T>(rows.samples),
                              values_of<T>(back.samples)));
    });
    return frame;
  }
  double bits_for(const Description& description, const std::string& spec, const RowBlock& rows) {
    return 8.0 * static_cast<double>(expect_kept(description, spec, rows).size()) /
           static_cast<double>(rows.rows * description.channel_count());
  }
  static std::string stages_of(ByteView frame) {
    Scratch scratch;
    const auto chains = value_of(list_chains(value_of(parse_frame(frame)).groups.at(0), scratch));
    return std::ranges::max(chains, {}, &ChainBytes::bytes).stages;
  }

  std::string pick(std::initializer_list<const char*> choices) {
    return std::data(choices)[random() % choices.size()];
  }
  std::string some_transform() {
    return pick({"", "", "dct+", "dct:block=8,dims=1+", "dct:block=64+", "wavelet53+",
                 "wavelet53:levels=16+", "wavelet97+", "wavelet97:levels=1+", "spatial:shape=20x6+",
                 "dct:shape=19x11+", "wavelet97:shape=7x5+", "wavelet53:shape=1x9+"});
  }
  // Each pick is a statement, so that the seed means one chain whatever the compiler.
  std::string some_chain(bool is_lossy) {
    if (random() % 4 == 0) {
      const std::string transform = some_transform();
      return transform + pick({"fast", "default", "max"});
    }
    std::string spec = pick({"", "", "", "dictionary+"});
    if (!is_lossy) spec += pick({"", "", "decimal+", "scale+", "wide_delta+", "grid+"});
    spec += some_transform();
    for (const char* stage :
         {"lag+", "delta+", "delta+", "multiple+", "lpc+", "bwt+", "mtf+", "rle+"})
      spec += pick({"", "", stage});
    return spec + pick({"rans", "huffman", "arithmetic"});
  }
  double noise() { return std::normal_distribution()(random); }

  Random random{17};
};

TEST_P(ComposedTest, AnyChainComesBackWithinItsBound) {
  for (int round = 0; round < 900 && !HasFailure(); ++round) {
    const uint32_t channels = std::array{1U, 1U, 3U, 40U}.at(random() % 4);
    const Description description = describe(kAllTypes[random() % 10], channels,
                                             {static_cast<Clock::Kind>(round % 7 == 0 ? 2 : 0)});
    const uint32_t most = round % 10 == 0 ? 70'000 : round % 3 == 0 ? 40 : 6000;
    const RowBlock rows =
        make_rows(description, kAllSignals[round % 6], 1 + random() % (most / channels), random);
    std::string spec;
    if (round % 5 < 3) {
      spec = pick({"quantize:abs=", "quantize:rel="});
      for (uint32_t c = 0; c < (round % 2 == 0 ? 1 : channels); ++c) {
        spec += spec[9] == 'a' ? pick({"0/", "0.3/", "1/", "2.5/", "300/", "1e-9/", "1e12/"})
                               : pick({"0/", "0.25/", "1e-2/", "1e-4/", "1e-13/"});
      }
      spec.back() = '+';
    }
    expect_kept(description, spec + some_chain(!spec.empty()), rows);
  }
}

TEST_P(ComposedTest, TheBoundHoldsNearTheLargestAndSmallestFloats) {
  const auto check = [&]<typename T>(SampleType type, T) {
    using Limits = std::numeric_limits<T>;
    const std::array odd = {
        Limits::max(),      -Limits::max(),      Limits::min(),           Limits::denorm_min(),
        Limits::infinity(), -Limits::infinity(), Limits::signaling_NaN(), T{-0.0}};
    for (int round = 0; round < 300 && !HasFailure(); ++round) {
      const int span = Limits::max_exponent - Limits::min_exponent + Limits::digits;
      const int below = static_cast<int>(round % 3 == 0   ? random() % span
                                         : round % 3 == 1 ? random() % 4
                                                          : span - 1 - random() % 40);
      const long double size = std::ldexp(static_cast<long double>(Limits::max()), -below);
      const long double swing =
          std::ldexp(1.0L, -static_cast<int>(round % 2 == 0 ? 0 : random() % Limits::digits));
      std::vector<T> samples(1 + random() % 2000);
      for (size_t i = 0; i < samples.size(); ++i) {
        samples[i] =
            round % 4 == 0 && random() % 50 == 0
                ? odd.at(random() % odd.size())
                : static_cast<T>(size *
                                 (1 - swing * (1 + std::sin(0.01 * static_cast<double>(i * i)))));
      }
      const double share = std::ldexp(1.7, -3 - static_cast<int>(random() % (Limits::digits + 4)));
      const std::string bound =
          random() % 2 == 0 ? fmt::format("rel={}", share)
                            : fmt::format("abs={}", static_cast<double>(size * swing * share));
      expect_kept(describe(type, 1),
                  fmt::format("quantize:{}+{}default", bound,
                              pick({"", "dct+", "wavelet53+", "wavelet97+"})),
                  block_of(samples));
    }
  };
  check(SampleType::kF32, float());
  check(SampleType::kF64, double());
}

// Noise of deviation 1 in steps of 2e takes log2(sqrt(2 pi e) / 2e) bits.
TEST_P(ComposedTest, ABoundSavesWhatItShouldWhateverTheLevel) {
  for (const double level : {0.0, 1e9, 1e300}) {
    const double unit = level > 1e100 ? 1e299 : 1;
    std::vector<double> samples(40'000);
    for (double& sample : samples) sample = level + unit * noise();
    samples[7] = std::nan("");
    samples[9] = std::numeric_limits<double>::max();
    EXPECT_NEAR(bits_for(describe(SampleType::kF64, 1), fmt::format("quantize:abs={}", unit / 100),
                         block_of(samples)),
                7.69, 0.15);
  }
  // Samples on the edges between steps are no exceptions, and each short channel has its own step.
  std::vector<float> typed(40'000);
  for (float& sample : typed) sample = std::round(static_cast<float>(100 * noise())) / 100;
  EXPECT_LT(bits_for(describe(SampleType::kF32, 1), "quantize:abs=0.01+rans", block_of(typed)),
            7.9);
  for (size_t i = 0; i < typed.size(); ++i)
    typed[i] = static_cast<float>(std::ldexp(noise(), static_cast<int>(i % 100) - 50));
  EXPECT_LT(bits_for(describe(SampleType::kF32, 100), "quantize:rel=0.01", block_of(typed, 100)),
            5.5);
}

TEST_P(ComposedTest, ABoundFinerThanTheSamplesCostsNothing) {
  std::vector<double> samples(40'000);
  for (double& sample : samples) sample = std::round(1e6 * noise()) / 100;
  const Description description = describe(SampleType::kF64, 1);
  for (const char* spec : {"quantize:abs=1e-4", "quantize:abs=1e-14"})
    EXPECT_LT(bits_for(description, spec, block_of(samples)),
              bits_for(description, "default", block_of(samples)) + 0.01);
}

TEST_P(ComposedTest, ATransformBeatsPredictionOnASmoothSignal) {
  std::vector<float> samples(60'000);
  for (size_t i = 0; i < samples.size(); ++i) {
    const auto t = static_cast<double>(i);
    samples[i] = static_cast<float>(std::sin(t / 40) + std::sin(t / 71 + std::sin(t / 900)));
  }
  const Description description = describe(SampleType::kF32, 1);
  const double predicted = bits_for(description, "quantize:rel=1e-2+default", block_of(samples));
  for (const char* transform : {"dct", "wavelet97"})
    EXPECT_LT(bits_for(description, fmt::format("quantize:rel=1e-2+{}+max", transform),
                       block_of(samples)),
              0.7 * predicted);
}

TEST_P(ComposedTest, ImagesArePredictedFromAboveAndBefore) {
  // Each is a fixed pattern and a drifting scene, under noise of deviation 2, which takes 3 bits.
  Description description = describe(SampleType::kU16, 1);
  description.image = {150, 110};
  std::vector<double> pattern(description.image.pixels());
  for (double& pixel : pattern) pixel = 40 * noise();
  std::vector<uint16_t> pixels;
  for (int image = 0; image < 21; ++image) {
    for (int y = 0; y < 110; ++y) {
      for (int x = 0; x < 150; ++x)
        pixels.push_back(static_cast<uint16_t>(
            9000 + pattern[150 * y + x] +
            2000 * std::sin(x * 0.05 + image * 0.03) * std::cos(y * 0.02) + 2 * noise()));
    }
  }
  const Bytes frame = expect_kept(description, "default", block_of(pixels));
  EXPECT_THAT(stages_of(frame), ::testing::HasSubstr("spatial"));
  EXPECT_EQ(value_of(parse_frame(frame)).groups.at(0).shape.rows, 11 * description.image.pixels());
  EXPECT_LT(bits_for(description, "spatial", block_of(pixels)), 5);
  for (const char* spec :
       {"wavelet53", "dct", "quantize:abs=3+wavelet97", "quantize:abs=3+spatial+max"})
    expect_kept(description, spec, block_of(pixels));
  EXPECT_EQ(end_of_frame(description, {}, RowOffset(100)),
            RowOffset(31 * description.image.pixels()));
}

TEST_P(ComposedTest, BlockSortingTakesAnyBytes) {
  using Make = std::function<uint8_t(size_t)>;
  const std::vector<Make> makers = {[](size_t) { return 0; }, [](size_t) { return 255; },
                                    [](size_t i) { return i % 3 == 0 ? 0 : 255; },
                                    // Every rank is the last, or nearly.
                                    [](size_t i) { return i % (i < 5000 ? 256 : 255); },
                                    [](size_t i) { return std::popcount(i) % 2; },
                                    [&](size_t i) { return i % 1000 < 990 ? 7 : random(); },
                                    [&](size_t) { return random(); }};
  for (const Make& make : makers) {
    for (const size_t length :
         {size_t{1}, size_t{5}, size_t{kWalkBytes - 1}, size_t{kWalkBytes}, size_t{70'001}}) {
      Bytes text(length);
      for (size_t i = 0; i < length; ++i) text[i] = make(i);
      for (const char* spec : {"bwt+mtf+rle+huffman", "mtf+rle+rans", "bwt+arithmetic"})
        expect_kept(describe(SampleType::kU8, 1), spec, block_of(text));
    }
  }
}

// Each span takes over bits from the one before, and the last of a stripe may be a single bit.
TEST_P(ComposedTest, AStripeMayEndAnywhereInASpan) {
  for (size_t length = 5000; length < 5000 + 64; ++length) {
    Bytes text(length);
    for (size_t i = 0; i < length; ++i) text[i] = i / 100 % 3 == 0 ? random() % 40 : 0;
    const Bytes frame = expect_kept(describe(SampleType::kU8, 1), "mtf+huffman", block_of(text));
    EXPECT_EQ(stages_of(frame), "mtf+huffman");
  }
}

TEST_P(ComposedTest, AWholeFrameOfTextIsOneBlock) {
  std::vector<std::string> words(3000);
  for (std::string& word : words) {
    for (size_t k = 3 + random() % 6; k > 0; --k) word += static_cast<char>('a' + random() % 26);
  }
  std::string text;
  size_t count = 0;
  for (; text.size() < kFrameBytes; ++count) text += words[random() % words.size()] + " ";
  text.resize(kFrameBytes);
  const RowBlock rows{RowOffset(), text.size(), values_of<uint8_t>(bytes_of(text))};
  const Description description = describe(SampleType::kU8, 1);
  const Bytes frame = expect_kept(description, "bwt+mtf+rle+huffman", rows);
  EXPECT_EQ(value_of(parse_frame(frame)).groups.size(), 1);
  EXPECT_EQ(stages_of(frame), "bwt+mtf+rle+huffman");
  // A word has 11.55 bits.
  EXPECT_LT(8.0 * static_cast<double>(frame.size()) / static_cast<double>(count), 15);
  EXPECT_EQ(
      stages_of(expect_kept(description, "max", slice(rows, RowOffset(), RowOffset(200'000)))),
      "bwt+mtf+rle+rans");
}

HARTLEY_ON_EACH_DEVICE(ComposedTest);

TEST(Composed, ASpecThatCannotRunSaysWhy) {
  const Description description = describe(SampleType::kF32, 3);
  for (const auto& [spec, words] :
       std::map<std::string_view, std::string_view>{{"quantize", "needs an error bound"},
                                                    {"quantize:abs=-1", "finite number from 0"},
                                                    {"quantize:abs=nan", "finite number from 0"},
                                                    {"quantize:rel=0.3", "from 0 to 0.25"},
                                                    {"quantize:abs=1,rel=0.1", "not both"},
                                                    {"quantize:abs=1/2", "2 bounds for 3 channels"},
                                                    {"quantize:ab=1", "abs"},
                                                    {"quantize:abs=1+decimal", "nothing to do"},
                                                    {"delta+quantize:abs=1", "cannot follow delta"},
                                                    {"mtf+bwt", "cannot follow mtf"},
                                                    {"delta rans", "has a space"},
                                                    {"bwt+max", "cannot follow bwt"},
                                                    {"default+rans", "give it alone"},
                                                    {"dct:block=12", "8, 16, 32 or 64"},
                                                    {"wavelet53:levels=0", "1 to 16"},
                                                    {"wavelet97:dims=2", "needs an image shape"},
                                                    {"spatial", "needs an image shape"},
                                                    {"spatial:shape=160", "width and the height"},
                                                    {"delta:order=2", "takes no parameters"}}) {
    EXPECT_TRUE(fails_with(parse_codec(spec, description).status(), Code::kUsage, words)) << spec;
  }
  EXPECT_EQ(value_of(parse_codec("quantize:abs=1e+3+fast")).chain.loss.text(), "abs=1000");
  EXPECT_FALSE(value_of(parse_codec("quantize:abs=0")).chain.loss.any());
}

TEST(Composed, EveryVectorTargetLosesTheSameBits) {
  Random random(5);
  Engine& engine = *engine_on(Device::kCpu);
  for (const SampleType type : kAllTypes) {
    for (const char* spec : kLossySpecs) {
      const Description description = describe(type, 2);
      const Chain chain = value_of(parse_codec(spec)).chain;
      const RowBlock rows = make_rows(description, kAllSignals[1 + random() % 5],
                                      random() % 2 == 0 ? 400 : 5001, random);
      const Bytes frame = encode_on(engine, description, chain, rows);
      const RowBlock back = value_of(decode_on(engine, frame));
      on_each_vector_target([&] {
        EXPECT_TRUE(encode_on(engine, description, chain, rows) == frame) << spec;
        EXPECT_TRUE(value_of(decode_on(engine, frame)) == back) << spec;
      });
    }
  }
}

}  // namespace
}  // namespace hartley::testing
