// The time of a table's row, from one of its columns or from several.
#pragma once

#include "formats/table/columns.h"

namespace hartley::table {

struct TimeColumns {
  enum class Kind : uint8_t {
    kStamp,   // A date with or without its time, a date and a time, or a time alone.
    kParts,   // The year, month and day, and any of the hour, minute and second.
    kNumber,  // A count of units.
  };

  // How a second column gives the time of day.
  enum class DayPart : uint8_t {
    kClock,     // 13:30.
    kHours,     // 13.
    kDigits,    // 1330.
    kFraction,  // 0.5625.
  };

  Kind kind = Kind::kStamp;
  std::vector<uint32_t> columns;
  bool is_relative = false;
  uint8_t orders = 0;  // A bit for each DateOrder that is still possible.
  TimeUnit unit;
  NumberStyle style;
  DayPart day_part = DayPart::kClock;
  std::optional<Zone> zone;  // That which its title names.
};

// None if the table has no clock. An input with a size is looked into to settle the order of dates.
Result<std::optional<TimeColumns>> choose_time(std::span<const Column> columns, const Head& head,
                                               const Input& input, const SourceOptions& options);

// It is given the rows in their order.
class TimeReader {
 public:
  TimeReader(TimeColumns time, Zone zone)
      : time_(std::move(time)), zone_(time_.zone.value_or(zone)) {}

  std::span<const uint32_t> columns() const { return time_.columns; }
  // An error says what is wrong with the first column's field. Its code is kUsage if only the user
  // can tell.
  Result<int64_t> read(const Fields& fields);

 private:
  Result<int64_t> read_stamp(const Fields& fields);
  std::optional<int64_t> read_parts(const Fields& fields) const;
  std::optional<int64_t> read_number(const Fields& fields) const;
  std::optional<Stamp> read_day_part(std::string_view text) const;

  const TimeColumns time_;
  const Zone zone_;
  std::optional<int64_t> previous_;
  int64_t turned_ = 0;  // The days or hours, in ns, that times with no date have gone round.
};

}  // namespace hartley::table
