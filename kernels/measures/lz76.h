// `lz76`: the phrases in the Lempel-Ziv parse of 1976. Each is the longest passage that also starts
// earlier, and one symbol more.
//
// Among the suffixes that start earlier, the one that shares most with a suffix is next to it in
// sorted order, on one side or the other.
#pragma once

#include "kernels/measures/window_cpu.h"

namespace hartley::lz76 {

enum class Binarize : uint8_t { kNone, kMean, kMedian };

struct Settings {
  Binarize binarize;
  bool normalize;

  // From the two middle values, which are one for an odd count.
  HARTLEY_HD static double median(double lower, double upper) {
    const double middle = (lower + upper) / 2;
    return middle - middle == 0 ? middle : lower;
  }
  HARTLEY_HD Finding finish(uint32_t phrases, uint32_t count, uint32_t symbols) const {
    const double factor =
        normalize ? portable_log2(count) / portable_log2(symbols > 2 ? symbols : 2) / count : 1;
    return {phrases * factor, symbols == count && count > 2 ? Reason::kSaturated : Reason::kNone};
  }
};

class Lz76 final : public WindowMeasure {
 public:
  explicit Lz76(const Settings& settings) : settings_(settings) {}

  const Settings& settings() const { return settings_; }
  bool takes_infinity() const override { return settings_.binarize != Binarize::kMean; }
  uint32_t scratch_per_sample() const override { return 40; }
  std::string_view priced_as() const override { return "lz76"; }
  void run(const ChannelTask& task, Scratch& scratch) const override;

 private:
  uint64_t window_work(uint64_t length) const override { return 100 * length; }
  Finding evaluate(std::span<double> values, Scratch& scratch) const override;

  Settings settings_;
};

}  // namespace hartley::lz76
