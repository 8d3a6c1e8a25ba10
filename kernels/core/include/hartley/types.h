// The data model: streams, rows, clocks and results.
#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hartley/status.h"

namespace hartley {

using Bytes = std::vector<uint8_t>;
using ByteView = std::span<const uint8_t>;

// The numbers are those of the frame format and of hartley.v1.
enum class SampleType : uint8_t { kU8 = 1, kI8, kU16, kI16, kU32, kI32, kU64, kI64, kF32, kF64 };

constexpr bool is_float(SampleType type) { return type >= SampleType::kF32; }
constexpr bool is_signed(SampleType type) {
  return is_float(type) || static_cast<int>(type) % 2 == 0;
}
// Bytes in one sample.
constexpr uint32_t width_of(SampleType type) {
  if (is_float(type)) return type == SampleType::kF32 ? 4 : 8;
  return 1U << ((static_cast<int>(type) - 1) / 2);
}
std::string_view name_of(SampleType type);
Result<SampleType> parse_sample_type(std::string_view name);

// The place of a row in its stream, counted from 0.
struct RowOffset {
  uint64_t value = 0;

  constexpr RowOffset() = default;
  constexpr explicit RowOffset(uint64_t row) : value(row) {}
  static constexpr RowOffset max() { return RowOffset(std::numeric_limits<int64_t>::max()); }

  constexpr auto operator<=>(const RowOffset&) const = default;
  constexpr RowOffset operator+(uint64_t rows) const { return RowOffset(value + rows); }
  constexpr uint64_t operator-(RowOffset earlier) const { return value - earlier.value; }
};

// Measures see gain * sample + zero. Reads return the samples as sent.
struct Channel {
  std::string name;  // Empty for the default, "ch" and the index.
  std::string unit;
  double gain = 1;
  double zero = 0;

  bool operator==(const Channel&) const = default;
};

// Rows per second, as a ratio.
struct Rate {
  uint64_t rows = 0;
  uint64_t seconds = 1;

  double hertz() const { return static_cast<double>(rows) / static_cast<double>(seconds); }
  bool operator==(const Rate&) const = default;
};

struct Clock {
  enum class Kind : uint8_t { kNone, kRate, kTimestamps };

  Kind kind = Kind::kNone;
  Rate rate;
  bool relative = false;  // Times count from an unknown start instead of the Unix epoch.

  bool operator==(const Clock&) const = default;
};

using Labels = std::map<std::string, std::string>;

// The rows are pixels, line after line and image after image from row 0. Both are 0 if they are
// not.
struct ImageShape {
  uint32_t width = 0;
  uint32_t height = 0;

  constexpr uint64_t pixels() const { return uint64_t{width} * height; }
  bool operator==(const ImageShape&) const = default;
};

// What a stream or a file holds.
struct Description {
  std::string name;
  SampleType type = SampleType::kU8;
  std::vector<Channel> channels;
  Clock clock;
  Labels labels;
  ImageShape image;

  uint32_t channel_count() const { return static_cast<uint32_t>(channels.size()); }
  uint32_t row_bytes() const { return channel_count() * width_of(type); }
  bool timestamped() const { return clock.kind == Clock::Kind::kTimestamps; }
  std::string channel_name(size_t index) const;

  bool operator==(const Description&) const = default;
};

// Ties a rate clock to a time, in ns, from this row until the next anchor.
struct Anchor {
  RowOffset offset;
  int64_t time = 0;

  bool operator==(const Anchor&) const = default;
};

// Both lists rise by offset. A break says that rows were lost just before its offset.
struct Marks {
  std::vector<Anchor> anchors;
  std::vector<RowOffset> breaks;

  size_t size() const { return anchors.size() + breaks.size(); }
  bool operator==(const Marks&) const = default;
};

// A writer's own note of where it stood when the stream reached `end`.
struct Bookmark {
  RowOffset end;
  std::string value;

  bool operator==(const Bookmark&) const = default;
};

// Consecutive rows. The anchor in force at `first` is included, so it may lie before `first`.
struct RowBlock {
  RowOffset first;
  uint64_t rows = 0;
  Bytes samples;               // Interleaved and little-endian.
  std::vector<int64_t> times;  // One per row on a timestamp clock, otherwise empty.
  Marks marks;
  // If they are read back from lossy frames: how far each channel's samples may be from those that
  // were stored, before any gain. Otherwise empty. A writer ignores it.
  std::vector<double> error_bounds;

  RowOffset end() const { return first + rows; }
  // The time of a row of this block in ns, or 0 with no clock.
  int64_t time_of(const Clock& clock, RowOffset row) const;

  bool operator==(const RowBlock&) const = default;
};

// Why a result is undefined or infinite or, for kSaturated, why a defined one says little. The
// numbers are stored.
enum class Reason : uint8_t {
  kNone,
  kNan,
  kEmpty,
  kInfinite,
  kSaturated,
  kShort,
  kNoMatch,
  kNoLongerMatch,
  kTies,
  kConstant
};
std::string_view explain(Reason reason);

// One measure's results for evenly spaced windows.
struct ResultBlock {
  uint32_t measure = 0;  // The measure's id on its stream.
  RowOffset first;       // Where the first window starts.
  uint64_t window = 0;
  uint64_t hop = 0;
  uint32_t windows = 0;
  uint32_t channels = 0;
  std::vector<double> values;   // By window, then by channel, `width` for each.
  std::vector<Reason> reasons;  // One per value.
  std::vector<int64_t> times;   // Of each window's first row; empty with no clock.
  uint32_t width = 1;           // The numbers in one result: more than 1 for a histogram.
  bool approximate = false;     // Some may come from rows that were stored with loss.

  size_t values_per_window() const { return size_t{channels} * width; }
  RowOffset start_of(uint64_t index) const { return first + index * hop; }
  RowOffset last_start() const { return start_of(windows - 1); }
  RowOffset end() const { return last_start() + window; }
};

}  // namespace hartley
