#include "hartley/types.h"

#include <array>

#include "kernels/core/clock.h"
#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley {
namespace {

constexpr std::array<std::string_view, 10> kTypeNames = {"u8",  "i8",  "u16", "i16", "u32",
                                                         "i32", "u64", "i64", "f32", "f64"};

}  // namespace

std::string_view name_of(SampleType type) { return kTypeNames.at(static_cast<size_t>(type) - 1); }

Result<SampleType> parse_sample_type(std::string_view name) {
  for (size_t i = 0; i < kTypeNames.size(); ++i) {
    if (name == kTypeNames[i]) return static_cast<SampleType>(i + 1);
  }
  return unknown_name("sample type", name, kTypeNames);
}

std::string Description::channel_name(size_t index) const {
  const std::string& given = channels.at(index).name;
  return given.empty() ? fmt::format("ch{}", index) : given;
}

int64_t RowBlock::time_of(const Clock& clock, RowOffset row) const {
  if (clock.kind == Clock::Kind::kTimestamps) return times.at(row - first);
  return clock.kind == Clock::Kind::kRate ? time_at(clock.rate, marks.anchors, row) : 0;
}

std::string_view explain(Reason reason) {
  switch (reason) {
    case Reason::kNone:
      return "";
    case Reason::kNan:
      return "the window holds NaN; add nan=omit to leave those samples out";
    case Reason::kEmpty:
      return "no sample is left to count: each is NaN or outside the range";
    case Reason::kInfinite:
      return "the window holds an infinity, or values so large that they overflow; only measures "
             "that compare values, or count them in a fixed range, take those";
    case Reason::kSaturated:
      return "every value is distinct, so the result only reflects the window's length; "
             "add bins=N, or to lz76 binarize=median";
    case Reason::kShort:
      return "the window has too few samples for these parameters; lengthen it";
    case Reason::kNoMatch:
      return "no templates match; raise r or lengthen the window";
    case Reason::kNoLongerMatch:
      return "no templates that match still do with one more sample; raise r or lengthen the "
             "window";
    case Reason::kTies:
      return "so many values are equal that a spacing is 0; raise spacing, or use shannon";
    case Reason::kConstant:
      return "the window is constant, or too nearly so, and that leaves 0 to divide by";
  }
  return "the result is undefined for a reason that this version does not know";
}

}  // namespace hartley
