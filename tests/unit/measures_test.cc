// Each measure against its definition, on each device.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "fixtures.h"
#include "kernels/core/error.h"
#include "naive_measures.h"

namespace hartley::testing {
namespace {

using naive::Values;

struct Definition {
  std::string spec;
  std::function<Values(const Values&)> of;
  bool takes_infinity = false;
};

template <typename Of>
Definition one(std::string spec, Of of, bool takes_infinity = false) {
  return {std::move(spec), [of](const Values& x) { return Values{of(x)}; }, takes_infinity};
}

double deviation(const Values& x) { return std::sqrt(naive::moment(x, 2)); }
double rms(const Values& x) { return x.empty() ? NAN : std::hypot(naive::mean(x), deviation(x)); }

std::vector<Definition> statistics() {
  using std::ranges::max, std::ranges::min;
  return {
      one(
          "min:", [](const Values& x) { return min(x); }, true),
      one(
          "max:", [](const Values& x) { return max(x); }, true),
      one("mean:", naive::mean),
      one("std:", deviation),
      one("rms:", rms),
      one("kurtosis:",
          [](const Values& x) { return naive::moment(x, 4) / std::pow(deviation(x), 4) - 3; }),
      one("crest:", [](const Values& x) { return std::max(-min(x), max(x)) / rms(x); }),
      one("diff_rms:", [](const Values& x) { return rms(naive::differences(x)); }),
      one(
          "clipped:",
          [](const Values& x) {
            const auto is_extreme = [ends = std::ranges::minmax(x)](double v) {
              return v == ends.min || v == ends.max;
            };
            return static_cast<double>(std::ranges::count_if(x, is_extreme)) /
                   static_cast<double>(x.size());
          },
          true),
      one("std:detrend=linear,", [](const Values& x) { return deviation(naive::detrended(x)); }),
      one("rms:detrend=mean,", deviation),
      one("rms:diff=2,",
          [](const Values& x) { return rms(naive::differences(naive::differences(x))); })};
}

std::vector<Definition> counts() {
  using namespace naive;
  static const Values kEdges = {-INFINITY, -3, 0, 0.5, 0.5000001, 1, 2, 7, 100, 1e9};
  static const std::vector<std::pair<double, double>> kIntervals = {
      {5, 90}, {-2, 1}, {0, 6}, {100, INFINITY}};
  const std::string edges = "edges=-inf/-3/0/0.5/0.5000001/1/2/7/100/1e9,";
  const std::string intervals = "intervals=5..90/-2..1/0..6/100..inf,";
  const auto in_edges = [](const Values& x) { return counts_between(x, kEdges); };
  const auto in_intervals = [](const Values& x) { return counts_within(x, kIntervals); };
  const auto in_tenths = [](const Values& x) {
    return counts_between(x, equal_edges(-0.7, 12.3, 130));
  };
  const auto in_own = [](const Values& x) {
    const auto [low, high] = std::ranges::minmax(x);
    const double margin = low == high ? 0.5 : 0;
    return counts_between(x, equal_edges(low - margin, high + margin, 9));
  };
  std::vector<Definition> all = {
      {"histogram:" + edges, in_edges, true},
      {"histogram:" + intervals, in_intervals, true},
      {"histogram:bins=130,range=-0.7..12.3,", in_tenths, true},
      {"histogram:bins=9,", in_own},
      {"histogram:diff=1," + edges,
       [=](const Values& x) { return x.size() < 2 ? Values{NAN} : in_edges(differences(x)); }},
      one(
          "shannon:" + edges, [=](const Values& x) { return renyi(in_edges(x), 1); }, true),
      one(
          "shannon:" + intervals, [=](const Values& x) { return renyi(in_intervals(x), 1); }, true),
      one("shannon:diff=1,",
          [](const Values& x) { return renyi(counts_of_distinct(differences(x)), 1); }),
      one("renyi:bins=9,normalize=true,",
          [=](const Values& x) { return renyi(in_own(x), 2) / std::log2(9); }),
      one(
          "renyi:alpha=3,bins=130,range=-0.7..12.3,",
          [=](const Values& x) { return renyi(in_tenths(x), 3); }, true),
      one(
          "rough:", [](const Values& x) { return rough(counts_of_distinct(x)); }, true),
      one("rough:" + intervals, [=](const Values& x) { return rough(in_intervals(x)); }, true)};
  for (const double alpha : {0.0, 0.5, 1.000001, 300.0, HUGE_VAL}) {
    all.push_back(one(
        fmt::format("renyi:alpha={},", alpha),
        [=](const Values& x) { return renyi(counts_of_distinct(x), alpha); }, true));
  }
  return all;
}

std::vector<Definition> permutations() {
  std::vector<Definition> all;
  for (const std::pair<int, int>& keys :
       {std::pair{2, 1}, {3, 1}, {3, 7}, {4, 2}, {7, 1}, {8, 3}}) {
    all.push_back(one(
        fmt::format("permutation:order={},delay={},", keys.first, keys.second),
        [=](const Values& x) { return naive::permutation(x, keys.first, keys.second); }, true));
  }
  return all;
}

std::vector<Definition> of_order() {
  using namespace naive;
  const auto median = [](Values x) {
    std::ranges::sort(x);
    return x[(x.size() - 1) / 2];
  };
  return {one("sample:r_std=0.213,",
              [](const Values& x) { return sample(x, 2, 0.213 * deviation(x)); }),
          one("sample:m=1,r=1,", [](const Values& x) { return sample(x, 1, 1); }),
          one("sample:m=4,r=5,", [](const Values& x) { return sample(x, 4, 5); }),
          one("sample:scale=3,r_std=0.313,",
              [](const Values& x) { return sample(coarse(x, 3), 2, 0.313 * deviation(x)); }),
          one("approximate:r=2,", [](const Values& x) { return approximate(x, 2, 2); }),
          one("approximate:m=1,r=0,", [](const Values& x) { return approximate(x, 1, 0); }),
          one("approximate:m=3,r_std=0.413,",
              [](const Values& x) { return approximate(x, 3, 0.413 * deviation(x)); }),
          one("differential:method=vasicek,spacing=9,",
              [](const Values& x) { return differential(x, 9, Estimate::kVasicek); }),
          one("differential:method=van_es,spacing=4,",
              [](const Values& x) { return differential(x, 4, Estimate::kVanEs); }),
          one("differential:method=ebrahimi,",
              [](const Values& x) {
                return differential(x, std::lround(std::sqrt(x.size())), Estimate::kEbrahimi);
              }),
          one("spectral:", spectral),
          one("spectral:diff=1,",
              [](const Values& x) { return x.size() < 2 ? NAN : spectral(differences(x)); }),
          one("lz76:", lz76, true),
          one(
              "lz76:binarize=median,", [=](const Values& x) { return lz76(above(x, median(x))); },
              true),
          one("lz76:binarize=mean,", [](const Values& x) { return lz76(above(x, mean(x))); })};
}

enum class Shape : uint8_t {
  kWalk,
  kTies,
  kConstant,
  kHugeOffset,
  kOnEdges,
  kGaps,
  kInfinities,
  kPeriodic
};
constexpr int kShapes = 8;

Values make_values(Shape shape, size_t count, Random& random) {
  Values x(count);
  const auto up_to = [&](uint64_t end) { return static_cast<double>(random() % end); };
  for (size_t i = 0; i < count; ++i) {
    const double walk =
        (i == 0 || !std::isfinite(x[i - 1]) ? 3 : x[i - 1] * 0.9) + up_to(1 << 20) / 0x1p18 - 1.5;
    const std::array<double, kShapes> each = {
        walk,
        up_to(4),
        0.7,
        1e9 + up_to(10),
        (up_to(140) - 2) * ((12.3 + 0.7) / 130) - 0.7,
        random() % 150 == 0 || i % 500 > 480 ? NAN : walk,
        random() % 200 == 0 ? (i % 2 == 0 ? HUGE_VAL : -HUGE_VAL) : walk,
        static_cast<double>(i % 37 % 5) + (random() % 3000 == 0 ? 1 : 0)};
    x[i] = each.at(static_cast<size_t>(shape));
  }
  return x;
}

::testing::AssertionResult agree(double found, double expected) {
  if (found == expected || (std::isnan(found) && std::isnan(expected)) ||
      (std::isfinite(expected) &&
       std::abs(found - expected) <= 1e-9 * std::max(1.0, std::abs(expected)))) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << fmt::format("{} should be {}", found, expected);
}

void expect_alike(const std::vector<Measured>& found, const std::vector<Measured>& expected) {
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) {
    ASSERT_TRUE(agree(found[i].value(), expected[i].value()))
        << found[i].measure << " at " << found[i].start;
    ASSERT_EQ(found[i].reason, expected[i].reason) << found[i].measure << " at " << found[i].start;
  }
}

// Leaves in `x` what measures will see.
RowBlock rows_of(const Description& description, Values& x) {
  RowBlock rows{.rows = x.size() / description.channel_count(),
                .samples = Bytes(x.size() * width_of(description.type))};
  with_type(description.type, [&]<typename T>(T) {
    for (size_t i = 0; i < x.size(); ++i) {
      const T sample =
          std::is_integral_v<T>
              ? static_cast<T>(std::isfinite(x[i]) ? std::llround(x[i]) & 0x7FFFFFFF : 0)
              : static_cast<T>(x[i]);
      store(sample, &rows.samples[i * sizeof(T)]);
      const Channel& channel = description.channels[i % description.channel_count()];
      x[i] = channel.gain * static_cast<double>(sample) + channel.zero;
    }
  });
  return rows;
}

class MeasuresTest : public OnEachDevice {
 protected:
  // Compares a few results with the definition, and all of them with the CPU's.
  void expect_definition(const Definition& definition, const Description& description, Shape shape,
                         Windows windows) {
    const bool omits = random() % 3 != 0;
    const std::string spec = fmt::format("{}nan={},window={},hop={}", definition.spec,
                                         omits ? "omit" : "propagate", windows.length, windows.hop);
    const size_t channels = description.channel_count();
    SCOPED_TRACE(fmt::format("{} on {} x {} of shape {}", spec, name_of(description.type), channels,
                             int(shape)));
    Values all = make_values(shape, windows.rows() * channels, random);
    const RowBlock rows = rows_of(description, all);
    const std::vector<Measured> results = measure_on(engine(), description, {spec}, rows);
    if (GetParam() == Device::kGpu) {
      ASSERT_NO_FATAL_FAILURE(
          expect_alike(results, measure_on(*engine_on(Device::kCpu), description, {spec}, rows)));
    }
    ASSERT_EQ(results.size() % (windows.count * channels), 0U);
    const size_t width = results.size() / windows.count / channels;
    for (size_t left = windows.count * channels; left > 0;
         left /= windows.length > 1000 ? left + 1 : 3) {
      const Measured* const result = &results[(left - 1) * width];
      Values x;
      for (size_t row = 0; row < windows.length; ++row)
        x.push_back(all[(result->start + row) * channels + result->channel]);
      const bool has_nan = std::erase_if(x, [](double value) { return std::isnan(value); }) > 0;
      const bool has_infinity =
          std::ranges::any_of(x, [](double value) { return std::isinf(value); });
      const bool is_undefined = (has_nan && !omits) || (has_infinity && !definition.takes_infinity);
      if (x.empty() && !is_undefined) continue;
      const Values expected = is_undefined ? Values{NAN} : definition.of(x);
      for (size_t i = 0; i < width; ++i) {
        ASSERT_TRUE(agree(result[i].value(), expected[i % expected.size()]))
            << "at " << result->start;
        ASSERT_TRUE(!std::isnan(result[i].value()) || result[i].reason != Reason::kNone);
      }
    }
  }

