// `permutation`: the Shannon entropy of the orders in which a few values, `delay` apart, stand. Of
// two equal values the earlier ranks lower.
#pragma once

#include "kernels/measures/terms.h"
#include "kernels/measures/window_cpu.h"

namespace hartley::permutation {

constexpr uint32_t kMostOrder = 8;

struct Settings {
  uint32_t order;
  uint32_t delay;
  uint32_t patterns;  // order!
  double divisor;     // Turns bits into the unit asked for.

  // How many patterns `count` values hold.
  HARTLEY_HD uint32_t patterns_in(uint32_t count) const {
    const uint32_t reach = (order - 1) * delay;
    return count > reach ? count - reach : 0;
  }
  // Its digits count, for each value, the later ones that are less.
  HARTLEY_HD uint32_t pattern_at(const double* values) const {
    uint32_t pattern = 0;
    for (uint32_t a = 0; a + 1 < order; ++a) {
      pattern *= order - a;
      for (uint32_t b = a + 1; b < order; ++b)
        pattern += values[b * delay] < values[a * delay] ? 1 : 0;
    }
    return pattern;
  }
  HARTLEY_HD Finding finish(uint64_t terms, uint32_t counted, Terms term) const {
    if (counted == 0) return Finding::undefined(Reason::kShort);
    return {term.entropy(terms, counted) / divisor};
  }
};

class Permutation final : public Measure {
 public:
  explicit Permutation(const Settings& settings) : settings_(settings) {}

  const Settings& settings() const { return settings_; }
  bool takes_infinity() const override { return true; }
  std::string_view priced_as() const override;
  void run(const ChannelTask& task, Scratch& scratch) const override;

 private:
  uint64_t window_work(uint64_t length) const override;
  uint64_t sliding_work(const Windows& windows) const override;
  Finding evaluate(const ChannelTask& task, uint32_t window, Scratch& scratch) const;

  Settings settings_;
};

}  // namespace hartley::permutation
