#include "kernels/measures/binning.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley {
namespace {

constexpr uint32_t kCellsPerBin = 32;
constexpr uint32_t kMostCells = 1U << 17;
// Beyond each end, so that values outside the bins need no search.
constexpr uint32_t kSpareCells = 2;

Binning from_edges(BinTables& tables) {
  std::vector<double>& edges = tables.edges;
  const auto count = static_cast<uint32_t>(edges.size() - 1);
  const uint32_t cells = std::min(count * kCellsPerBin, kMostCells);
  const double low = edges[std::isfinite(edges[0]) ? 0 : 1];
  const double cell =
      (edges[std::isfinite(edges[count]) ? count : count - 1] - low) / (cells - 2 * kSpareCells);
  UnevenBins bins{.count = count,
                  .last_cell = static_cast<float>(cells - 1),
                  .low = static_cast<float>(low - kSpareCells * cell),
                  .per_unit = static_cast<float>(1 / cell)};
  if (!std::isfinite(bins.low) || !(bins.per_unit > 0 && std::isfinite(bins.per_unit)))
    bins.per_unit = 0;
  for (uint32_t own = 0, passed = 0; own < cells; ++own) {
    const uint32_t earlier = passed;
    while (passed <= count && !std::isnan(edges[passed]) &&
           bins.cell_of(static_cast<float>(edges[passed])) == own)
      ++passed;
    tables.guide.push_back(passed > earlier ? UnevenBins::kHasEdges | earlier : bins.after(passed));
  }
  edges.insert(edges.end(), 2, NAN);
  bins.edges = edges.data();
  bins.guide = tables.guide.data();
  return {.bins = count, .uneven = bins};
}

Result<Binning> parse_edges(std::string_view text, Parameters& from, BinTables& tables) {
  std::vector<double>& edges = tables.edges;
  for (const std::string_view part : split(text, '/')) {
    const double edge = parse_number(trim(part)).value_or(NAN) + 0.0;
    if (std::isnan(edge)) return error(Code::kUsage, "the edge {} is no number", quoted_text(part));
    if (!edges.empty() && edge <= edges.back())
      return error(Code::kUsage, "the edges must rise, but {} follows {}", edge, edges.back());
    edges.push_back(edge);
  }
  if (edges.size() < 2 || edges.size() > kMaxBins + 1)
    return error(Code::kUsage, "give from 2 to {} edges, not {}", kMaxBins + 1, edges.size());
  from.settle("edges", fmt::format("{}", fmt::join(edges, "/")));
  // The last bin includes its end. No value passes NaN.
  edges.back() = std::isfinite(edges.back()) ? std::nextafter(edges.back(), kInfinity) : NAN;
  return from_edges(tables);
}

Result<Binning> parse_intervals(std::string_view text, Parameters& from, BinTables& tables) {
  std::vector<double>& edges = tables.edges;
  std::vector<Range> ranges;
  std::vector<std::string> texts;
  for (const std::string_view part : split(text, '/')) {
    const std::optional<Range> range = parse_range(part);
    if (!range) {
      return error(Code::kUsage, "the interval {} must be LO..HI, with LO below HI",
                   quoted_text(part));
    }
    ranges.push_back(*range);
    texts.push_back(fmt::format("{}..{}", range->low, range->high));
    edges.insert(edges.end(), {range->low, range->high});
  }
  if (ranges.empty() || ranges.size() > kMaxIntervals)
    return error(Code::kUsage, "give from 1 to {} intervals, not {}", kMaxIntervals, ranges.size());
  from.settle("intervals", fmt::format("{}", fmt::join(texts, "/")));
  std::ranges::sort(edges);
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  const auto place = [&](double edge) {
    return static_cast<uint32_t>(std::ranges::lower_bound(edges, edge) - edges.begin());
  };
  for (const Range& range : ranges)
    tables.intervals.push_back({place(range.low), place(range.high)});
  Binning binning = from_edges(tables);
  binning.intervals = tables.intervals.data();
  binning.interval_count = tables.intervals.size();
  return binning;
}

}  // namespace

Result<Binning> parse_binning(Parameters& from, BinTables& tables) {
  const std::array kinds = {from.has("bins"), from.has("edges"), from.has("intervals")};
  if (std::ranges::count(kinds, true) > 1)
    return error(Code::kUsage, "give only one of bins, edges and intervals");
  if (from.has("range") && !from.has("bins")) return error(Code::kUsage, "a range needs bins=N");
  if (const auto edges = from.take("edges")) return parse_edges(*edges, from, tables);
  if (const auto intervals = from.take("intervals"))
    return parse_intervals(*intervals, from, tables);
  Binning binning;
  if (from.asks("bins")) {
    HARTLEY_ASSIGN(binning.bins, from.take_count("bins", 1, 1, kMaxBins));
  }
  if (const auto text = from.take("range")) {
    const std::optional<Range> range = parse_range(*text);
    if (!range || !std::isfinite(range->high - range->low)) {
      return error(Code::kUsage, "the range {} must be LO..HI, both finite, with LO below HI",
                   quoted_text(*text));
    }
    binning.has_range = true;
    binning.range = *range;
    from.settle("range", fmt::format("{}..{}", range->low, range->high));
  }
  return binning;
}

}  // namespace hartley
