#include "chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace hartley::bench {
namespace {

// In pixels.
constexpr double kWidth = 920;
constexpr double kHeight = 450;
constexpr double kPanelTop = 76;
constexpr double kPanelWidth = 400;
constexpr double kPanelHeight = 300;
constexpr double kPanelLefts[] = {56, 500};
constexpr double kRadius = 5;
// Enough for a letter of any common sans-serif font at the labels' size.
constexpr double kLetterWidth = 7.2;
constexpr double kLineHeight = 14;

constexpr std::string_view kStyle = R"(<style>
text { font: 12px sans-serif; fill: #57606a }
.title { font-size: 14px; font-weight: bold; fill: #1f2328 }
.page { fill: #ffffff }
.grid { stroke: #e1e4e8; fill: none }
.ours { fill: #0b62d6 }
.peer { fill: #ffffff; stroke: #b3500a; stroke-width: 2 }
text.peer { fill: #b3500a; stroke: none }
.link { stroke: #0b62d6; stroke-opacity: 0.4; stroke-width: 1.5 }
.key { fill: #57606a }
.leader { stroke: #8c959f }
@media (prefers-color-scheme: dark) {
text, .key { fill: #9da7b3 }
.title { fill: #e6edf3 }
.page { fill: #0d1117 }
.grid { stroke: #2a313a }
.ours, text.ours { fill: #58a6ff }
.peer { fill: #0d1117; stroke: #f0a050 }
text.peer { fill: #f0a050 }
.link { stroke: #58a6ff }
}
</style>
)";

struct Spot {
  double x;
  double y;
};

struct Box {
  Spot centre;
  double width;
  double height;

  double overlap(const Box& other) const {
    const auto along = [](double a, double a_size, double b, double b_size) {
      return std::max(
          0.0, std::min(a + a_size / 2, b + b_size / 2) - std::max(a - a_size / 2, b - b_size / 2));
    };
    return along(centre.x, width, other.centre.x, other.width) *
           along(centre.y, height, other.centre.y, other.height);
  }
};

std::string text(Spot at, std::string_view words, std::string_view anchor,
                 std::string_view style = "") {
  std::string escaped;
  for (const char c : words) escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : std::string(1, c);
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}' class='{}'>{}</text>\n", at.x,
                     at.y + 4, anchor, style, escaped);
}

std::string line(Spot from, Spot to, std::string_view style) {
  return fmt::format("<path d='M{:.1f} {:.1f}L{:.1f} {:.1f}' class='{}'/>\n", from.x, from.y, to.x,
                     to.y, style);
}

// The first device has circles, and the others have squares.
std::string marker(Spot at, bool round, std::string_view style) {
  return fmt::format("<rect x='{:.1f}' y='{:.1f}' width='{}' height='{}' rx='{}' class='{}'/>\n",
                     at.x - kRadius, at.y - kRadius, 2 * kRadius, 2 * kRadius, round ? kRadius : 0,
                     style);
}

std::string_view style_of(const Point& point) { return point.is_peer ? "peer" : "ours"; }

// Both panels have the same scales.
struct Axes {
  explicit Axes(const std::vector<Point>& points) {
    double ratio = 0;
    for (const Point& point : points) {
      for (const double speed : {point.encode, point.decode}) {
        least_power = std::min(least_power, std::floor(std::log10(speed / 1e9) - 0.1));
        most_power = std::max(most_power, std::log10(speed / 1e9) + 0.4);
      }
      ratio = std::max(ratio, point.ratio);
    }
    ratio_step = std::ceil(ratio / 8);
    most_ratio = ratio_step * std::ceil(ratio * 1.05 / ratio_step);
  }

  // Of ten, in GB/s.
  double least_power = HUGE_VAL;
  double most_power = -HUGE_VAL;
  double ratio_step;
  double most_ratio;
};

class Panel {
 public:
  Panel(const Axes& axes, double left) : axes_(axes), left_(left) {}

  std::string draw(std::string_view title, const std::vector<Point>& points,
                   double Point::* speed) {
    std::string svg = grid(title);
    std::vector<Spot> spots;
    std::map<std::string, Spot> last_preset;
    for (const Point& point : points) {
      const Spot at =
          spots.emplace_back(Spot{x_of(std::log10(point.*speed / 1e9)), y_of(point.ratio)});
      taken_.push_back({at, 3 * kRadius, 3 * kRadius});
      if (point.is_peer) continue;
      if (last_preset.contains(point.device)) svg += link(last_preset[point.device], at);
      last_preset[point.device] = at;
    }
    for (size_t i = 0; i < points.size(); ++i) {
      svg += marker(spots[i], points[i].device == points[0].device, style_of(points[i]));
      svg += label(spots[i], points[i]);
    }
    return svg;
  }

 private:
  double x_of(double power) const {
    return left_ +
           kPanelWidth * (power - axes_.least_power) / (axes_.most_power - axes_.least_power);
  }
  double y_of(double ratio) const {
    return kPanelTop + kPanelHeight * (1 - ratio / axes_.most_ratio);
  }

  std::string grid(std::string_view title) const {
    std::string svg = text({left_, kPanelTop - 16}, title, "start", "title");
    for (int power = static_cast<int>(axes_.least_power); power <= axes_.most_power; ++power) {
      svg += line({x_of(power), kPanelTop}, {x_of(power), y_of(0)}, "grid");
      svg += text({x_of(power), y_of(0) + 14}, fmt::format("{:g}", std::pow(10, power)), "middle");
    }
    for (double ratio = 0; ratio <= axes_.most_ratio; ratio += axes_.ratio_step) {
      svg += line({left_, y_of(ratio)}, {left_ + kPanelWidth, y_of(ratio)}, "grid");
      svg += text({left_ - 8, y_of(ratio)}, fmt::format("{:g}", ratio), "end");
    }
    return svg + text({left_ + kPanelWidth / 2, y_of(0) + 32}, "GB/s of rows", "middle");
  }

  // Labels keep off the line too.
  std::string link(Spot from, Spot to) {
    const int steps = 1 + static_cast<int>(std::hypot(to.x - from.x, to.y - from.y) / 2);
    for (int i = 0; i < steps; ++i) {
      const double part = static_cast<double>(i) / steps;
      taken_.push_back({{std::lerp(from.x, to.x, part), std::lerp(from.y, to.y, part)}, 2, 2});
    }
    return line(from, to, "link");
  }

  // Takes the nearest place around the point that is free, or else the least crowded.
  std::string label(Spot at, const Point& point) {
    constexpr Spot kWays[] = {{1, 0}, {-1, 0}, {0, -1}, {0, 1}, {1, -1}, {-1, -1}, {1, 1}, {-1, 1}};
    constexpr double kGaps[] = {9, 22, 36};
    const double width = kLetterWidth * static_cast<double>(point.name.size());
    const Box panel{{left_ + kPanelWidth / 2, kPanelTop + kPanelHeight / 2},
                    kPanelWidth + 16,
                    kPanelHeight + 8};
    struct Place {
      double crowding = HUGE_VAL;
      Box box;
      Spot way;
      double gap;
    } best{};
    for (const double gap : kGaps) {
      for (const Spot way : kWays) {
        const double reach = gap / std::hypot(way.x, way.y);
        const Box box{
            {at.x + way.x * (reach + width / 2), at.y + way.y * (reach + kLineHeight / 2)},
            width,
            kLineHeight};
        double crowding = width * kLineHeight - box.overlap(panel);
        for (const Box& other : taken_) crowding += box.overlap(other);
        if (crowding < best.crowding - 2) best = {crowding, box, way, reach};
      }
    }
    taken_.push_back(best.box);
    const Spot start{at.x + best.way.x * best.gap, at.y + best.way.y * best.gap};
    const char* anchor = best.way.x > 0 ? "start" : best.way.x < 0 ? "end" : "middle";
    return (best.gap > kGaps[0] ? line(at, start, "leader") : "") +
           text({start.x, best.box.centre.y}, point.name, anchor, style_of(point));
  }

  const Axes& axes_;
  const double left_;
  std::vector<Box> taken_;
};

std::string legend(const std::vector<Point>& points) {
  std::string svg;
  double x = kPanelLefts[0] + kRadius;
  const auto add = [&](std::string_view name, bool round, std::string_view style) {
    svg += marker({x, 24}, round, style) + text({x + 12, 24}, name, "start");
    x += 36 + kLetterWidth * static_cast<double>(name.size());
  };
  add("Hartley", true, "ours");
  add("peers", true, "peer");
  x += 24;
  std::vector<std::string> devices;
  for (const Point& point : points) {
    if (std::ranges::find(devices, point.device) != devices.end()) continue;
    add(point.device, devices.empty(), "key");
    devices.push_back(point.device);
  }
  return svg;
}

}  // namespace

std::string draw_chart(const std::vector<Point>& points, const std::string& caption) {
  require(!points.empty(), "there is nothing to chart; run codec or codec-gpu");
  const Axes axes(points);
  return fmt::format(
             "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' "
             "viewBox='0 0 {0} {1}' role='img'>\n"
             "<title>Compression ratio against speed</title>\n"
             "{2}<rect width='{0}' height='{1}' rx='6' class='page'/>\n",
             kWidth, kHeight, kStyle) +
         legend(points) + "<g transform='rotate(-90)'>" +
         text({-kPanelTop - kPanelHeight / 2, 18}, "compression ratio", "middle") + "</g>\n" +
         Panel(axes, kPanelLefts[0]).draw("Encode", points, &Point::encode) +
         Panel(axes, kPanelLefts[1]).draw("Decode", points, &Point::decode) +
         text({kPanelLefts[0], kHeight - 18}, caption, "start") + "</svg>\n";
}

}  // namespace hartley::bench
