// Windows as prepared doubles, on the CPU.
#pragma once

#include "kernels/measures/measure.h"

namespace hartley {

inline bool is_identity(Scale scale) { return scale.gain == 1 && scale.zero == 0; }

struct PreparedWindow {
  std::span<double> values;  // In the scratch's kWindow. Empty if there is an objection.
  uint32_t nans = 0;
  Reason objection = Reason::kNone;
};

// The task's samples from `first`, as measures see them. Returns whether they are all finite.
bool to_doubles(const ChannelTask& task, uint64_t first, std::span<double> values);

// As mean_of() a team gives it.
double mean_of(std::span<const double> values);

// Of `length` of the task's samples, from `first`.
PreparedWindow prepare(const ChannelTask& task, uint64_t first, uint32_t length,
                       const Measure& measure, Scratch& scratch);

// A measure that takes one prepared window at a time.
class WindowMeasure : public Measure {
 public:
  void run(const ChannelTask& task, Scratch& scratch) const override;

 protected:
  // There is at least one value. It may change them.
  virtual Finding evaluate(std::span<double> values, Scratch& scratch) const = 0;
};

}  // namespace hartley
