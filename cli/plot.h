// Results as an SVG picture: a panel for each measure, and in it a line for each channel.
#pragma once

#include <cmath>

#include "hartley/types.h"

namespace hartley::cli {

class Plot {
 public:
  static constexpr uint32_t kMostChannels = 12;

  // Returns the number of the first of the new panels.
  size_t add_panels(const Description& description, std::span<const std::string> measures);
  // Memory stays bounded: neighbouring windows merge into their least and greatest.
  void add(size_t panel, const ResultBlock& block);
  std::string svg(std::string_view title) const;

  struct Point {
    double x = 0;  // Seconds from the first window or, with no clock, rows.
    double least = NAN;
    double greatest = NAN;
  };
  struct Series {
    std::string name;
    std::vector<Point> points;
  };
  struct Panel {
    std::string title;
    Clock clock;
    std::optional<int64_t> origin;
    std::vector<Series> lines;
    uint64_t windows = 0;
    uint64_t per_point = 1;
  };

 private:
  std::vector<Panel> panels_;
};

}  // namespace hartley::cli
