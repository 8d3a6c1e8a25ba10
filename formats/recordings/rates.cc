#include "formats/recordings/rates.h"

#include <algorithm>
#include <numeric>

#include "formats/description.h"
#include "kernels/core/clock.h"
#include "kernels/core/error.h"

namespace hartley {

Result<std::vector<RateGroup>> group_by_rate(std::span<const RatedSignal> signals,
                                             const SourceOptions& options) {
  if (signals.empty()) return error(Code::kInvalid, "it holds no signal");
  Description all;
  for (const RatedSignal& signal : signals) all.channels.push_back(signal.channel);
  std::vector<uint32_t> chosen(signals.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  if (!options.columns.empty()) {
    HARTLEY_ASSIGN(chosen, find_channels(channel_names(all), options.columns));
  }
  std::vector<RateGroup> groups;
  std::string rates;
  for (const uint32_t index : chosen) {
    const Clock clock{Clock::Kind::kRate, signals[index].rate, true};
    auto group =
        std::ranges::find(groups, clock, [](const RateGroup& g) { return g.description.clock; });
    if (group == groups.end()) {
      rates += (groups.empty() ? "" : ", ") + format_rate(clock.rate);
      group = groups.insert(group, {{.clock = clock}});
    }
    group->signals.push_back(index);
    group->description.channels.push_back(signals[index].channel);
    group->description.channels.back().name = all.channel_name(index);
  }
  if (options.rate)
    std::erase_if(groups,
                  [&](const RateGroup& g) { return g.description.clock.rate != options.rate; });
  if (groups.empty())
    return error(Code::kUsage, "it has its own rates ({}); drop --rate, or give one of them",
                 rates);
  std::ranges::sort(groups, std::greater(), [](const RateGroup& group) {
    const double hertz = group.description.clock.rate.hertz();
    return std::pair(hertz * static_cast<double>(group.signals.size()), hertz);
  });
  return groups;
}

std::optional<Rate> multiply(Rate rate, uint64_t factor) {
  const uint64_t common = std::gcd(factor, rate.seconds);
  const __uint128_t rows = __uint128_t{rate.rows} * (factor / common);
  if (rows == 0 || rows > kMaxRateTerm || rate.seconds / common > kMaxRateTerm) return std::nullopt;
  return Rate{static_cast<uint64_t>(rows), rate.seconds / common};
}

}  // namespace hartley
