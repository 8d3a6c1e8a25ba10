// Fitting the coefficients of `lpc` to a sample, by least squares.
#pragma once

#include "kernels/codec/space.h"
#include "kernels/codec/stages/lpc.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// A few wild values would decide a fit, and large ones would overflow its sums.
class FitBound {
 public:
  template <typename Team, typename F>
  HARTLEY_TEAM FitBound(Team& team, uint32_t count, F value) {
    const uint32_t typical =
        sum(team, count, [=](Index i) { return leading_bit(zigzag<uint32_t>(value(i)) | 2); }) /
        count;
    const uint32_t bits = least(typical + 7, 30U);
    bound_ = 1 << bits;
    shift_ = greatest(bits, 23U) - 23;
  }
  template <typename Signed>
  HARTLEY_INLINE int32_t operator()(Signed value) const {
    return static_cast<int32_t>(least<Signed>(greatest<Signed>(value, -bound_), bound_)) >> shift_;
  }

 private:
  int32_t bound_;
  uint32_t shift_;
};

// A sum of products as the matrix takes it, which keeps that regular.
HARTLEY_INLINE double damped(int64_t total, bool is_square) {
  return is_square ? static_cast<double>(total) * (1 + 1e-9) + 1 : static_cast<double>(total);
}

// Fills the lower triangle of the matrix with the sums of products of the sample's values, `i + 1`
// and `j + 1` back. Its last row is for the values themselves.
template <typename Team>
HARTLEY_STAGE void correlate(Team& team, const int32_t* values, Sample sample, double* matrix) {
  const uint32_t order = sample.history;
  const uint32_t side = order + 1;
  auto* const sums = reinterpret_cast<int64_t*>(matrix + side * side);
  const auto products = [&]<uint32_t kLags>(std::integral_constant<uint32_t, kLags>,
                                            uint32_t first) {
    team.template sums<kLags>(
        sample.size(),
        [=, earlier = values - first](Index i, uint32_t k) {
          const int32_t value = values[i];
          return int64_t{sample.counts(i) ? value : 0} * (earlier - k)[i];
        },
        sums + first * side, side);
  };
  // There are 9 or 33 of them.
  if (order < kMostOrder) products(std::integral_constant<uint32_t, 9>(), 0);
  HARTLEY_ROLLED
  for (uint32_t first = 0; order == kMostOrder && first <= order; first += 11)
    products(std::integral_constant<uint32_t, 11>(), first);
  // A step down a diagonal moves every window back by one.
  team.each(0, order * order, [=](Index at) {
    const Index i = at / order;
    const Index j = at % order;
    int64_t change = 0;
    HARTLEY_ROLLED
    for (const int32_t* window = values; j <= i && window < values + sample.size();
         window += sample.length()) {
      change += int64_t{window[order - 1 - i]} * window[order - 1 - j] -
                int64_t{window[sample.length() - 1 - i]} * window[sample.length() - 1 - j];
    }
    sums[(i + 1) * side + j + 1] = change;
  });
  team.each(0, side, [=](Index diagonal) {
    int64_t total = 0;
    HARTLEY_ROLLED
    for (Index j = 0; diagonal + j <= order; ++j) {
      const Index i = diagonal + j;
      total += sums[i * side + j];
      const Index cell = j > 0 ? (i - 1) * side + j - 1 : order * side + (i > 0 ? i - 1 : order);
      matrix[cell] = damped(total, i == j);
    }
  });
}