  void expect_definitions(const std::vector<Definition>& definitions,
                          std::initializer_list<uint32_t> long_windows,
                          uint32_t most_windows = 200) {
    for (const Definition& definition : definitions) {
      for (int round = 0; round < 3 * kShapes; ++round) {
        Description description = describe(round < kShapes  ? SampleType::kF64
                                           : round % 2 == 0 ? SampleType::kF32
                                                            : kAllTypes[random() % 10],
                                           1 + random() % 3);
        if (round % 5 == 4) description.channels.back() = {.gain = -0.5, .zero = 4};
        const auto length = static_cast<uint32_t>(1 + random() % (uint64_t{4} << random() % 8));
        const uint64_t hop = 1 + random() % (round % 3 == 0 ? 2 * length : 3);
        const auto count =
            static_cast<uint32_t>(1 + random() % (round % 3 == 1 ? most_windows : 12));
        ASSERT_NO_FATAL_FAILURE(expect_definition(
            definition, description, static_cast<Shape>(round % kShapes), {length, hop, count}));
      }
      for (const uint32_t length : long_windows) {
        ASSERT_NO_FATAL_FAILURE(expect_definition(definition, describe(SampleType::kF32, 1),
                                                  static_cast<Shape>(random() % kShapes),
                                                  {length, length - 333, 2}));
      }
    }
  }

