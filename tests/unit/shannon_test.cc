#include "kernels/measures/counts.h"

#include <algorithm>
#include <cmath>

#include "fixtures.h"
#include "kernels/core/error.h"

namespace hartley::testing {
namespace {

// The definition, written as plainly as it can be.
template <typename T>
double naive_entropy(std::vector<T> window, const counts::Settings& settings,
                     const Channel& channel) {
  const size_t nans = std::erase_if(window, [](T sample) { return std::isnan(sample); });
  if ((nans > 0 && !settings.omit_nan) || window.empty()) return NAN;
  std::map<long double, double> counts;
  if (settings.binning.bins == 0) {
    for (const T sample : window) ++counts[sample];
  } else {
    std::vector<double> values;
    values.reserve(window.size());
    for (const T sample : window) values.push_back(channel.gain * double(sample) + channel.zero);
    const double low =
        settings.binning.has_range ? settings.binning.range.low : std::ranges::min(values);
    const double high =
        settings.binning.has_range ? settings.binning.range.high : std::ranges::max(values);
    if (!std::isfinite(high - low)) return NAN;
    std::vector<double> edges(settings.binning.bins);
    for (uint32_t i = 0; i < settings.binning.bins; ++i)
      edges[i] = i * ((high - low) / settings.binning.bins) + low;
    for (const double value : values) {
      if (value < low || value > high) continue;
      ++counts[std::ranges::upper_bound(edges, value) - edges.begin()];
    }
  }
  double total = 0;
  double entropy = 0;
  for (const auto& [symbol, count] : counts) total += count;
  for (const auto& [symbol, count] : counts) entropy -= count / total * std::log2(count / total);
  return total == 0 ? NAN : entropy;
}

class ShannonTest : public OnEachDevice {
 protected:
  // Compares about `checked` of the results with the definition, and all of them with the CPU's.
  void expect_definition(const Description& description, const std::string& text,
                         const RowBlock& rows, size_t checked = 12) {
    SCOPED_TRACE(
        fmt::format("{} x{} {}", name_of(description.type), description.channel_count(), text));
    const MeasureSpec spec = value_of(parse_measure(text, {}));
    const auto settings = static_cast<const counts::Counts&>(*spec.measure).settings();
    const std::vector<Measured> results = measure_on(engine(), description, {text}, rows);
    const size_t channels = description.channel_count();
    ASSERT_EQ(results.size(), ((rows.rows - spec.window) / spec.hop + 1) * channels);
    if (GetParam() == Device::kGpu) {
      ASSERT_TRUE(results == measure_on(*engine_on(Device::kCpu), description, {text}, rows));
    }
    for (size_t i = 0; i < results.size(); i += results.size() / checked + 1) {
      const Measured& result = results[results.size() - 1 - i];
      const double expected = with_type(description.type, [&]<typename T>(T) {
        std::vector<T> window(spec.window);
        for (size_t row = 0; row < window.size(); ++row) {
          const size_t sample = (result.start + row) * channels + result.channel;
          window[row] = load<T>(&rows.samples[sample * sizeof(T)]);
        }
        return naive_entropy(window, settings, description.channels[result.channel]);
      });
      ASSERT_EQ(std::isnan(result.value()), std::isnan(expected)) << result.start;
      if (std::isnan(expected)) {
        ASSERT_NE(result.reason, Reason::kNone);
      } else {
        ASSERT_NEAR(result.value(), expected, 1e-9) << result.start;
      }
    }
  }

