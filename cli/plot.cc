#include "cli/plot.h"

#include <algorithm>

#include "cli/printing.h"
#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley::cli {
namespace {

constexpr size_t kMostPoints = 1600;
constexpr double kWidth = 1080;
constexpr double kLeft = 80;
constexpr double kRight = 880;
constexpr double kTitleHeight = 36;
constexpr double kPanelHeight = 250;
// Within a panel.
constexpr double kTop = 30;
constexpr double kBottom = 200;
constexpr std::array<std::string_view, Plot::kMostChannels> kColours = {
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9",
    "#000000", "#8c564b", "#7f3c8d", "#808000", "#888888", "#00a0a0"};

std::string xml(std::string_view text) {
  std::string out;
  for (const char c : printable(text))
    out += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string{c};
  return out;
}

std::string text_at(double x, double y, std::string_view style, std::string_view text) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, style, xml(text));
}

// From values to places between two ends. It is long so that no difference overflows.
class Axis {
 public:
  Axis(double from, double to) : from_(from), to_(to) {}

  void cover(double value) {
    least_ = std::fmin(least_, value);
    greatest_ = std::fmax(greatest_, value);
  }
  void settle() {
    if (std::isnan(least_)) least_ = greatest_ = 0;
    if (greatest_ - least_ > std::abs(least_) * 1e-12L) return;
    const long double margin = least_ == 0 ? 1 : std::abs(least_) / 10;
    least_ -= margin;
    greatest_ += margin;
  }
  double place(long double value) const {
    return static_cast<double>(from_ + (value - least_) / (greatest_ - least_) * (to_ - from_));
  }
  // At multiples of 1, 2 or 5 times a power of ten.
  std::vector<long double> ticks(int about) const {
    const long double rough = (greatest_ - least_) / about;
    const long double power = std::pow(10.0L, std::floor(std::log10(rough)));
    const long double step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2);
    std::vector<long double> values;
    for (auto i = std::llround(std::ceil(least_ / step)); i * step <= greatest_; ++i)
      values.push_back(i * step);
    return values;
  }

 private:
  double from_;
  double to_;
  long double least_ = NAN;
  long double greatest_ = NAN;
};

// A value with no neighbour is a line of no length, which its round ends make a dot.
std::string path_of(const Plot::Series& series, double unit, const Axis& x, const Axis& y) {
  std::string path;
  bool is_down = false;
  for (const Plot::Point& point : series.points) {
    if (!std::isnan(point.least)) {
      path += fmt::format("{}{:.1f} {:.1f}V{:.1f}", is_down ? 'L' : 'M', x.place(point.x / unit),
                          y.place(point.least), y.place(point.greatest));
    }
    is_down = !std::isnan(point.least);
  }
  return path;
}

// Its name, and its length in seconds.
std::pair<std::string, double> time_unit_of(const Plot::Panel& panel) {
  const std::vector<Plot::Point>& points = panel.lines[0].points;
  const double span = panel.origin && !points.empty() ? points.back().x - points.front().x : 0;
  if (span >= 5 * 86'400) return {"days", 86'400};
  if (span >= 5 * 3600) return {"hours", 3600};
  if (span >= 20 * 60) return {"minutes", 60};
  return {"seconds", 1};
}

