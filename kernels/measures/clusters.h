// Hierarchical clusters, from a square matrix of distances.
#pragma once

#include <span>
#include <vector>

#include "hartley/stream.h"

namespace hartley {

enum class Linkage : uint8_t { kAverage, kSingle, kComplete };
// Empty is the average.
Result<Linkage> parse_linkage(std::string_view name);

// Joins the nearest two clusters until one is left. Two items are the mean of their two distances
// apart.
std::vector<Merge> link_clusters(std::span<const double> matrix, uint32_t count, Linkage linkage);

// Each item's cluster when `clusters` are left, numbered in the order of their first items.
std::vector<uint32_t> cut_clusters(std::span<const Merge> merges, uint32_t clusters);

}  // namespace hartley
