#include "cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "kernels/core/text.h"

namespace hartley::cli {
namespace {

constexpr std::chrono::milliseconds kPause{250};
constexpr int kBarCells = 20;

// There is one terminal, whoever writes to it.
std::atomic<bool> is_on_screen = false;

std::string clock_text(double seconds) {
  const auto whole = static_cast<int64_t>(std::min(seconds + 0.5, 1e9));
  return whole < 3600 ? fmt::format("{}:{:02}", whole / 60, whole % 60)
                      : fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

void ProgressLine::show(std::optional<uint64_t> bytes, std::optional<double> share) {
  static const bool is_seen = isatty(STDERR_FILENO) != 0;
  if (!is_seen) return;
  const Time now = Time::clock::now();
  if (now - drawn_ < kPause) return;
  drawn_ = now;
  const double seconds = std::chrono::duration<double>(now - start_).count();
  std::string line;
  if (share) {
    const auto full = static_cast<size_t>(*share * kBarCells);
    line = fmt::format("[{:<{}}] {:3.0f}%  ", std::string(full, '#'), kBarCells, 100 * *share);
  }
  if (bytes) {
    line += fmt::format("{}  {:.1f} MB/s  ", format_size(*bytes),
                        static_cast<double>(*bytes) / 1e6 / seconds);
  }
  line += share > 0 ? clock_text(seconds / *share - seconds) + " left" : clock_text(seconds);
  fmt::print(stderr, "\r{}\033[K", line);
  is_on_screen = is_drawn_ = true;
}

void ProgressLine::clear() {
  if (std::exchange(is_drawn_, false)) erase_progress();
}

std::optional<double> share_of(uint64_t part, std::optional<uint64_t> whole) {
  if (whole.value_or(0) == 0) return std::nullopt;
  return std::min(static_cast<double>(part) / static_cast<double>(whole.value_or(1)), 1.0);
}

void erase_progress() {
  if (is_on_screen.exchange(false)) std::fputs("\r\033[K", stderr);
}

}  // namespace hartley::cli