std::string draw(const Plot::Panel& panel) {
  const auto [units, unit] = time_unit_of(panel);
  Axis x(kLeft, kRight);
  Axis y(kBottom, kTop);
  for (const Plot::Series& series : panel.lines) {
    for (const Plot::Point& point : series.points) {
      x.cover(point.x / unit);
      y.cover(point.least);
      y.cover(point.greatest);
    }
  }
  x.settle();
  y.settle();
  std::string out = text_at(kLeft, kTop - 10, "font-weight='bold'", panel.title);
  std::string grid;
  for (const long double tick : x.ticks(8)) {
    grid += fmt::format("M{:.1f} {}V{}", x.place(tick), kTop, kBottom);
    out +=
        text_at(x.place(tick), kBottom + 16, "text-anchor='middle'", fmt::format("{:.9g}", tick));
  }
  for (const long double tick : y.ticks(6)) {
    grid += fmt::format("M{} {:.1f}H{}", kLeft, y.place(tick), kRight);
    out += text_at(kLeft - 6, y.place(tick) + 4, "text-anchor='end'", fmt::format("{:.7g}", tick));
  }
  out += fmt::format("<path stroke='#ddd' d='{}'/>\n", grid);
  out +=
      text_at((kLeft + kRight) / 2, kBottom + 34, "text-anchor='middle'",
              !panel.origin          ? "first row of the window"
              : panel.clock.relative ? units
                                     : units + " after " + time_text(panel.clock, *panel.origin));
  for (size_t c = 0; c < panel.lines.size(); ++c) {
    out += fmt::format(
        "<path class='series' fill='none' stroke='{}' stroke-width='{}' stroke-linecap='round' "
        "stroke-linejoin='round' d='{}'/>\n",
        kColours[c], panel.windows == 1 ? 6 : 1.3, path_of(panel.lines[c], unit, x, y));
    out += text_at(kRight + 12, kTop + 10 + 14 * static_cast<double>(c),
                   fmt::format("fill='{}'", kColours[c]), panel.lines[c].name);
  }
  return out;
}

void widen(Plot::Point& point, double least, double greatest) {
  point.least = std::fmin(point.least, least);
  point.greatest = std::fmax(point.greatest, greatest);
}

void halve(Plot::Panel& panel) {
  for (auto& [name, points] : panel.lines) {
    for (size_t i = 0; i < points.size() / 2; ++i) {
      points[i] = points[2 * i];
      widen(points[i], points[2 * i + 1].least, points[2 * i + 1].greatest);
    }
    points.resize(points.size() / 2);
  }
  panel.per_point *= 2;
}

}  // namespace

size_t Plot::add_panels(const Description& description, std::span<const std::string> measures) {
  for (const std::string& measure : measures) {
    Panel& panel = panels_.emplace_back(Panel{measure, description.clock});
    for (uint32_t c = 0; c < std::min(description.channel_count(), kMostChannels); ++c)
      panel.lines.push_back({description.channel_name(c)});
  }
  return panels_.size() - measures.size();
}

void Plot::add(size_t index, const ResultBlock& block) {
  Panel& panel = panels_[index];
  for (uint32_t k = 0; k < block.windows; ++k, ++panel.windows) {
    if (panel.windows == kMostPoints * panel.per_point) halve(panel);
    auto x = static_cast<double>(block.start_of(k).value);
    if (!block.times.empty()) {
      if (!panel.origin) panel.origin = panel.clock.relative ? 0 : block.times[k];
      x = static_cast<double>(__int128_t{block.times[k]} - *panel.origin) / 1e9;
    }
    for (size_t c = 0; c < panel.lines.size(); ++c) {
      std::vector<Point>& points = panel.lines[c].points;
      if (panel.windows % panel.per_point == 0) points.push_back({x});
      const double value = block.values[k * block.values_per_window() + c * block.width];
      if (std::isfinite(value)) widen(points.back(), value, value);
    }
  }
}

std::string Plot::svg(std::string_view title) const {
  const auto top_of = [](size_t panel) {
    return kTitleHeight + kPanelHeight * static_cast<double>(panel);
  };
  std::string out = fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {0} {1}' width='{0}' height='{1}' "
      "font-family='sans-serif' font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n",
      kWidth, top_of(panels_.size()));
  out += text_at(kLeft, 24, "font-size='16'", title);
  for (size_t p = 0; p < panels_.size(); ++p)
    out += fmt::format("<g transform='translate(0 {})'>\n{}</g>\n", top_of(p), draw(panels_[p]));
  return out + "</svg>\n";
}

}  // namespace hartley::cli
