// The measures' definitions, written as plainly as they can be.
#pragma once

#include <functional>
#include <vector>

namespace hartley::testing::naive {

using Values = std::vector<double>;

double mean(const Values& x);
double moment(const Values& x, int power);  // About the mean.
Values differences(const Values& x);
Values detrended(const Values& x);

Values counts_of_distinct(const Values& x);
// The last bin includes its end.
Values counts_between(const Values& x, const Values& edges);
Values counts_within(const Values& x, const std::vector<std::pair<double, double>>& intervals);
Values equal_edges(double low, double high, int bins);

// In bits.
double renyi(const Values& counts, double alpha);
double rough(const Values& counts);
double permutation(const Values& x, size_t order, size_t delay);
double spectral(const Values& x);

// In nats.
double sample(const Values& x, size_t m, double r);
double approximate(const Values& x, size_t m, double r);
enum class Estimate : unsigned char { kVasicek, kVanEs, kEbrahimi };
double differential(Values x, size_t spacing, Estimate estimate);

Values coarse(const Values& x, size_t scale);
Values above(const Values& x, double level);
double lz76(const Values& x);

}  // namespace hartley::testing::naive
