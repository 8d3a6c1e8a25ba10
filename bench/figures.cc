#include "figures.h"

#include <fmt/core.h>

namespace hartley::bench {
namespace {

constexpr double Figure::* kRates[] = {&Figure::ratio, &Figure::encode, &Figure::decode};

}  // namespace

Figure geometric_mean(const Figures& figures) {
  Figure mean;
  for (const auto rate : kRates) {
    std::vector<double> values;
    for (const Figure& figure : figures) values.push_back(figure.*rate);
    mean.*rate = geometric_mean(values);
  }
  return mean;
}

Figure total(const Figures& figures) {
  Figure all;
  for (const Figure& figure : figures) all.raw_bytes += figure.raw_bytes;
  for (const auto rate : kRates) {
    double cost = 0;
    for (const Figure& figure : figures) cost += figure.raw_bytes / figure.*rate;
    all.*rate = all.raw_bytes / cost;
  }
  return all;
}

std::string format_figure(const Figure& figure) {
  return fmt::format("{:.3f}, {:.3g} / {:.3g} GB/s", figure.ratio, figure.encode / 1e9,
                     figure.decode / 1e9);
}

}  // namespace hartley::bench
