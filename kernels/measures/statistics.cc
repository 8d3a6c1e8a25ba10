#include "kernels/measures/statistics.h"

#include <algorithm>
#include <array>

#include "kernels/measures/window_cpu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/measures/statistics.cc"
#include <hwy/foreach_target.h>

#include "kernels/measures/team_cpu-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hartley::HWY_NAMESPACE {
namespace {

statistics::Summary summarise(std::span<const double> values, uint32_t wanted, bool will_join) {
  return statistics::Summary::of(VectorTeam(), values.data(), values.size(), wanted, will_join);
}

}  // namespace
}  // namespace hartley::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hartley::statistics {

HWY_EXPORT(summarise);

namespace {

// In the order of Kind.
constexpr std::array<std::string_view, kKinds> kNames = {
    "min", "max", "mean", "std", "rms", "kurtosis", "crest", "missing", "diff_rms", "clipped"};
// What summing up any run of values costs, however short.
constexpr uint64_t kRunWork = 100;

// Of the task's rows [first, end), without their NaNs.
Summary summarise_rows(const ChannelTask& task, uint64_t first, uint64_t end, uint32_t wanted,
                       Scratch& scratch) {
  constexpr uint64_t kPieceRows = 4096;
  constexpr size_t kFewestForVectors = 4;
  auto* const memory = scratch.get<double>(Scratch::kWindow, kPieceRows);
  Summary all;
  for (; first < end; first += kPieceRows) {
    std::span values(memory, std::min(kPieceRows, end - first));
    if (!to_doubles(task, first, values))
      values = {values.begin(), std::remove_if(values.begin(), values.end(),
                                               [](double value) { return std::isnan(value); })};
    if (values.size() >= kFewestForVectors) {
      all = all.then(HWY_DYNAMIC_DISPATCH(summarise)(values, wanted, true));
      continue;
    }
    for (const double value : values) all = all.then({1, value, value, value, value, 1, 1});
  }
  return all;
}

// Whether large values cancel so nearly that the order of their sum could show in the mean.
bool is_mean_unsure(const Summary& summary) {
  constexpr double kMostCancelling = 1e5;
  return summary.count > 0 &&
         summary.greatest - summary.least >
             kMostCancelling * std::max(1.0, std::abs(summary[Kind::kMean].value)) &&
         std::isfinite(summary.above_first);
}

// Windows that share a row are cut there. The parts before it are built up backwards and those
// behind it forwards, so nothing is ever taken off a sum, and a value that has left leaves no
// trace.
void slide(const ChannelTask& task, const Pass& pass, const Measure& measure, Scratch& scratch) {
  constexpr uint64_t kMostKept = 65536;
  const auto [length, hop, count] = task.windows;
  const auto each = static_cast<uint32_t>(std::min({length / hop, uint64_t{count}, kMostKept}));
  const bool may_round =
      (pass.wanted & set_of(Kind::kMean)) != 0 &&
      (width_of(task.type) == 8 || is_float(task.type) || !is_identity(task.scale));
  auto* const heads = scratch.get<Summary>(Scratch::kSorted, each);
  const auto rows = [&](uint64_t first, uint64_t end) {
    return summarise_rows(task, first, end, pass.wanted, scratch);
  };
  for (uint32_t first = 0; first < count; first += each) {
    const uint32_t end = std::min(first + each, count);
    Summary part = rows(end * hop, first * hop + length);
    for (uint32_t k = end; k-- > first;)
      heads[k - first] = part = rows(k * hop, (k + 1) * hop).then(part);
    part = {};
    for (uint32_t k = first; k < end; ++k) {
      if (k > first) part = part.then(rows((k - 1) * hop + length, k * hop + length));
      Summary whole = heads[k - first].then(part);
      if (may_round && is_mean_unsure(whole)) {
        const auto values = prepare(task, k * hop, length, measure, scratch).values;
        whole.above_first =
            HWY_DYNAMIC_DISPATCH(summarise)(values, set_of(Kind::kMean), false).above_first;
      }
      const uint32_t nans = length - static_cast<uint32_t>(whole.count);
      pass.put(task.result_of(k), whole, nans, length,
               measure.preparation().objection(length, nans, false, true));
    }
  }
}

}  // namespace

