#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/measures/counts.h"
#include "kernels/measures/window_cpu.h"
#include "kernels/sort/sort_cpu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/measures/counts_cpu.cc"
#include <hwy/foreach_target.h>

#include "kernels/core/compress-inl.h"
#include "kernels/measures/team_cpu-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hartley::counts::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using hartley::HWY_NAMESPACE::compress;
using hartley::HWY_NAMESPACE::VectorTeam;

// Samples are converted and binned this many at a time, to stay in the first-level cache.
constexpr size_t kRun = 512;
// And counted this many at a time.
constexpr size_t kCountedRun = 4096;

template <typename T>
bool is_nan(T sample) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(sample);
  return false;
}

template <typename T>
bool holds_nan(std::span<const T> samples) {
  int found = 0;
  for (const T sample : samples) found |= is_nan(sample);
  return found != 0;
}

// The least and greatest sample that is not NaN. With none, the least is above the greatest.
template <typename T>
std::pair<T, T> extremes(std::span<const T> samples) {
  using Limits = std::numeric_limits<T>;
  T least = Limits::has_infinity ? Limits::infinity() : Limits::max();
  T greatest = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  size_t i = 0;
  if constexpr (std::is_floating_point_v<T>) {
    const hn::ScalableTag<T> d;
    auto low = hn::Set(d, least);
    auto high = hn::Set(d, greatest);
    for (; i + hn::Lanes(d) <= samples.size(); i += hn::Lanes(d)) {
      const auto v = hn::LoadU(d, &samples[i]);
      low = hn::IfThenElse(v < low, v, low);
      high = hn::IfThenElse(v > high, v, high);
    }
    least = hn::GetLane(hn::MinOfLanes(d, low));
    greatest = hn::GetLane(hn::MaxOfLanes(d, high));
  }
  for (; i < samples.size(); ++i) {
    least = samples[i] < least ? samples[i] : least;
    greatest = samples[i] > greatest ? samples[i] : greatest;
  }
  return {least, greatest};
}

// Writes each value's bin, or bins.count for one outside them. Both arrays have a vector of slack.
void bin_values(const double* values, size_t count, const EqualBins& bins, uint32_t* out) {
  const hn::ScalableTag<double> d;
  const hn::Rebind<int32_t, decltype(d)> narrow;
  const auto low = hn::Set(d, bins.low);
  const auto step = hn::Set(d, bins.step);
  const auto last = hn::Set(d, bins.count - 1);
  const auto one = hn::Set(d, 1);
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto v = hn::Load(d, values + i);
    const auto inside = hn::And(v >= low, v <= hn::Set(d, bins.high));
    const auto estimate = hn::Floor((v - low) * hn::Set(d, bins.per_unit));
    const auto guess = hn::IfThenElse(estimate < last, estimate, last);
    const auto right =
        hn::And(guess * step + low <= v, hn::Or(guess == last, v < (guess + one) * step + low));
    hn::StoreU(hn::DemoteTo(narrow, hn::IfThenElse(inside, guess, last + one)), narrow,
               reinterpret_cast<int32_t*>(out + i));
    if (hn::AllFalse(d, hn::AndNot(right, inside))) continue;
    for (size_t k = i; k < i + hn::Lanes(d); ++k) {
      if (bins.contains(values[k])) out[k] = bins.bin_of(values[k]);
    }
  }
}

// Likewise. `rounded` are the values as floats, and `exact` the same or doubles.
template <typename Real>
void bin_values(const float* rounded, const Real* exact, size_t count, const UnevenBins& given,
                uint32_t* out) {
  const UnevenBins bins = given;
  const hn::ScalableTag<int32_t> d;
  auto* const entries = reinterpret_cast<int32_t*>(out);
  for (size_t i = 0; i < count; ++i) out[i] = bins.cell_of(rounded[i]);
  // Those that need a search are listed first, since no branch could foresee them.
  HWY_ALIGN int32_t listed[kRun + 2 * hn::MaxLanes(d)];
  size_t unsure = 0;
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    const auto found =
        hn::GatherIndex(d, reinterpret_cast<const int32_t*>(bins.guide), hn::LoadU(d, entries + i));
    hn::StoreU(found, d, entries + i);
    const auto has_edges = found < hn::Zero(d);
    hn::StoreU(compress(d, hn::Iota(d, 0) + hn::Set(d, static_cast<int32_t>(i)), has_edges), d,
               listed + unsure);
    unsure += hn::CountTrue(d, has_edges);
  }
  for (; i < count; ++i) out[i] = bins(exact[i]);
  for (const int32_t k : std::span(listed, unsure)) out[k] = bins.search(out[k], exact[k]);
}

