#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/measures/shannon.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/measures/shannon_cpu.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace hartley::shannon::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Samples are converted and binned this many at a time, to stay in the first-level cache.
constexpr size_t kRun = 512;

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

// Calls `use` with the bins of each run of samples.
template <typename T, typename Use>
void bin_samples(std::span<const T> samples, Scale scale, const EqualBins& bins, Use&& use) {
  HWY_ALIGN double values[kRun];
  HWY_ALIGN uint32_t indices[kRun];
  for (size_t first = 0; first < samples.size(); first += kRun) {
    const size_t count = std::min(kRun, samples.size() - first);
    const T* run = samples.data() + first;
    for (size_t i = 0; i < count; ++i) values[i] = scale(static_cast<double>(run[i]));
    std::fill(values + count, values + round_up(count, 8), bins.low);
    bin_values(values, count, bins, indices);
    use(std::span<const uint32_t>(indices, count));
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
  thread_local const hwy::Sorter sort;
  sort(words, count, hwy::SortAscending());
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

template <typename T>
Tally count_in_bins(std::span<const T> samples, Scale scale, const Settings& settings,
                    Counters& counters) {
  Tally tally{.has_nan = holds_nan(samples)};
  EqualBins bins = EqualBins::over(settings.low, settings.high, settings.bins);
  if (!settings.has_range) {
    const auto [least, greatest] = extremes(samples);
    if (least > greatest) return tally;
    const double a = scale(static_cast<double>(least));
    const double b = scale(static_cast<double>(greatest));
    bins = EqualBins::over(std::min(a, b), std::max(a, b), settings.bins);
    tally.infinite = !bins.finite();
    if (tally.infinite) return tally;
  }
  const bool sparse = samples.size() <= kRun && samples.size() < bins.count;
  bin_samples(samples, scale, bins, [&](std::span<const uint32_t> indices) {
    for (const uint32_t bin : indices) ++counters[bin];
    tally.counted += indices.size() - std::exchange(counters[bins.count], 0);
    if (!sparse) return;
    for (const uint32_t bin : indices) tally.terms += counters.drain(bin);
  });
  if (!sparse) tally.terms = counters.drain_all();
  return tally;
}

// Numbers the samples' symbols from 0, and returns how many there are. A sample outside the bins
// gets that number, and NaN the one after it.
template <typename T>
uint32_t number_symbols(std::span<const T> samples, Scale scale, const Settings& settings,
                        uint32_t* symbols, Scratch& scratch) {
  uint32_t count = settings.bins;
  if (settings.bins > 0) {
    uint32_t* next = symbols;
    bin_samples(samples, scale, EqualBins::over(settings.low, settings.high, settings.bins),
                [&](std::span<const uint32_t> run) { next = std::ranges::copy(run, next).out; });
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
  for (size_t i = 0; i < samples.size(); ++i) {
    if (is_nan(samples[i])) symbols[i] = count + 1;
  }
  return count;
}

// Moves one window along, taking out the samples that leave and adding those that enter.
template <typename T, typename Emit>
void slide(const ChannelTask& task, const Settings& settings, Terms term, Scratch& scratch,
           Emit&& emit) {
  const Windows& windows = task.windows;
  const std::span samples(reinterpret_cast<const T*>(task.samples), windows.rows());
  auto* symbols = scratch.get<uint32_t>(Scratch::kSymbols, samples.size());
  const uint32_t outside = number_symbols(samples, task.scale, settings, symbols, scratch);
  Counters counters(outside + 2, term, scratch);
  for (size_t i = 0; i < windows.length; ++i) ++counters[symbols[i]];
  uint64_t terms = 0;
  for (uint32_t symbol = 0; symbol < outside; ++symbol) terms += term(counters[symbol]);
  const auto change = [&](uint32_t symbol, int by) {
    const uint32_t before = std::exchange(counters[symbol], counters[symbol] + by);
    if (symbol < outside) terms += term(before + by) - term(before);
  };
  for (uint32_t k = 0; k < windows.count; ++k) {
    for (size_t i = k > 0 ? (k - 1) * windows.hop : 0; i < k * windows.hop; ++i) {
      change(symbols[i], -1);
      change(symbols[i + windows.length], 1);
    }
    const uint32_t nans = counters[outside + 1];
    emit(k, Tally{terms, windows.length - counters[outside] - nans, nans > 0});
  }
}

template <typename T>
void run_typed(const ChannelTask& task, const Settings& settings, bool sliding, Scratch& scratch) {
  const Terms term{tabulated_terms().data()};
  const auto emit = [&](size_t k, const Tally& tally) {
    settings.finish(tally, term, task.values[k * task.stride], task.reasons[k * task.stride]);
  };
  if (sliding) return slide<T>(task, settings, term, scratch, emit);

  const auto each_window = [&](auto&& count) {
    const auto* samples = reinterpret_cast<const T*>(task.samples);
    for (size_t k = 0; k < task.windows.count; ++k) {
      emit(k, count(std::span(samples + k * task.windows.hop, task.windows.length)));
    }
  };
  if (settings.bins > 0) {
    Counters counters(settings.bins + 1, term, scratch);
    return each_window([&](std::span<const T> window) {
      return count_in_bins(window, task.scale, settings, counters);
    });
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
  with_type(task.type, [&]<typename T>(T) { run_typed<T>(task, settings, sliding, scratch); });
}

}  // namespace hartley::shannon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hartley::shannon {
namespace {

// A sample that enters and leaves a sliding window costs about this many plain visits.
constexpr uint64_t kSlidingCost = 12;

}  // namespace

HWY_EXPORT(run_windows);

uint64_t Shannon::cpu_visits(const Windows& windows) const {
  const uint64_t afresh = Measure::cpu_visits(windows);
  // Bins over a window's own range move with it, so their counts cannot be carried along.
  if (settings_.bins > 0 && !settings_.has_range) return afresh;
  return std::min(afresh, windows.rows() * kSlidingCost);
}

void Shannon::run(const ChannelTask& task, Scratch& scratch) const {
  const bool sliding = cpu_visits(task.windows) < Measure::cpu_visits(task.windows);
  HWY_DYNAMIC_DISPATCH(run_windows)(task, settings_, sliding, scratch);
}

}  // namespace hartley::shannon
#endif