// Least squares by elimination, which gives what each order leaves on the way. Leaves the
// coefficients of the order that pays best over the stripes, and returns that order.
template <typename Team>
HARTLEY_STAGE uint32_t solve(Team& team, const Space& space, uint32_t most, uint32_t counted,
                             Stripes stripes) {
  const uint32_t count = stripes.values;
  const uint32_t side = most + 1;
  double* const matrix = space.matrix;
  uint32_t order = 0;
  Cost least_cost = 0;
  const auto bits_left = [=] {
    return Cost{rough_log2(
               static_cast<float>(least(greatest(matrix[most * side + most], 1.0), 1e30)))} /
           2;
  };
  const Cost unpredicted = bits_left();
  HARTLEY_ROLLED
  for (uint32_t k = 0; k < most; ++k) {
    team.each(k + 1, side, [=](Index i) {
      const double factor = matrix[i * side + k] / greatest(matrix[k * side + k], 0.5);
      HARTLEY_ROLLED
      for (Index j = k + 1; j <= i; ++j) matrix[i * side + j] -= factor * matrix[j * side + k];
    });
    const Cost left = bits_left();
    // A coefficient costs its bytes, and seems to gain most of a bit on the sample by chance. It
    // also spoils the prediction of one more value at the start of each stripe.
    const Cost cost = left * count + (k + 1) * (kBit * (20 + count / counted) +
                                                (unpredicted - left) * stripes.count());
    if (order == 0 || cost < least_cost) {
      order = k + 1;
      least_cost = cost;
    }
  }
  return team.once([=, coefficients = space.fit] {
    constexpr double kBound = (kMostCoefficient - 1) / 2.0;
    HARTLEY_ROLLED
    for (uint32_t k = order; k < kMostOrder; ++k) coefficients[k] = 0;
    // Each is rounded before the next is solved, which then makes up for it.
    HARTLEY_ROLLED
    for (uint32_t k = order; k-- > 0;) {
      double rest = matrix[most * side + k];
      HARTLEY_ROLLED
      for (uint32_t j = k + 1; j < order; ++j) rest -= matrix[j * side + k] * coefficients[j];
      const double units = least(
          greatest(rest / greatest(matrix[k * side + k], 0.5) * kCoefficientUnit, -kBound), kBound);
      coefficients[k] = static_cast<float>(static_cast<int32_t>(units + (units < 0 ? -0.5 : 0.5))) /
                        kCoefficientUnit;
    }
    return order;
  });
}

struct LpcFit {
  uint32_t order;
  Cost cost;  // Of the sample.
};

// Fits coefficients to the sample of a plane, and leaves them in the space.
template <typename Team>
HARTLEY_STAGE LpcFit fit_lpc(Team& team, const Space& space, Sample sample, Stripes stripes,
                             Cost unpredicted) {
  const uint32_t* const values = space.sample;
  const FitBound bound(team, sample.size(), [=](Index i) { return values[i]; });
  auto* const bounded = reinterpret_cast<int32_t*>(space.fitted) + kMostOrder;
  team.each(0, kMostOrder, [=](Index i) { (bounded - kMostOrder)[i] = 0; });
  team.each(0, sample.size(),
            [=](Index i) { bounded[i] = bound(static_cast<int32_t>(values[i])); });
  correlate(team, bounded, sample, space.matrix);
  const uint32_t order = solve(team, space, sample.history, sample.counted(), stripes);
  auto* const floats = reinterpret_cast<float*>(space.fitted) + kMostOrder;
  team.each(0, kMostOrder, [=](Index i) { (floats - kMostOrder)[i] = 0; });
  team.each(0, sample.size(), [=](Index i) { floats[i] = as_float(values[i]); });
  const Cost cost =
      with_order(order, [&]<uint32_t kOrder>(std::integral_constant<uint32_t, kOrder>) {
        return estimate(
            team, space.counts, sample.size(), sample.counted(), kBit,
            [=, coefficients = space.fit](Index i) {
              return values[i] - predict<kOrder, 1>(coefficients, floats + i);
            },
            [=](Index i) { return sample.counts(i); });
      });
  // Its coefficients, and the poor predictions at the start of each stripe.
  return {order, cost + order * kBit * sample.counted() * 24 / stripes.values +
                     order * (greatest(unpredicted - cost, 0) + kBit * sample.counted() / 2) /
                         stripes.steps};
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
