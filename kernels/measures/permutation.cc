#include "kernels/measures/permutation.h"

#include <array>
#include <cmath>

#include "kernels/core/error.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/measures/permutation.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace hartley::permutation::HWY_NAMESPACE {
namespace {

// Settings::pattern_at() of each place, a digit at a time, so that it vectorises.
void find_patterns(std::span<const double> values, const Settings& settings,
                   uint32_t* __restrict patterns) {
  constexpr size_t kRun = 1024;
  const size_t all = settings.patterns_in(values.size());
  for (size_t first = 0; first < all; first += kRun, patterns += kRun) {
    const size_t count = std::min(kRun, all - first);
    std::fill_n(patterns, count, 0);
    for (size_t a = 0; a + 1 < settings.order; ++a) {
      const double* const own = &values[first + a * settings.delay];
      for (size_t b = a + 1; b < settings.order; ++b) {
        const double* const later = &values[first + b * settings.delay];
        const uint32_t radix = b == a + 1 ? settings.order - a : 1;
        for (size_t i = 0; i < count; ++i)
          patterns[i] = patterns[i] * radix + (later[i] < own[i] ? 1 : 0);
      }
    }
  }
}

// The six counts of order 3 follow from five sums of comparisons, so no table is needed. Nothing if
// there is NaN.
template <typename T>
std::optional<uint64_t> terms_of_triples(const T* x, size_t count, size_t delay) {
  constexpr size_t kPiece = 1024 / sizeof(T);
  constexpr size_t kAhead = 4096;
  constexpr size_t kLine = 64;
  const T* const y = x + delay;
  const T* const z = y + delay;
  uint32_t first_falls = 0, second_falls = 0, both_fall = 0, starts_highest = 0, ends_lowest = 0;
  uint32_t nans = 0;
  for (size_t start = 0; start < count; start += kPiece) {
    // Memory sets the pace, and the hardware does not look past the end of a page.
    for (size_t ahead = kAhead; ahead < kAhead + kPiece * sizeof(T); ahead += kLine)
      __builtin_prefetch(
          reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(z + start) + ahead), 0, 2);
    for (size_t i = start, end = std::min(count, start + kPiece); i < end; ++i) {
      const uint32_t first = y[i] < x[i] ? 1 : 0;
      const uint32_t second = z[i] < y[i] ? 1 : 0;
      const uint32_t across = z[i] < x[i] ? 1 : 0;
      first_falls += first;
      second_falls += second;
      both_fall += first & second;
      starts_highest += first & across;
      ends_lowest += second & across;
      if constexpr (std::is_floating_point_v<T>) nans |= std::isunordered(x[i], z[i]) ? 1 : 0;
    }
  }
  if (nans != 0) return std::nullopt;
  const Terms term = Terms::tabulated();
  return term(both_fall) + term(starts_highest - both_fall) + term(ends_lowest - both_fall) +
         term(first_falls - starts_highest) + term(second_falls - ends_lowest) +
         term(count + both_fall - first_falls - second_falls);
}

std::optional<uint64_t> count_triples(const uint8_t* samples, SampleType type, uint32_t count,
                                      uint32_t delay) {
  return with_type(type, [&]<typename T>(T) {
    return terms_of_triples(reinterpret_cast<const T*>(samples), count, delay);
  });
}

}  // namespace
}  // namespace hartley::permutation::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hartley::permutation {

HWY_EXPORT(find_patterns);
HWY_EXPORT(count_triples);

namespace {

constexpr std::array<std::string_view, 2> kVariants = {"permutation", "permutation:order=4"};
// Rows are turned into patterns this many at a time, so that their doubles stay in the cache.
constexpr uint32_t kPieceRows = 8192;

uint32_t* zeroed_counts(const Settings& settings, Scratch& scratch) {
  auto* const counts = scratch.get<uint32_t>(Scratch::kCounts, settings.patterns);
  std::fill_n(counts, settings.patterns, 0);
  return counts;
}

// The patterns of all the task's rows, closed up over their NaNs, whose rows it lists.
const uint32_t* all_patterns(const ChannelTask& task, const Settings& settings,
                             std::vector<uint32_t>& nans, Scratch& scratch) {
  const uint32_t rows = task.windows.rows();
  const uint32_t reach = (settings.order - 1) * settings.delay;
  const uint32_t piece = std::max(kPieceRows, reach);
  auto* const patterns = scratch.get<uint32_t>(Scratch::kSymbols, rows);
  auto* const values = scratch.get<double>(Scratch::kWindow, reach + piece);
  uint32_t* next = patterns;
  for (uint32_t first = 0, held = 0; first < rows; first += piece) {
    const std::span fresh(values + held, std::min(piece, rows - first));
    if (to_doubles(task, first, fresh)) {
      held += fresh.size();
    } else {
      for (uint32_t i = 0; i < fresh.size(); ++i)
        std::isnan(fresh[i]) ? nans.push_back(first + i) : void(values[held++] = fresh[i]);
    }
    HWY_DYNAMIC_DISPATCH(find_patterns)({values, held}, settings, next);
    const uint32_t found = settings.patterns_in(held);
    next += found;
    std::memmove(values, values + found, (held -= found) * sizeof(double));
  }
  return patterns;
}

void slide(const ChannelTask& task, const Settings settings, const Preparation& preparation,
           Scratch& scratch) {
  const Windows windows = task.windows;
  std::vector<uint32_t> nans;
  const uint32_t* const patterns = all_patterns(task, settings, nans, scratch);
  nans.push_back(UINT32_MAX);
  // The window's patterns are [first, end), and it has the NaNs [passed, reached).
  const auto nans_before = [&](uint32_t from, uint64_t row) {
    while (nans[from] < row) ++from;
    return from;
  };
  uint32_t passed = 0;
  uint32_t reached = nans_before(0, windows.length);
  uint32_t first = 0;
  uint32_t end = settings.patterns_in(windows.length - reached);
  uint32_t* const counts = zeroed_counts(settings, scratch);
  add_counts({patterns, end}, counts, settings.patterns);
  const Terms term = Terms::for_sliding(windows.length);
  SlidingCounts sliding(counts, settings.patterns, term);
  for (uint32_t k = 0; k < windows.count; ++k) {
    const uint64_t start = k * windows.hop;
    passed = nans_before(passed, start);
    reached = nans_before(reached, start + windows.length);
    for (; first < end && first < start - passed; ++first) sliding.remove(patterns[first]);
    end = std::max(end, first = start - passed);
    const uint32_t count = settings.patterns_in(windows.length - (reached - passed));
    for (; end < first + count; ++end) sliding.add(patterns[end]);
    const Reason objection = preparation.objection(windows.length, reached - passed, false, true);
    task.output.put(task.result_of(k), objection != Reason::kNone
                                           ? Finding::undefined(objection)
                                           : settings.finish(sliding.terms(), count, term));
  }
}

}  // namespace

