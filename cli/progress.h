// How far a command has come, on a terminal.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace hartley::cli {

// One line on the standard error, if that is a terminal and the work lasts long enough.
class ProgressLine {
 public:
  ProgressLine() = default;
  ~ProgressLine() { clear(); }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  // `share` is the part of the whole that is done, if that is known.
  void show(std::optional<uint64_t> bytes, std::optional<double> share);
  void clear();

 private:
  using Time = std::chrono::steady_clock::time_point;

  const Time start_ = Time::clock::now();
  Time drawn_ = start_;
  bool is_drawn_ = false;
};

// None for a whole that is unknown or empty.
std::optional<double> share_of(uint64_t part, std::optional<uint64_t> whole);
// Makes way for other text, if a progress line may be there.
void erase_progress();

}  // namespace hartley::cli
