// The latest values of a series as a row of bars.
#pragma once

#include <deque>
#include <string>

namespace hartley::cli {

class Sparkline {
 public:
  static constexpr size_t kCells = 16;

  // Returns kCells characters, from the least of the values to the greatest.
  std::string add(double value);

 private:
  std::deque<double> values_;
};

}  // namespace hartley::cli
