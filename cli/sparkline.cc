#include "cli/sparkline.h"

#include <array>
#include <cmath>

namespace hartley::cli {

std::string Sparkline::add(double value) {
  constexpr std::array kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  // Halved, so that no difference overflows.
  values_.push_back(std::isfinite(value) ? value / 2 : NAN);
  if (values_.size() > kCells) values_.pop_front();
  double least = NAN;
  double greatest = NAN;
  for (const double each : values_) {
    least = std::fmin(least, each);
    greatest = std::fmax(greatest, each);
  }
  std::string text(kCells - values_.size(), ' ');
  for (const double each : values_) {
    const double height = greatest > least ? (each - least) / (greatest - least) : 0;
    text += std::isnan(each) ? "·" : kBars[std::lround(height * (kBars.size() - 1))];
  }
  return text;
}

}  // namespace hartley::cli
