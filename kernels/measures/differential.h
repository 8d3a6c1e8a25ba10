// `differential`: the entropy of the density that the values were drawn from, estimated from how
// far apart they lie, `spacing` places from each other, once they are sorted.
#pragma once

#include <cmath>

#include "kernels/measures/window_cpu.h"

namespace hartley::differential {

enum class Method : uint8_t { kAuto, kVasicek, kVanEs, kEbrahimi };

struct Settings {
  Method method;
  uint32_t spacing;  // 0 for the square root of the count.
  double divisor;    // Turns bits into the unit asked for.

  HARTLEY_ANY_BODY
  template <typename Team>
  HARTLEY_HD Finding estimate(Team team, const double* sorted, uint32_t count) const {
    const double n = count;
    const uint32_t m = spacing > 0 ? spacing : static_cast<uint32_t>(lround(sqrt(n)));
    if (2 * m >= count) return Finding::undefined(Reason::kShort);
    const Method own = method != Method::kAuto ? method
                       : count <= 10           ? Method::kVanEs
                       : count <= 1000         ? Method::kEbrahimi
                                               : Method::kVasicek;
    const uint32_t apart = own == Method::kVanEs ? m : 2 * m;
    double bits = team.sum(count - apart, [=, later = sorted + apart](auto i) {
      return any_log2(later[i] - sorted[i]);
    });
    if (own == Method::kVanEs) {
      const double harmonic = team.sum(count - m + 1, [from = static_cast<double>(m)](auto i) {
        return 1 / (from + static_cast<int32_t>(i));
      });
      bits = bits / (n - m) + harmonic / kLn2;
    } else {
      // Spacings stop at the ends, and Ebrahimi's estimate weighs them by how short that makes
      // them.
      bits += team.sum(m, [=](auto i) {
        const double weight = own == Method::kEbrahimi ? portable_log2(2.0 * m / (m + i)) : 0;
        return any_log2(sorted[m + i] - sorted[0]) +
               any_log2(sorted[count - 1] - sorted[count - 1 - m - i]) + 2 * weight;
      });
      bits = bits / n + portable_log2(n / (2 * m));
    }
    return bits == -kInfinity ? Finding{bits, Reason::kTies} : Finding::finite(bits / divisor);
  }
};

class Differential final : public WindowMeasure {
 public:
  explicit Differential(const Settings& settings) : settings_(settings) {}

  const Settings& settings() const { return settings_; }
  std::string_view priced_as() const override { return "differential"; }

 private:
  uint64_t window_work(uint64_t length) const override { return 6 * length; }
  Finding evaluate(std::span<double> values, Scratch& scratch) const override;

  Settings settings_;
};

}  // namespace hartley::differential
