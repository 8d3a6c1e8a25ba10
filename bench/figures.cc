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

void show(const Setup& setup, Point point, const Figures& figures) {
  const auto summarise = [](const std::string& name, const Figures& some) {
    report(name, fmt::format("{:<28}", format_figure(geometric_mean(some))),
           format_figure(total(some)));
  };
  summarise(point.name, figures);
  Figures others = figures;
  if (std::erase_if(others, [](const Figure& figure) { return figure.tried_zstd; }) > 0 &&
      !others.empty())
    summarise(fmt::format("{}, the {} without zstd", point.name, others.size()), others);
  const Figure mean = geometric_mean(figures);
  point.ratio = mean.ratio;
  point.encode = mean.encode;
  point.decode = mean.decode;
  plot(setup, std::move(point));
}

}  // namespace hartley::bench