void bin_values(const double* values, size_t count, const UnevenBins& bins, uint32_t* out) {
  HWY_ALIGN float rounded[kRun];
  for (size_t i = 0; i < count; ++i) rounded[i] = static_cast<float>(values[i]);
  bin_values(rounded, values, count, bins, out);
}

// Writes each sample's bin. `out` has a vector of slack.
template <typename T, typename Bins>
void bin_samples(std::span<const T> samples, Scale scale, const Bins& bins, uint32_t* out) {
  HWY_ALIGN double values[kRun];
  for (size_t first = 0; first < samples.size(); first += kRun) {
    const size_t count = std::min(kRun, samples.size() - first);
    const T* run = samples.data() + first;
    if constexpr (std::is_same_v<T, float> && std::is_same_v<Bins, UnevenBins>) {
      if (is_identity(scale)) {
        bin_values(run, run, count, bins, out + first);
        continue;
      }
    }
    for (size_t i = 0; i < count; ++i) values[i] = scale(static_cast<double>(run[i]));
    std::fill(values + count, values + round_up(count, 8), bins.low);
    bin_values(values, count, bins, out + first);
  }
}

// Counters that are zero between windows.
class Counters {
 public:
  Counters(size_t size, Terms term, Scratch& scratch)
      : counts_(scratch.get<uint32_t>(Scratch::kCounts, size), size), term_(term) {
    std::ranges::fill(counts_, 0);
  }

  size_t size() const { return counts_.size(); }
  uint32_t* data() { return counts_.data(); }
  uint32_t& operator[](size_t symbol) { return counts_[symbol]; }

  // These sum terms and zero their counters.
  uint64_t drain(size_t symbol) { return term_(std::exchange(counts_[symbol], 0)); }
  uint64_t drain_all() {
    uint64_t terms = 0;
    for (size_t symbol = 0; symbol < size(); ++symbol) terms += drain(symbol);
    return terms;
  }

 private:
  std::span<uint32_t> counts_;
  Terms term_;
};

// For bytes. Several tables keep a run of one value from waiting on one counter.
uint64_t count_bytes(std::span<const uint8_t> bytes, Terms term) {
  constexpr size_t kTables = 4;
  uint32_t counts[kTables][256 + 16] = {};
  size_t i = 0;
  for (; i + 8 <= bytes.size(); i += 8) {
    const auto eight = load<uint64_t>(&bytes[i]);
    for (size_t k = 0; k < 8; ++k) ++counts[k % kTables][eight >> (8 * k) & 0xFF];
  }
  for (; i < bytes.size(); ++i) ++counts[0][bytes[i]];
  uint64_t terms = 0;
  for (size_t s = 0; s < 256; ++s) {
    terms += term(counts[0][s] + counts[1][s] + counts[2][s] + counts[3][s]);
  }
  return terms;
}

// For 8 and 16 bits: a counter for every possible value.
template <typename Word>
Tally count_directly(std::span<const Word> words, Terms term, Counters& counters) {
  Tally tally{.counted = static_cast<uint32_t>(words.size())};
  if constexpr (sizeof(Word) == 1) {
    if (words.size() >= 512) return {count_bytes(words, term), tally.counted};
  }
  for (const Word word : words) ++counters[word];
  if (words.size() >= counters.size()) return {counters.drain_all(), tally.counted};
  for (const Word word : words) tally.terms += counters.drain(word);
  return tally;
}

// The symbols of the samples that are not NaN, in order.
template <typename T>
auto sorted_symbols(std::span<const T> samples, Scratch& scratch) {
  using Bits = decltype(symbol_bits(T{}));
  using Word = std::conditional_t<sizeof(Bits) == 1, uint16_t, Bits>;
  Word* words = scratch.get<Word>(Scratch::kSorted, samples.size());
  size_t count = 0;
  for (const T sample : samples) {
    words[count] = symbol_bits(sample);
    count += !is_nan(sample);
  }
  sort_words(std::span(words, count));
  return std::span<Word>(words, count);
}

template <typename T>
Tally count_by_sorting(std::span<const T> samples, Terms term, Scratch& scratch) {
  const auto words = sorted_symbols(samples, scratch);
  Tally tally{.counted = static_cast<uint32_t>(words.size()),
              .has_nan = words.size() < samples.size()};
  // Without a branch, since the ends of runs cannot be predicted.
  uint32_t run = 0;
  for (size_t i = 1; i < words.size(); ++i) {
    const uint32_t ended = 0U - (words[i] != words[i - 1]);
    tally.terms += term(++run & ended);
    run &= ~ended;
  }
  tally.terms += term(run + 1);
  return tally;
}

