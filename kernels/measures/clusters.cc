#include "kernels/measures/clusters.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "kernels/core/text.h"

namespace hartley {

Result<Linkage> parse_linkage(std::string_view name) {
  constexpr std::array<std::string_view, 3> kNames = {"average", "single", "complete"};
  const auto* const found = std::ranges::find(kNames, name.empty() ? kNames[0] : name);
  if (found == kNames.end()) return unknown_name("linkage", name, kNames);
  return static_cast<Linkage>(found - kNames.begin());
}

std::vector<Merge> link_clusters(std::span<const double> matrix, uint32_t count, Linkage linkage) {
  // A cluster has the row and the column of its first item.
  struct Cluster {
    size_t item;
    uint32_t number;
    uint32_t size;
  };
  std::vector<Cluster> left;
  std::vector<double> apart(matrix.size());
  for (size_t i = 0; i < count; ++i) {
    left.push_back({i, static_cast<uint32_t>(i), 1});
    for (size_t j = 0; j < count; ++j)
      apart[i * count + j] = (matrix[i * count + j] + matrix[j * count + i]) / 2;
  }
  const auto between = [&](const Cluster& a, const Cluster& b) -> double& {
    return apart[a.item * count + b.item];
  };
  std::vector<Merge> merges;
  while (left.size() > 1) {
    auto kept = left.begin();
    auto gone = kept + 1;
    for (auto a = left.begin(); a != left.end(); ++a) {
      for (auto b = a + 1; b != left.end(); ++b) {
        if (between(*a, *b) < between(*kept, *gone)) std::tie(kept, gone) = std::pair(a, b);
      }
    }
    const uint32_t size = kept->size + gone->size;
    merges.push_back({std::min(kept->number, gone->number), std::max(kept->number, gone->number),
                      between(*kept, *gone), size});
    for (const Cluster& other : left) {
      const double a = between(*kept, other);
      const double b = between(*gone, other);
      between(*kept, other) = between(other, *kept) =
          linkage == Linkage::kSingle     ? std::min(a, b)
          : linkage == Linkage::kComplete ? std::max(a, b)
                                          : (a * kept->size + b * gone->size) / size;
    }
    *kept = {kept->item, static_cast<uint32_t>(count + merges.size() - 1), size};
    left.erase(gone);
  }
  return merges;
}

std::vector<uint32_t> cut_clusters(std::span<const Merge> merges, uint32_t clusters) {
  const size_t count = merges.size() + 1;
  std::vector<uint32_t> tops(2 * count);
  std::iota(tops.begin(), tops.end(), 0);
  for (size_t step = count - clusters; step-- > 0;)
    tops[merges[step].first] = tops[merges[step].second] = tops[count + step];
  tops.resize(count);
  std::map<uint32_t, uint32_t> numbers;
  for (uint32_t& top : tops) top = numbers.try_emplace(top, numbers.size()).first->second;
  return tops;
}

}  // namespace hartley
