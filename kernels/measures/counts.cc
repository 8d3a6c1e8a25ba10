// The parameters and the cost of the measures of counts.
#include "kernels/measures/counts.h"

#include <algorithm>
#include <array>

#include "kernels/core/error.h"

namespace hartley::counts {
namespace {

// In the order of Formula.
constexpr std::array<std::string_view, 4> kNames = {"shannon", "renyi", "rough", "histogram"};
constexpr std::array<std::string_view, 2> kVariants = {"shannon", "shannon:bins=256"};

}  // namespace

std::vector<std::string_view> names() { return {kNames.begin(), kNames.end()}; }
std::vector<std::string> variants() { return {kVariants.begin(), kVariants.end()}; }

Result<std::shared_ptr<Measure>> parse(std::string_view name, Parameters& from) {
  Settings settings{static_cast<Formula>(std::ranges::find(kNames, name) - kNames.begin())};
  if (settings.formula == Formula::kRenyi) {
    HARTLEY_ASSIGN(settings.alpha, from.take_number("alpha", 2, true));
  }
  if (settings.formula != Formula::kHistogram) {
    HARTLEY_ASSIGN(settings.divisor, from.take_base("2"));
  }
  BinTables tables;
  HARTLEY_ASSIGN(settings.binning, parse_binning(from, tables));
  const uint32_t classes = settings.binning.classes();
  if (settings.formula == Formula::kHistogram && classes == 0)
    return error(Code::kUsage, "a histogram needs bins=N, edges=A/B/... or intervals=LO..HI/...");
  if (settings.formula == Formula::kShannon || settings.formula == Formula::kRenyi) {
    HARTLEY_ASSIGN(const bool normalize, from.take_flag("normalize"));
    if (normalize && classes == 0)
      return error(Code::kUsage, "normalize divides by log(bins), so it needs bins=N");
    // One bin has no entropy, and so any divisor gives 0.
    if (normalize) settings.divisor = portable_log2(std::max(classes, 2U));
  }
  return {std::make_shared<Counts>(settings, std::move(tables))};
}

std::string_view Counts::priced_as() const { return kVariants[settings_.binning.bins > 0 ? 1 : 0]; }

uint64_t Counts::finishing_work(uint64_t symbols) const {
  constexpr uint64_t kForSymbol = 8;
  if (!settings_.needs_counts()) return 0;
  return symbols * (kForSymbol + settings_.binning.interval_count / 8);
}

uint64_t Counts::window_work(uint64_t length) const {
  return length + finishing_work(settings_.binning.bins > 0 ? settings_.binning.bins : length);
}

uint64_t Counts::sliding_work(const Windows& windows) const {
  constexpr uint64_t kToEnterAndLeave = 12;
  const Binning& binning = settings_.binning;
  // Bins over a window's own range move with it, so their counts cannot be carried along.
  if (binning.follows_window() || (binning.bins == 0 && settings_.needs_counts()))
    return UINT64_MAX;
  return windows.rows() * kToEnterAndLeave + windows.count * finishing_work(binning.bins);
}

}  // namespace hartley::counts
