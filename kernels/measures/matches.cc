#include "kernels/measures/matches.h"

#include "kernels/core/error.h"
#include "kernels/sort/sort_cpu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/measures/matches.cc"
#include <hwy/foreach_target.h>

#include "kernels/measures/team_cpu-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hartley::matches::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using hartley::HWY_NAMESPACE::VectorTeam;

// The templates in the order of their first values. Column k has each one's value k.
template <typename Rank>
struct Templates {
  const Rank* columns;
  size_t pitch;
  const Near* near;  // By rank.

  // Of the template `own` among [first, end). kM is 0 for any m.
  template <uint32_t kM>
  Matches<uint32_t> count(const Settings& settings, size_t own, size_t first, size_t end) const {
    const hn::ScalableTag<Rank> d;
    const uint32_t m = kM > 0 ? kM : settings.m;
    const uint32_t first_tested = kM > 1 ? 1 : settings.first_tested();
    Rank lowest[kMostDimension + 1] = {};
    Rank sizes[kMostDimension + 1] = {};
    for (uint32_t k = first_tested; k <= m; ++k) {
      const Rank rank = columns[k * pitch + own];
      if (rank == static_cast<Rank>(~0U)) break;
      lowest[k] = near[rank].first;
      sizes[k] = near[rank].size;
    }
    Matches<uint32_t> found;
    const auto test = [&](size_t other, auto matches) {
      const auto is_near = [&](uint32_t k) {
        return hn::Lt(hn::LoadU(d, columns + k * pitch + other) - hn::Set(d, lowest[k]),
                      hn::Set(d, sizes[k]));
      };
      for (uint32_t k = first_tested; k < m; ++k) matches = hn::And(matches, is_near(k));
      found.shorter += hn::CountTrue(d, matches);
      found.longer += hn::CountTrue(d, hn::And(matches, is_near(m)));
    };
    const auto all = hn::FirstN(d, hn::Lanes(d));
    for (; first + hn::Lanes(d) <= end; first += hn::Lanes(d)) test(first, all);
    test(first, hn::FirstN(d, end - first));
    return found;
  }
};

void find_near(std::span<const double> sorted, double r, Near* near) {
  for (uint32_t rank = 0, first = 0, end = 0; rank < sorted.size(); ++rank) {
    while (sorted[rank] - sorted[first] > r) ++first;
    while (end < sorted.size() && sorted[end] - sorted[rank] <= r) ++end;
    near[rank] = {first, end - first};
  }
}

template <typename Rank>
Finding count_all(const Settings& settings, std::span<double> values, double r, Scratch& scratch) {
  const uint32_t count = values.size();
  auto* const places = scratch.get<uint32_t>(Scratch::kSymbols, count);
  sort_with_places(values, places, scratch);
  auto* const near = scratch.get<Near>(Scratch::kCounts, count);
  find_near(values, r, near);
  auto* const ranks = scratch.get<Rank>(Scratch::kSorted, count);
  for (uint32_t rank = 0; rank < count; ++rank) ranks[places[rank]] = rank;
  auto* const columns = scratch.get<Rank>(Scratch::kRanks, size_t{count} * (settings.m + 1));
  for (uint32_t k = settings.first_tested(); k <= settings.m; ++k) {
    for (uint32_t i = 0; i < count; ++i)
      columns[size_t{k} * count + i] = settings.rank_in(ranks, count, places[i], k);
  }
  const Templates<Rank> templates{columns, count, near};
  const auto matches_of = [&](uint32_t own, uint32_t first) {
    const uint32_t end = near[own].first + near[own].size;
    return settings.m == 2 ? templates.template count<2>(settings, own, first, end)
                           : templates.template count<0>(settings, own, first, end);
  };
  if (settings.is_approximate) {
    auto* const found = scratch.get<Matches<uint32_t>>(Scratch::kSorted, count);
    for (uint32_t own = 0; own < count; ++own) {
      if (scratch.is_abandoned()) return Finding::undefined(Reason::kEmpty);
      found[own] = matches_of(own, near[own].first);
    }
    return settings.approximate_entropy(VectorTeam(), found, count);
  }
  Matches<uint64_t> pairs;
  for (uint32_t own = 0; own < count && !scratch.is_abandoned(); ++own) {
    const Matches<uint32_t> found = matches_of(own, own + 1);
    pairs = {pairs.shorter + found.shorter, pairs.longer + found.longer};
  }
  return Settings::sample_entropy(pairs);
}

Finding match_templates(const Settings& settings, std::span<double> values, Scratch& scratch) {
  const double r = settings.tolerance(VectorTeam(), values.data(), values.size());
  values = values.first(settings.coarsen(VectorTeam(), values.data(), values.size()));
  const Reason objection = settings.objection(VectorTeam(), values.data(), values.size(), r);
  if (objection != Reason::kNone) return Finding::undefined(objection);
  return values.size() <= UINT16_MAX ? count_all<uint16_t>(settings, values, r, scratch)
                                     : count_all<uint32_t>(settings, values, r, scratch);
}

}  // namespace
}  // namespace hartley::matches::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hartley::matches {

HWY_EXPORT(match_templates);

std::vector<std::string_view> names() { return {"sample", "approximate"}; }
std::vector<std::string> variants() { return {"sample"}; }

Result<std::shared_ptr<Measure>> parse(std::string_view name, Parameters& from) {
  constexpr uint32_t kMostScale = 1024;
  if (from.has("r") && from.has("r_std")) return error(Code::kUsage, "give r or r_std, not both");
  Settings settings{.is_approximate = name == "approximate", .is_relative = !from.asks("r")};
  HARTLEY_ASSIGN(settings.m, from.take_count("m", 2, 1, kMostDimension));
  HARTLEY_ASSIGN(settings.radius, from.take_number(settings.is_relative ? "r_std" : "r", 0.2));
  HARTLEY_ASSIGN(settings.scale, from.take_count("scale", 1, 1, kMostScale));
  return {std::make_shared<TemplateEntropy>(settings)};
}

uint64_t TemplateEntropy::window_work(uint64_t length) const {
  constexpr uint64_t kToSortOne = 24;
  // Of all pairs, a tenth or so are tested, many at a time.
  const uint64_t pairs_in_ns =
      (settings_.is_approximate ? 100 : 200) * 2 / std::max(settings_.m, 2U);
  const uint64_t count = length / settings_.scale;
  return length + count * kToSortOne + count * count / pairs_in_ns;
}

Finding TemplateEntropy::evaluate(std::span<double> values, Scratch& scratch) const {
  return HWY_DYNAMIC_DISPATCH(match_templates)(settings_, values, scratch);
}

}  // namespace hartley::matches
#endif
