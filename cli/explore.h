// What `hartley explore` finds, and the marking and printing of it.
#pragma once

#include "cli/printing.h"
#include "engine/trial.h"

namespace hartley::cli {

struct Explored {
  std::string codec;
  std::string bound;  // As in its SPEC. Empty if it is lossless.
  uint64_t raw_bytes = 0;
  uint64_t bytes = 0;
  Deviation error;
  std::optional<CodecSpeed> cpu;
  std::optional<CodecSpeed> gpu;

  bool is_on_front = false;  // No other is as good in size, error and speed, and better in one.
  std::vector<std::string_view> picks;  // Among those with its bound.

  double ratio() const { return static_cast<double>(raw_bytes) / static_cast<double>(bytes); }
  bool is_picked(std::string_view pick) const;
};

constexpr std::string_view kSmallest = "smallest";
// The fastest of those that are nearly the smallest.
constexpr std::string_view kBalanced = "balanced";
constexpr std::string_view kFastest = "fastest";

// Marks the best, and sorts them: those with one bound stay together, the smallest first.
void rank(std::vector<Explored>& all);
void print_explored(std::span<const Explored> all, Style style);

}  // namespace hartley::cli