// Leaves the counts of the distinct values at `counts`, and returns how many there are.
template <typename Word>
uint32_t count_runs(std::span<Word> sorted, uint32_t* counts) {
  uint32_t runs = 0;
  for (size_t i = 0, start = 0; i < sorted.size(); ++i) {
    counts[runs] = i + 1 - start;
    const bool ends = i + 1 == sorted.size() || sorted[i] != sorted[i + 1];
    runs += ends ? 1 : 0;
    start = ends ? i + 1 : start;
  }
  return runs;
}

// With `drains`, it sums the terms and leaves the counters at zero.
template <typename T, typename Bins>
Tally count_in(const Bins& bins, std::span<const T> samples, Scale scale, bool drains,
               Counters& counters) {
  HWY_ALIGN uint32_t indices[kCountedRun];
  for (size_t first = 0; first < samples.size(); first += kCountedRun) {
    const auto run = samples.subspan(first, std::min(kCountedRun, samples.size() - first));
    bin_samples(run, scale, bins, indices);
    add_counts({indices, run.size()}, counters.data(), bins.count + 1);
  }
  const uint32_t outside = std::exchange(counters[bins.count], 0);
  Tally tally{0, static_cast<uint32_t>(samples.size() - outside),
              outside > 0 && holds_nan(samples)};
  if (!drains) return tally;
  if (samples.size() > std::min<size_t>(kCountedRun, bins.count)) {
    tally.terms = counters.drain_all();
  } else {
    for (size_t i = 0; i < samples.size(); ++i) tally.terms += counters.drain(indices[i]);
  }
  return tally;
}

template <typename T>
Tally count_in_bins(std::span<const T> samples, Scale scale, const Settings& settings,
                    Counters& counters) {
  const Binning& binning = settings.binning;
  const bool drains = !settings.needs_counts();
  if (binning.is_uneven()) return count_in(binning.uneven, samples, scale, drains, counters);
  EqualBins bins = binning.over_range();
  if (binning.follows_window()) {
    const auto [least, greatest] = extremes(samples);
    const double a = scale(static_cast<double>(least));
    const double b = scale(static_cast<double>(greatest));
    if (least > greatest) return {.has_nan = true};
    bins = EqualBins::spanning(std::min(a, b), std::max(a, b), binning.bins);
    if (!bins.finite()) return {.has_nan = holds_nan(samples), .infinite = true};
  }
  return count_in(bins, samples, scale, drains, counters);
}

// Puts a task's results.
struct Finisher {
  const ChannelTask& task;
  const Settings& settings;
  Terms term;

  void operator()(uint32_t k, const Tally& tally, const uint32_t* counts = nullptr,
                  uint32_t size = 0) const {
    const size_t result = task.result_of(k);
    const auto put = [&](Finding finding) { task.output.put(result, finding); };
    if (!settings.needs_counts()) return put(settings.from_terms(tally, term));
    settings.from_counts(VectorTeam(), tally, counts, size, task.output, result, put);
  }
};

// Numbers the samples' symbols from 0, and returns how many there are. A sample outside the bins
// gets that number, and NaN the one after it.
template <typename T>
uint32_t number_symbols(std::span<const T> samples, Scale scale, const Settings& settings,
                        uint32_t* symbols, Scratch& scratch) {
  const Binning& binning = settings.binning;
  uint32_t count = binning.bins;
  if (binning.is_uneven()) {
    bin_samples(samples, scale, binning.uneven, symbols);
  } else if (binning.bins > 0) {
    bin_samples(samples, scale, binning.over_range(), symbols);
  } else if constexpr (sizeof(T) <= 2) {
    count = 1U << (8 * sizeof(T));
    for (size_t i = 0; i < samples.size(); ++i) symbols[i] = symbol_bits(samples[i]);
  } else {
    auto words = sorted_symbols(samples, scratch);
    words = words.first(std::unique(words.begin(), words.end()) - words.begin());
    count = static_cast<uint32_t>(words.size());
    for (size_t i = 0; i < samples.size(); ++i) {
      symbols[i] = std::ranges::lower_bound(words, symbol_bits(samples[i])) - words.begin();
    }
  }
  if (!holds_nan(samples)) return count;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (is_nan(samples[i])) symbols[i] = count + 1;
  }
  return count;
}