  Random random{13};
};

TEST_P(MeasuresTest, StatisticsMatchTheirDefinitions) {
  expect_definitions(statistics(), {1500, 40'001});
}
TEST_P(MeasuresTest, CountsMatchTheirDefinitions) {
  expect_definitions(counts(), {5000, 20'001, 20'002, 140'001});
}
TEST_P(MeasuresTest, PermutationsMatchTheirDefinitions) {
  expect_definitions(permutations(), {20'001});
}
TEST_P(MeasuresTest, SortedAndSpectralMeasuresMatchTheirDefinitions) {
  expect_definitions(of_order(), {1153, 4703}, 12);
}

TEST_P(MeasuresTest, LongWindowsSlide) {
  for (const auto& family : {statistics(), counts(), permutations()}) {
    for (const Definition& definition : family) {
      for (const Shape shape : {Shape::kGaps, Shape::kHugeOffset, Shape::kInfinities}) {
        ASSERT_NO_FATAL_FAILURE(expect_definition(definition, describe(SampleType::kF64, 1), shape,
                                                  {900, 1 + random() % 9, 150}));
      }
    }
  }
}

TEST_P(MeasuresTest, AMeanThatCancelsIsTheSameAtAnyHop) {
  Values x = make_values(Shape::kWalk, 2048, random);
  for (size_t i = 0; i < x.size(); ++i)
    x[i] += 1e9 * std::sin(static_cast<double>(i) * std::numbers::pi / 32);
  const Description description = describe(SampleType::kF64, 1);
  const RowBlock rows = rows_of(description, x);
  const auto last = [&](const char* spec) {
    return measure_on(engine(), description, {spec}, rows).back().value();
  };
  EXPECT_TRUE(agree(last("mean:window=1024,hop=8"), last("mean:window=1024")));
}

TEST_P(MeasuresTest, FloatsOnBinEdgesAreCountedExactly) {
  for (const Definition& definition : counts()) {
    for (const uint32_t length : {17'001, 150'003})
      expect_definition(definition, describe(SampleType::kF32, 1), Shape::kOnEdges, {length, 5, 1});
  }
}

TEST_P(MeasuresTest, Lz76OfLongRepeatsAndOfWideAlphabets) {
  constexpr uint32_t kRows = 140'000;
  const auto count = [&](const std::function<double(uint32_t)>& value) {
    Values x(kRows);
    for (uint32_t i = 0; i < kRows; ++i) x[i] = value(i);
    const Description description = describe(SampleType::kF64, 1);
    return measure_on(engine(), description, {fmt::format("lz76:window={}", kRows)},
                      rows_of(description, x))
        .at(0)
        .value();
  };
  EXPECT_EQ(count([](uint32_t) { return 1; }), 2);
  EXPECT_EQ(count([](uint32_t i) { return i == kRows / 3 ? 1 : 0; }), 4);
  for (const uint32_t period : {200, 300, 70'000})
    EXPECT_EQ(count([=](uint32_t i) { return i % period * 7919 % period; }), period + 1);
}

// Every pair is counted by where its templates lie in their period.
TEST_P(MeasuresTest, SampleEntropyOfMoreRanksThanSixteenBitsHold) {
  constexpr uint32_t kPeriods = 1000;
  const Values period = make_values(Shape::kWalk, 70, random);
  Values x;
  while (x.size() < kPeriods * period.size() + 2) x.push_back(period[x.size() % period.size()]);
  std::array<double, 2> pairs{};
  for (size_t i = 0; i < period.size(); ++i) {
    for (size_t j = 0; j < period.size(); ++j) {
      for (size_t k = 0; k < 3 && std::abs(x[i + k] - x[j + k]) <= 0.5; ++k) {
        if (k > 0) pairs.at(k - 1) += kPeriods - (i == j ? 1 : 0);
      }
    }
  }
  const Description description = describe(SampleType::kF64, 1);
  const auto found =
      measure_on(engine(), description, {fmt::format("sample:r=0.5,window={}", x.size())},
                 rows_of(description, x));
  EXPECT_TRUE(agree(found.at(0).value(), std::log(pairs[0] / pairs[1])));
}

std::vector<std::string> one_of_each(std::string_view keys) {
  std::vector<std::string> specs;
  for (const char* own :
       {"shannon:bins=256,", "min:", "max:", "mean:", "std:", "rms:", "kurtosis:", "crest:",
        "missing:", "diff_rms:", "clipped:", "renyi:", "histogram:bins=4,", "permutation:",
        "sample:", "approximate:", "differential:", "spectral:", "lz76:binarize=mean,"})
    specs.push_back(fmt::format("{}{}", own, keys));
  return specs;
}

TEST_P(MeasuresTest, CompanyAndChunkingChangeNothing) {
  const Description description = describe(SampleType::kF32, 2, {Clock::Kind::kRate, {250, 1}});
  for (const char* keys :
       {"window=100,hop=70", "nan=omit,window=300,hop=29",
        "band=1..40,diff=1,detrend=linear,nan=omit,window=90", "band=0..9,window=15"}) {
    SCOPED_TRACE(keys);
    Values x = make_values(Shape::kGaps, 1600, random);
    const RowBlock rows = rows_of(description, x);
    const std::vector<std::string> specs = one_of_each(keys);
    std::vector<Measured> alone;
    for (const std::string& spec : specs)
      std::ranges::copy(measure_on(*engine_on(Device::kCpu), description, {spec}, rows),
                        std::back_inserter(alone));
    for (const uint64_t chunk : {7, 9999})
      expect_alike(measure_on(engine(), description, specs, rows, chunk), alone);
  }
}

TEST_P(MeasuresTest, ValuesOfAnySizeGiveAResultOrAReason) {
  for (const SampleType type : {SampleType::kF32, SampleType::kF64, SampleType::kI64}) {
    for (const Signal signal : {Signal::kBursts, Signal::kNoise, Signal::kExtremes}) {
      const Description description = describe(type, 1, {Clock::Kind::kRate, {250, 1}});
      const RowBlock rows = make_rows(description, signal, 200, random);
      for (const char* keys : {"nan=omit,window=5", "nan=omit,window=60,diff=1,band=5..inf"}) {
        for (const Measured& result : measure_on(engine(), description, one_of_each(keys), rows))
          ASSERT_TRUE(!std::isnan(result.value()) || result.reason != Reason::kNone)
              << result.measure;
      }
    }
  }
}

HARTLEY_ON_EACH_DEVICE(MeasuresTest);

TEST(Measures, EveryVectorTargetAgrees) {
  Random random(5);
  const Description description = describe(SampleType::kF32, 1);
  Values x = make_values(Shape::kWalk, 3000, random);
  const RowBlock rows = rows_of(description, x);
  for (const char* keys : {"window=701", "window=333,detrend=linear"}) {
    const auto measure = [&] {
      return measure_on(*engine_on(Device::kCpu), description, one_of_each(keys), rows);
    };
    const std::vector<Measured> expected = measure();
    on_each_vector_target([&] { EXPECT_TRUE(measure() == expected); });
  }
}

TEST(Measures, TheDefaultSetIsOnePass) {
  std::vector<std::shared_ptr<const Measure>> measures;
  for (const MeasureSpec& spec : value_of(parse_measures(default_measures(), {})))
    measures.push_back(spec.measure);
  const Bytes samples(1024);
  const JobPtr job =
      Job::measuring(Layout::of(describe(SampleType::kU8, 1)), SpanList(samples), measures);
  ASSERT_EQ(job->bundles().size(), 1U);
  EXPECT_EQ(job->bundles()[0].size(), 5U);
}

TEST(Measures, EachSpecReadsBackAsItIsWrittenOut) {
  const WindowDefaults defaults{.clock = {Clock::Kind::kRate, {360, 1}}};
  for (const auto& family : {statistics(), counts(), permutations(), of_order()}) {
    for (const Definition& definition : family) {
      const std::string text =
          value_of(parse_measure(definition.spec + "band=0.5..inf", defaults)).text();
      EXPECT_EQ(value_of(parse_measure(text, defaults)).text(), text);
    }
  }
  EXPECT_EQ(value_of(parse_measure("sample:detrend=none,diff=0", defaults)).text(),
            "sample:m=2,r_std=0.2,scale=1,nan=propagate,window=360,hop=360");
}

TEST(Measures, WrongKeysAreRefusedWithTheirCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"sample:r=1,r_std=1", "not both"},
      {"sample:r=-1", "from 0 up"},
      {"sample:m=0", "from 1 to 10"},
      {"sample:window=2000000", "1 to 1048576"},
      {"renyi:alpha=nan", "or inf"},
      {"permutation:order=9", "from 2 to 8"},
      {"histogram", "needs bins"},
      {"histogram:edges=1", "from 2 to"},
      {"histogram:edges=1/1", "must rise"},
      {"histogram:edges=1,2", "join a list with /"},
      {"rough:intervals=3..1", "LO below HI"},
      {"shannon:bins=2,edges=0/1", "only one of"},
      {"std:band=1..200", "half the rate"},
      {"std:band=0..inf", "passes everything"},
      {"std:detrend=cubic", "linear"},
      {"lz76:binarize=mode", "median"}};
  for (const auto& [spec, words] : cases)
    EXPECT_TRUE(fails_with(parse_measure(spec, {.clock = {Clock::Kind::kRate, {360, 1}}}).status(),
                           Code::kUsage, words))
        << spec;
  EXPECT_TRUE(
      fails_with(parse_measure("std:band=1..2", {}).status(), Code::kUsage, "needs a rate"));
}

}  // namespace
}  // namespace hartley::testing