  Random random{11};
};

constexpr const char* kKinds[] = {"nan=propagate",
                                  "nan=omit",
                                  "bins=7",
                                  "bins=256,nan=omit",
                                  "bins=13,range=-3..130,nan=omit",
                                  "bins=20000,range=0..18"};

TEST_P(ShannonTest, MatchesTheDefinitionForEveryTypeAndSignal) {
  for (const SampleType type : kAllTypes) {
    for (const Signal signal : kAllSignals) {
      for (const char* kind : kKinds) {
        Description description = describe(type, 1 + random() % 3);
        if (random() % 2 == 0) description.channels.back() = {.gain = -0.37, .zero = 12.5};
        const uint64_t window = 1 + random() % (uint64_t{2} << random() % 12);
        const uint64_t hop = 1 + random() % (random() % 2 == 0 ? 3 : 2 * window);
        expect_definition(description,
                          fmt::format("shannon:{},window={},hop={}", kind, window, hop),
                          make_rows(description, signal, window + hop * (random() % 60), random));
      }
    }
  }
}

TEST_P(ShannonTest, LongWindowsMatchTheDefinition) {
  for (const SampleType type :
       {SampleType::kU8, SampleType::kI16, SampleType::kF32, SampleType::kI64}) {
    for (const uint64_t window : {5000, 20001, 65536, 150001}) {
      for (const char* kind : kKinds) {
        const Description description = describe(type, window == 5000 ? 2 : 1);
        expect_definition(description,
                          fmt::format("shannon:{},window={},hop={}", kind, window, window - 333),
                          make_rows(description, kAllSignals[random() % 6], 3 * window, random), 2);
      }
    }
  }
}

TEST_P(ShannonTest, TheLongestWindowIsExact) {
  for (const SampleType type : {SampleType::kU8, SampleType::kU16, SampleType::kF64}) {
    RowBlock rows{.rows = kMaxWindow, .samples = Bytes(kMaxWindow * width_of(type))};
    with_type(type, [&]<typename T>(T) {
      for (size_t i = 0; i < kMaxWindow; ++i)
        store(static_cast<T>(i), &rows.samples[i * sizeof(T)]);
    });
    const auto results =
        measure_on(engine(), describe(type, 1),
                   {"shannon:window=16777216", "shannon:bins=1,window=16777216"}, rows);
    ASSERT_EQ(results.size(), 2U);
    EXPECT_EQ(results[0].value(), std::min(24U, 8 * width_of(type)));
    EXPECT_EQ(results[0].reason, type == SampleType::kF64 ? Reason::kSaturated : Reason::kNone);
    EXPECT_EQ(results[1].value(), 0);
  }
}

TEST_P(ShannonTest, EdgesThatCoincideAtAHugeOffset) {
  std::vector<double> values(500);
  for (double& value : values) value = 1e15 + static_cast<double>(random() % 9) / 8;
  const RowBlock rows{.rows = values.size(),
                      .samples = Bytes(bytes_of(values).begin(), bytes_of(values).end())};
  expect_definition(describe(SampleType::kF64, 1), "shannon:bins=1000,window=100", rows);
}

TEST_P(ShannonTest, ChunkingChangesNoBit) {
  const Description description = describe(SampleType::kI16, 3);
  RowBlock rows = make_rows(description, Signal::kWalk, 3000, random);
  rows.marks.breaks = {RowOffset(17), RowOffset(18), RowOffset(1500)};
  const std::vector<std::string> specs = {"shannon:window=100,hop=1", "shannon:bins=9,window=64",
                                          "shannon:window=5,hop=700"};
  const auto whole = measure_on(engine(), description, specs, rows);
  for (const uint64_t chunk : {1, 10, 999}) {
    EXPECT_TRUE(measure_on(engine(), description, specs, rows, chunk) == whole) << chunk;
  }
}

HARTLEY_ON_EACH_DEVICE(ShannonTest);

TEST(Shannon, EveryVectorTargetGivesTheSameBits) {
  Random random(5);
  for (const SampleType type : kAllTypes) {
    const Description description = describe(type, 1);
    const RowBlock rows =
        make_rows(description, is_float(type) ? Signal::kWalk : Signal::kNoise, 3000, random);
    const std::vector<std::string> specs = {"shannon:bins=10,window=701", "shannon:window=701"};
    const auto expected = measure_on(*engine_on(Device::kCpu), description, specs, rows);
    on_each_vector_target([&] {
      EXPECT_TRUE(measure_on(*engine_on(Device::kCpu), description, specs, rows) == expected);
    });
  }
}

TEST(Shannon, PortableLogarithmIsAccurate) {
  for (uint32_t n = 1; n <= kMaxWindow; n += 1 + n / 97) {
    ASSERT_NEAR(portable_log2(n), std::log2(n), 8e-15) << n;
  }
}

TEST(MeasureSpec, WritesOutEveryDefaultAndReadsItBack) {
  const WindowDefaults defaults{.clock = {Clock::Kind::kRate, {360, 1}}, .hop = "0.5s"};
  const std::string text = value_of(parse_measure("shannon:range=-6..6,bins=32", defaults)).text();
  EXPECT_EQ(text,
            "shannon:base=2,bins=32,range=-6..6,normalize=false,nan=propagate,window=360,hop=180");
  EXPECT_EQ(value_of(parse_measure(text, {})).text(), text);
  EXPECT_EQ(value_of(parse_measure("shannon:as=h", {})).label(), "h");
}

TEST(MeasureSpec, RefusesWhatIsWrongAndSaysWhy) {
  const std::pair<const char*, const char*> cases[] = {
      {"shanon", "unknown measure 'shanon'"},     {"shannon:bin=3", "unknown key 'bin'"},
      {"shannon:bins=0", "bins must be from 1"},  {"shannon:bins=2,range=3..1", "LO below HI"},
      {"shannon:range=0..1", "needs bins"},       {"shannon:window=16777217", "1 to 16777216"},
      {"shannon:window=2s", "needs a rate"},      {"shannon:hop=0", "hop of 0 rows"},
      {"shannon:bins=2,bins=3", "given twice"},   {"shannon:as=a\"b", "must start with a letter"},
      {"shannon:normalize=true", "needs bins=N"}, {"shannon:base=1", "above 1"}};
  for (const auto& [spec, words] : cases) {
    EXPECT_TRUE(fails_with(parse_measure(spec, {}).status(), Code::kUsage, words)) << spec;
  }
}

}  // namespace
}  // namespace hartley::testing
