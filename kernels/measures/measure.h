// What a measure is, and how a SPEC becomes one.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "kernels/core/sample.h"
#include "kernels/core/scratch.h"

namespace hartley {

constexpr uint64_t kMaxWindow = uint64_t{1} << 24;
constexpr uint64_t kMaxHop = uint64_t{1} << 48;

// Evenly spaced windows.
struct Windows {
  uint32_t length = 0;
  uint64_t hop = 0;
  uint32_t count = 0;

  // The rows from the start of the first to the end of the last.
  HARTLEY_HD uint64_t rows() const { return (count - 1) * hop + length; }
};

// Windows over one channel, whose samples are consecutive and aligned.
struct ChannelTask {
  const uint8_t* samples = nullptr;
  SampleType type = SampleType::kU8;
  Scale scale;
  Windows windows;
  // The result of window k goes to index k * stride.
  double* values = nullptr;
  Reason* reasons = nullptr;
  uint32_t stride = 1;
};

// A function of a window, with its parameters fixed. Immutable, so threads may share it.
class Measure {
 public:
  virtual ~Measure() = default;

  virtual std::string_view name() const = 0;
  // Every parameter, defaults too, as "key=value,...".
  virtual std::string parameters() const = 0;
  // Which of the measure's variants() costs what this one does.
  virtual size_t variant() const = 0;
  // The samples of one channel that the CPU visits for these windows.
  virtual uint64_t cpu_visits(const Windows& windows) const {
    return uint64_t{windows.length} * windows.count;
  }
  virtual void run(const ChannelTask& task, Scratch& scratch) const = 0;
};

// A measure with its windows, as a stream or a command uses it.
struct MeasureSpec {
  std::shared_ptr<const Measure> measure;
  uint32_t window = 0;
  uint64_t hop = 0;
  std::string alias;

  // The SPEC with every default written out. Parsing it gives the same measure.
  std::string text() const;
  // What results are called: the alias, or else the SPEC.
  std::string label() const { return alias.empty() ? text() : alias; }
};

// What a SPEC falls back on.
struct WindowDefaults {
  Clock clock;
  std::string window;  // Rows or a duration; if empty, `rows`.
  std::string hop;     // Likewise; if empty, the window.
  uint64_t rows = 0;   // If 0, the default for a stream with this clock.
};

Result<MeasureSpec> parse_measure(std::string_view spec, const WindowDefaults& defaults);
// Also refuses two measures that would have the same label.
Result<std::vector<MeasureSpec>> parse_measures(std::span<const std::string> specs,
                                                const WindowDefaults& defaults);
// Whether the SPEC has a window of its own.
bool names_window(std::string_view spec);

// The SPECs of a stream that names none.
std::vector<std::string> default_measures();
// For each measure, SPECs that stand for its differently priced variants, in order.
std::vector<std::string> measure_variants();

// The parameters of a SPEC. A measure takes those it knows, and any that are left are an error.
class Parameters {
 public:
  static Result<Parameters> parse(std::string_view text);

  std::optional<std::string_view> take(std::string_view key);
  // The index of the value among `choices`, or 0 if the key is absent.
  Result<size_t> take_choice(std::string_view key, std::span<const std::string_view> choices);
  Status expect_none_left() const;

 private:
  std::map<std::string_view, std::string_view> left_;
  std::vector<std::string_view> known_;
};

}  // namespace hartley