Summary Summary::then(const Summary& next) const {
  if (count == 0 || next.count == 0) return count == 0 ? next : *this;
  Summary both{count + next.count, first, next.last, std::min(least, next.least),
               std::max(greatest, next.greatest)};
  both.at_least =
      (least == both.least ? at_least : 0) + (next.least == both.least ? next.at_least : 0);
  both.at_greatest = (greatest == both.greatest ? at_greatest : 0) +
                     (next.greatest == both.greatest ? next.at_greatest : 0);
  both.steps = steps + next.steps + square(next.first - last);
  both.above_first = above_first + next.above_first + next.count * (next.first - first);
  // Each part's powers move from its own mean to that of both.
  const double apart = next.first - first + (next.above_first / next.count - above_first / count);
  const auto add = [&](const Summary& part, double by) {
    both.squares += part.squares + part.count * square(by);
    both.cubes += part.cubes + by * (3 * part.squares + part.count * square(by));
    both.fourths +=
        part.fourths + by * (4 * part.cubes + by * (6 * part.squares + part.count * square(by)));
  };
  const double share = apart / both.count;
  add(*this, -share * next.count);
  add(next, share * count);
  return both;
}

Pass Pass::of(const Measure& lead, Outlet outlet, std::span<const Rider> riders) {
  Pass pass;
  const auto add = [&](const Measure& measure, Outlet own) {
    if (const auto* const statistic = dynamic_cast<const Statistic*>(&measure)) {
      pass.wanted |= set_of(statistic->kind());
      pass.outlets[static_cast<size_t>(statistic->kind())] = own;
    } else {
      pass.entropy = own;
      pass.entropy_settings = dynamic_cast<const counts::Counts&>(measure).settings();
    }
  };
  add(lead, outlet);
  for (const Rider& rider : riders) add(*rider.measure, rider.output);
  return pass;
}

std::vector<std::string_view> names() { return {kNames.begin(), kNames.end()}; }
std::vector<std::string> variants() { return {"std"}; }

Result<std::shared_ptr<Measure>> parse(std::string_view name, Parameters& /*from*/) {
  return {std::make_shared<Statistic>(
      static_cast<Kind>(std::ranges::find(kNames, name) - kNames.begin()))};
}

bool Statistic::carries(const Measure& rider, const Windows& windows) const {
  if (!rider.preparation().is_like(preparation())) return false;
  if (rider.family() == family()) return true;
  if (rider.name() != "shannon" || slides(windows)) return false;
  const Binning binning = dynamic_cast<const counts::Counts&>(rider).settings().binning;
  return binning.follows_window() && binning.bins <= kMostCarriedBins;
}

uint64_t Statistic::window_work(uint64_t length) const { return kRunWork + length; }

uint64_t Statistic::sliding_work(const Windows& windows) const {
  return 2 * windows.rows() + 2 * kRunWork * windows.count;
}

void Statistic::run(const ChannelTask& task, Scratch& scratch) const {
  const Pass pass = Pass::of(*this, task.output, task.riders);
  if (slides(task.windows)) return slide(task, pass, *this, scratch);
  for (uint32_t k = 0; k < task.windows.count; ++k) {
    const auto [values, nans, objection] =
        prepare(task, k * task.windows.hop, task.windows.length, *this, scratch);
    const Summary summary = HWY_DYNAMIC_DISPATCH(summarise)(values, pass.wanted, false);
    pass.put(task.result_of(k), summary, nans, task.windows.length, objection);
    if (pass.entropy.values == nullptr) continue;
    pass.entropy.put(task.result_of(k),
                     values.empty()
                         ? Finding::undefined(objection)
                         : counts::binned_entropy(values, {summary.least, summary.greatest},
                                                  pass.entropy_settings, scratch));
  }
}

}  // namespace hartley::statistics
#endif
