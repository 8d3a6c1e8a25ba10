#include "naive_measures.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <map>
#include <numbers>
#include <numeric>

namespace hartley::testing::naive {
namespace {

using Wide = long double;

double size_of(const Values& x) { return static_cast<double>(x.size()); }
double total(const Values& x) {
  return static_cast<double>(std::accumulate(x.begin(), x.end(), Wide()));
}

// How far each value is from the mean.
std::vector<Wide> centred(const Values& x) {
  std::vector<Wide> apart;
  apart.reserve(x.size());
  for (const double value : x) apart.push_back(Wide{value} - x[0]);
  const Wide rest = std::accumulate(apart.begin(), apart.end(), Wide()) / size_of(x);
  for (Wide& value : apart) value -= rest;
  return apart;
}

template <typename Symbol>
Values tally(const std::vector<Symbol>& symbols) {
  std::map<Symbol, double> counts;
  for (const Symbol& symbol : symbols) ++counts[symbol];
  Values all;
  all.reserve(counts.size());
  for (const auto& [symbol, count] : counts) all.push_back(count);
  return all;
}

bool match(const Values& x, size_t i, size_t j, size_t length, double r) {
  for (size_t k = 0; k < length; ++k) {
    if (std::abs(x[i + k] - x[j + k]) > r) return false;
  }
  return true;
}

}  // namespace

double mean(const Values& x) { return static_cast<double>(x[0] - centred(x)[0]); }

double moment(const Values& x, int power) {
  Wide sum = 0;
  for (const Wide apart : centred(x)) sum += std::pow(apart, power);
  return static_cast<double>(sum / size_of(x));
}

Values differences(const Values& x) {
  Values steps;
  for (size_t i = 1; i < x.size(); ++i) steps.push_back(x[i] - x[i - 1]);
  return steps;
}

Values detrended(const Values& x) {
  Values times(x.size());
  std::iota(times.begin(), times.end(), 0);
  const std::vector<Wide> t = centred(times);
  const std::vector<Wide> y = centred(x);
  const Wide spread = std::inner_product(t.begin(), t.end(), t.begin(), Wide());
  const Wide slope =
      spread == 0 ? 0 : std::inner_product(t.begin(), t.end(), y.begin(), Wide()) / spread;
  for (size_t i = 0; i < x.size(); ++i) times[i] = static_cast<double>(y[i] - slope * t[i]);
  return times;
}

Values counts_of_distinct(const Values& x) { return tally(x); }

Values counts_between(const Values& x, const Values& edges) {
  Values counts(edges.size() - 1);
  for (const double value : x) {
    if (value < edges.front() || value > edges.back()) continue;
    ++counts[std::upper_bound(edges.begin(), edges.end() - 1, value) - edges.begin() - 1];
  }
  return counts;
}

Values counts_within(const Values& x, const std::vector<std::pair<double, double>>& intervals) {
  Values counts;
  counts.reserve(intervals.size());
  for (const auto& ends : intervals) {
    counts.push_back(static_cast<double>(std::ranges::count_if(
        x, [&](double value) { return value >= ends.first && value < ends.second; })));
  }
  return counts;
}

Values equal_edges(double low, double high, int bins) {
  Values edges(bins + 1, high);
  for (int i = 0; i < bins; ++i) edges[i] = i * ((high - low) / bins) + low;
  return edges;
}

double renyi(const Values& counts, double alpha) {
  const Wide all = total(counts);
  if (all == 0) return NAN;
  if (std::isinf(alpha)) return -std::log2(std::ranges::max(counts) / total(counts));
  Wide sum = 0;
  for (const double count : counts) {
    if (const Wide p = count / all; p > 0)
      sum += alpha == 1 ? -p * std::log2(p) : std::pow(p, Wide{alpha});
  }
  return static_cast<double>(alpha == 1 ? sum : std::log2(sum) / (1 - alpha));
}

double rough(const Values& counts) {
  double sum = 0;
  for (const double count : counts) sum += count > 0 ? count * std::log2(count) : 0;
  return sum / total(counts);
}

double permutation(const Values& x, size_t order, size_t delay) {
  std::vector<std::vector<size_t>> patterns;
  for (size_t i = 0; i + (order - 1) * delay < x.size(); ++i) {
    std::vector<size_t>& pattern = patterns.emplace_back(order);
    std::iota(pattern.begin(), pattern.end(), 0);
    std::ranges::sort(pattern, {}, [&](size_t k) { return std::pair(x[i + k * delay], k); });
  }
  return renyi(tally(patterns), 1);
}

double spectral(const Values& x) {
  const std::vector<Wide> y = centred(x);
  std::vector<std::complex<Wide>> turns;
  turns.reserve(x.size());
  for (size_t i = 0; i < x.size(); ++i)
    turns.push_back(std::polar(Wide{1}, 2 * std::numbers::pi_v<Wide> * i / size_of(x)));
  Values powers;
  for (size_t k = 0; 2 * k <= x.size(); ++k) {
    std::complex<Wide> sum;
    for (size_t i = 0; i < x.size(); ++i) sum += y[i] * turns[i * k % x.size()];
    powers.push_back(static_cast<double>(std::norm(sum)) * (k == 0 || 2 * k == x.size() ? 1 : 2));
  }
  return total(powers) == 0 ? 0 : renyi(powers, 1);
}

double sample(const Values& x, size_t m, double r) {
  double shorter = 0;
  double longer = 0;
  for (size_t j = 0; j + m < x.size(); ++j) {
    for (size_t i = 0; i < j; ++i) {
      shorter += match(x, i, j, m, r) ? 1 : 0;
      longer += match(x, i, j, m + 1, r) ? 1 : 0;
    }
  }
  return -std::log(longer / shorter);
}

double approximate(const Values& x, size_t m, double r) {
  const auto phi = [&](size_t length) {
    Values logs(x.size() - length + 1);
    for (size_t i = 0; i < logs.size(); ++i) {
      for (size_t j = 0; j < logs.size(); ++j) logs[i] += match(x, i, j, length, r) ? 1 : 0;
      logs[i] = std::log(logs[i] / size_of(logs));
    }
    return total(logs) / size_of(logs);
  };
  return x.size() <= m ? NAN : phi(m) - phi(m + 1);
}

double differential(Values x, size_t spacing, Estimate estimate) {
  if (2 * spacing >= x.size()) return NAN;
  std::ranges::sort(x);
  const double n = size_of(x);
  const auto m = static_cast<double>(spacing);
  double sum = 0;
  if (estimate == Estimate::kVanEs) {
    for (size_t i = spacing; i < x.size(); ++i)
      sum += std::log((n + 1) / m * (x[i] - x[i - spacing])) / (n - m);
    for (size_t k = spacing; k <= x.size(); ++k) sum += 1 / static_cast<double>(k);
    return sum + std::log(m) - std::log(n + 1);
  }
  for (size_t i = 0; i < x.size(); ++i) {
    const size_t first = i - std::min(i, spacing);
    const size_t last = std::min(i + spacing, x.size() - 1);
    sum += std::log(n * (x[last] - x[first]) /
                    (estimate == Estimate::kVasicek ? 2 * m : static_cast<double>(last - first)));
  }
  return sum / n;
}

Values coarse(const Values& x, size_t scale) {
  Values means(x.size() / scale);
  for (size_t i = 0; i < means.size() * scale; ++i) means[i / scale] += x[i];
  for (double& value : means) value /= static_cast<double>(scale);
  return means;
}

Values above(const Values& x, double level) {
  Values bits = x;
  for (double& value : bits) value = value > level ? 1 : 0;
  return bits;
}

double lz76(const Values& x) {
  double phrases = 0;
  for (size_t start = 0; start < x.size(); ++phrases) {
    size_t longest = 0;
    for (size_t earlier = 0; earlier < start; ++earlier) {
      size_t length = 0;
      while (start + length < x.size() && x[earlier + length] == x[start + length]) ++length;
      longest = std::max(longest, length);
    }
    start += longest + 1;
  }
  return phrases;
}

}  // namespace hartley::testing::naive