// Moves one window along, taking out the samples that leave and adding those that enter.
template <typename T>
void slide(const ChannelTask& task, const Settings& settings, Scratch& scratch) {
  const Windows windows = task.windows;
  const Finisher finish{task, settings, Terms::for_sliding(windows.length)};
  const std::span samples(reinterpret_cast<const T*>(task.samples), windows.rows());
  auto* symbols = scratch.get<uint32_t>(Scratch::kSymbols, samples.size());
  const uint32_t outside = number_symbols(samples, task.scale, settings, symbols, scratch);
  Counters counters(outside + 2, finish.term, scratch);
  add_counts({symbols, windows.length}, counters.data(), outside + 2);
  SlidingCounts sliding(counters.data(), outside, finish.term);
  for (uint32_t k = 0; k < windows.count; ++k) {
    for (size_t i = k > 0 ? (k - 1) * windows.hop : 0; i < k * windows.hop; ++i) {
      sliding.remove(symbols[i]);
      sliding.add(symbols[i + windows.length]);
    }
    const uint32_t nans = counters[outside + 1];
    finish(k, {sliding.terms(), windows.length - counters[outside] - nans, nans > 0},
           counters.data());
  }
}

template <typename T>
void count_afresh(const ChannelTask& task, const Settings& settings, Scratch& scratch) {
  const Terms term = Terms::tabulated();
  const Finisher finish{task, settings, term};
  const auto window_at = [&](uint32_t k) {
    return std::span(reinterpret_cast<const T*>(task.samples) + k * task.windows.hop,
                     task.windows.length);
  };
  const auto each_window = [&](auto&& count) {
    for (uint32_t k = 0; k < task.windows.count; ++k) finish(k, count(window_at(k)));
  };
  if (const uint32_t bins = settings.binning.bins; bins > 0) {
    Counters counters(bins + 1, term, scratch);
    for (uint32_t k = 0; k < task.windows.count; ++k) {
      finish(k, count_in_bins(window_at(k), task.scale, settings, counters), counters.data());
      if (settings.needs_counts()) std::fill_n(counters.data(), bins, 0);
    }
    return;
  }
  if (settings.needs_counts()) {
    auto* const counts = scratch.get<uint32_t>(Scratch::kCounts, task.windows.length);
    for (uint32_t k = 0; k < task.windows.count; ++k) {
      const auto sorted = sorted_symbols(window_at(k), scratch);
      finish(k, {.has_nan = sorted.size() < task.windows.length}, counts,
             count_runs(sorted, counts));
    }
    return;
  }
  if constexpr (sizeof(T) <= 2) {
    // Clearing 65,536 counters costs more than sorting a few samples.
    if (sizeof(T) == 1 || uint64_t{task.windows.length} * task.windows.count >= 2048) {
      using Word = std::make_unsigned_t<T>;
      Counters counters(size_t{1} << (8 * sizeof(T)), term, scratch);
      return each_window([&](std::span<const T> window) {
        return count_directly(
            std::span(reinterpret_cast<const Word*>(window.data()), window.size()), term, counters);
      });
    }
  }
  each_window([&](std::span<const T> window) { return count_by_sorting(window, term, scratch); });
}

}  // namespace

void run_windows(const ChannelTask& task, const Settings& settings, bool sliding,
                 Scratch& scratch) {
  with_type(task.type, [&]<typename T>(T) {
    sliding ? slide<T>(task, settings, scratch) : count_afresh<T>(task, settings, scratch);
  });
}

Finding count_between(std::span<const double> values, Range extremes, const Settings& settings,
                      Scratch& scratch) {
  const EqualBins bins = EqualBins::spanning(extremes.low, extremes.high, settings.binning.bins);
  if (!bins.finite()) return Finding::undefined(Reason::kInfinite);
  Counters counters(bins.count + 1, Terms::tabulated(), scratch);
  return settings.from_terms(count_in(bins, values, {}, true, counters), Terms::tabulated());
}

}  // namespace hartley::counts::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hartley::counts {

HWY_EXPORT(run_windows);
HWY_EXPORT(count_between);

Finding binned_entropy(std::span<const double> values, Range extremes, const Settings& settings,
                       Scratch& scratch) {
  return HWY_DYNAMIC_DISPATCH(count_between)(values, extremes, settings, scratch);
}

void Counts::run(const ChannelTask& task, Scratch& scratch) const {
  if (!preparation().alters())
    return HWY_DYNAMIC_DISPATCH(run_windows)(task, settings(), slides(task.windows), scratch);
  for (uint32_t k = 0; k < task.windows.count; ++k) {
    const auto [values, nans, objection] =
        prepare(task, k * task.windows.hop, task.windows.length, *this, scratch);
    const size_t first = task.result_of(k) * width();
    const Outlet own{task.output.values + first, task.output.reasons + first};
    if (values.empty()) {
      for (uint32_t i = 0; i < width(); ++i) own.put(i, Finding::undefined(objection));
      continue;
    }
    HWY_DYNAMIC_DISPATCH(run_windows)({reinterpret_cast<const uint8_t*>(values.data()),
                                       SampleType::kF64,
                                       {},
                                       {static_cast<uint32_t>(values.size()), 1, 1},
                                       own},
                                      settings(), false, scratch);
  }
}

}  // namespace hartley::counts
#endif