std::vector<std::string_view> names() { return {"permutation"}; }
std::vector<std::string> variants() { return {kVariants.begin(), kVariants.end()}; }

Result<std::shared_ptr<Measure>> parse(std::string_view /*name*/, Parameters& from) {
  Settings settings{.patterns = 1};
  HARTLEY_ASSIGN(settings.order, from.take_count("order", 3, 2, kMostOrder));
  HARTLEY_ASSIGN(settings.delay, from.take_count("delay", 1, 1, kMaxWindow));
  HARTLEY_ASSIGN(const bool normalize, from.take_flag("normalize"));
  for (uint32_t k = 2; k <= settings.order; ++k) settings.patterns *= k;
  settings.divisor = normalize ? portable_log2(settings.patterns) : 1;
  return {std::make_shared<Permutation>(settings)};
}

std::string_view Permutation::priced_as() const { return kVariants[settings_.order == 3 ? 0 : 1]; }

uint64_t Permutation::window_work(uint64_t length) const {
  return length * (settings_.order * settings_.order / 16 + 1) + settings_.patterns / 8;
}

uint64_t Permutation::sliding_work(const Windows& windows) const {
  const uint64_t to_enter_and_leave = settings_.order == 3 ? 32 : 8;
  if (settings_.patterns_in(windows.length) <= windows.hop) return UINT64_MAX;
  return window_work(windows.rows()) + windows.rows() * to_enter_and_leave;
}

Finding Permutation::evaluate(const ChannelTask& task, uint32_t window, Scratch& scratch) const {
  const Terms term = Terms::tabulated();
  const uint64_t first = window * task.windows.hop;
  const uint32_t whole = settings_.patterns_in(task.windows.length);
  // These stand in the order that they would as doubles.
  const bool is_plain = !preparation().alters() && is_identity(task.scale) &&
                        (is_float(task.type) || width_of(task.type) < 8);
  if (settings_.order == 3 && is_plain && whole >= settings_.delay) {
    const auto terms = HWY_DYNAMIC_DISPATCH(count_triples)(
        task.samples + first * width_of(task.type), task.type, whole, settings_.delay);
    if (terms) return settings_.finish(*terms, whole, term);
  }
  const PreparedWindow prepared = prepare(task, first, task.windows.length, *this, scratch);
  if (prepared.values.empty()) return Finding::undefined(prepared.objection);
  const uint32_t count = settings_.patterns_in(prepared.values.size());
  auto* const patterns = scratch.get<uint32_t>(Scratch::kSymbols, count);
  HWY_DYNAMIC_DISPATCH(find_patterns)(prepared.values, settings_, patterns);
  uint32_t* const counts = zeroed_counts(settings_, scratch);
  add_counts({patterns, count}, counts, settings_.patterns);
  uint64_t terms = 0;
  if (count < settings_.patterns) {
    for (uint32_t i = 0; i < count; ++i) terms += term(std::exchange(counts[patterns[i]], 0));
  } else {
    for (uint32_t pattern = 0; pattern < settings_.patterns; ++pattern)
      terms += term(counts[pattern]);
  }
  return settings_.finish(terms, count, term);
}

void Permutation::run(const ChannelTask& task, Scratch& scratch) const {
  if (slides(task.windows)) return slide(task, settings_, preparation(), scratch);
  for (uint32_t k = 0; k < task.windows.count; ++k)
    task.output.put(task.result_of(k), evaluate(task, k, scratch));
}

}  // namespace hartley::permutation
#endif
