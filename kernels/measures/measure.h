// What a measure is, and how a SPEC becomes one.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "kernels/core/scratch.h"
#include "kernels/measures/preparation.h"

namespace hartley {

constexpr uint64_t kMaxWindow = uint64_t{1} << 24;
constexpr size_t kMostMeasures = 64;  // On a stream, or in a call.
constexpr uint64_t kMaxHop = uint64_t{1} << 48;

// Evenly spaced windows.
struct Windows {
  uint32_t length = 0;
  uint64_t hop = 0;
  uint32_t count = 0;

  // The rows from the start of the first to the end of the last.
  HARTLEY_HD uint64_t rows() const { return (count - 1) * hop + length; }
  bool operator==(const Windows&) const = default;
};

// Where a measure's results go: by window, then by channel, and then by part of a vector.
struct Outlet {
  double* values = nullptr;
  Reason* reasons = nullptr;

  HARTLEY_HD void put(size_t index, Finding finding) const {
    values[index] = finding.value;
    reasons[index] = finding.reason;
  }
};

class Measure;

// A measure that another computes in its own pass over the same windows.
struct Rider {
  const Measure* measure;
  Outlet output;
};

// Windows over one channel, whose samples are consecutive and aligned.
struct ChannelTask {
  const uint8_t* samples = nullptr;
  SampleType type = SampleType::kU8;
  Scale scale;
  Windows windows;
  Outlet output;
  uint32_t channel = 0;
  uint32_t channels = 1;
  std::span<const Rider> riders;

  size_t result_of(uint32_t window) const { return size_t{window} * channels + channel; }
};

// A function of a window, with its parameters fixed. Immutable once parsed, so threads may share
// it.
class Measure {
 public:
  virtual ~Measure() = default;

  std::string_view name() const { return name_; }
  std::string_view family() const { return family_; }
  // Every parameter, defaults too, as "key=value,...".
  const std::string& parameters() const { return parameters_; }
  const Preparation& preparation() const { return preparation_; }

  // The numbers in one result.
  virtual uint32_t width() const { return 1; }
  virtual uint64_t longest_window() const { return kMaxWindow; }
  // Whether an infinity is a value like any other, as it is where values are only compared.
  virtual bool takes_infinity() const { return false; }
  // Whether run() can take this rider, given none of the same name. One that carries any
  // carries its own kind.
  virtual bool carries(const Measure& /*rider*/, const Windows& /*windows*/) const { return false; }

  // Work is counted for one channel, in about the ns that a core takes. The GPU takes each window
  // afresh, where the CPU may slide one along.
  uint64_t work_afresh(const Windows& windows) const;
  uint64_t cpu_work(const Windows& windows) const;
  bool slides(const Windows& windows) const { return cpu_work(windows) < work_afresh(windows); }
  // At most, in bytes on the CPU.
  virtual uint32_t scratch_per_sample() const { return 32; }
  // False for windows that would hold the GPU for seconds, or take too much of its memory.
  bool suits_gpu(const Windows& windows, uint32_t channels) const;
  // The one of measure_variants() whose work takes as long as this one's does.
  virtual std::string_view priced_as() const = 0;

  virtual void run(const ChannelTask& task, Scratch& scratch) const = 0;

 protected:
  virtual uint64_t longest_on_gpu() const { return uint64_t{1} << 22; }
  virtual uint64_t window_work(uint64_t length) const = 0;
  virtual uint64_t sliding_work(const Windows& /*windows*/) const { return UINT64_MAX; }

 private:
  friend Result<std::shared_ptr<const Measure>> make_measure(std::string_view name,
                                                             Parameters& from, const Clock& clock);

  std::string_view name_;
  std::string_view family_;
  std::string parameters_;
  Preparation preparation_;
};

// Takes the keys that the measure has, and leaves those of its windows.
Result<std::shared_ptr<const Measure>> make_measure(std::string_view name, Parameters& from,
                                                    const Clock& clock);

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
// SPECs that stand for the differently priced measures.
std::vector<std::string> measure_variants();

}  // namespace hartley
