#include "kernels/measures/terms.h"

#include <algorithm>
#include <vector>

namespace hartley {
namespace {

constexpr uint32_t kShortTable = 4096;
constexpr uint32_t kLongTable = 1U << 20;

template <uint32_t kMostCount>
Terms terms_up_to() {
  static const std::vector<uint64_t> table = [] {
    std::vector<uint64_t> terms(kMostCount + 1);
    for (uint32_t count = 0; count < terms.size(); ++count) terms[count] = Terms::computed(count);
    return terms;
  }();
  return {table.data(), kMostCount + 1};
}

}  // namespace

Terms Terms::tabulated() { return terms_up_to<kShortTable>(); }

Terms Terms::for_sliding(uint32_t length) {
  return length <= kShortTable ? tabulated() : terms_up_to<kLongTable>();
}

void add_counts(std::span<const uint32_t> symbols, uint32_t* counts, uint32_t size) {
  constexpr uint32_t kTables = 4;
  constexpr uint32_t kMostSize = 1040;
  size_t i = 0;
  if (size <= kMostSize && symbols.size() >= size_t{kTables} * size) {
    uint32_t own[kTables][kMostSize];
    for (auto& table : own) std::fill_n(table, size, 0);
    for (; i + kTables <= symbols.size(); i += kTables) {
      for (uint32_t k = 0; k < kTables; ++k) ++own[k][symbols[i + k]];
    }
    for (const auto& table : own) {
      for (uint32_t symbol = 0; symbol < size; ++symbol) counts[symbol] += table[symbol];
    }
  }
  for (; i < symbols.size(); ++i) ++counts[symbols[i]];
}

}  // namespace hartley
