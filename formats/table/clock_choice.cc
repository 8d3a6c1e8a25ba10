// Which columns of a table are its clock, and how they are to be read.
#include <absl/strings/ascii.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "formats/table/clock.h"
#include "kernels/core/bytes.h"
#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley::table {
namespace {

using Choice = std::optional<TimeColumns>;
using Kind = TimeColumns::Kind;
using DayPart = TimeColumns::DayPart;

bool is_among(std::string_view word, std::string_view list) {
  return list.find(fmt::format(" {} ", word)) != std::string_view::npos;
}

// In lower case: "elapsedTime_ms" has three.
std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words(1);
  for (size_t at = 0; at < name.size(); ++at) {
    const bool is_letter = absl::ascii_isalnum(name[at]) || !absl::ascii_isascii(name[at]);
    if (!is_letter ||
        (at > 0 && absl::ascii_isupper(name[at]) && absl::ascii_islower(name[at - 1])))
      words.emplace_back();
    if (is_letter) words.back() += absl::ascii_tolower(name[at]);
  }
  std::erase(words, "");
  return words;
}

// What a title says of a column of numbers.
struct TimeName {
  bool is_time = false;
  bool is_date = false;
  std::optional<TimeUnit> unit;
};

TimeName read_name(const Title& title) {
  TimeName name;
  for (const std::string& word : words_of(title.name + " " + title.unit)) {
    if (const Result<TimeUnit> unit = parse_time_unit(word); unit.ok()) {
      name.unit = *unit;
      name.is_time |=
          is_among(word, " seconds secs millis milliseconds micros microseconds nanos ");
    } else if (is_among(word, " date datetime datum fecha yyyymmdd ")) {
      name.is_time = name.is_date = true;
    } else if (is_among(word,
                        " t ts time times timestamp timestamps epoch unix unixtime posix utc "
                        "elapsed uptime zeit zeitstempel temps tiempo tempo tijd tid ")) {
      name.is_time = true;
    } else if (!is_among(word,
                         " stamp relative rel absolute abs since start from in of sample system "
                         "device sensor host log local gps 1970 ")) {
      return {};
    }
  }
  return name;
}

// As in "Time (UTC+2)" and "Date Time, GMT-05:00".
std::optional<Zone> zone_in(const Title& title) {
  const std::string text = lower_case(title.text + " " + title.unit);
  const size_t at = std::min(text.find("utc"), text.find("gmt"));
  if (at == std::string::npos) return std::nullopt;
  std::string offset =
      text.substr(at + 3, text.find_first_not_of(" +-:0123456789", at + 3) - at - 3);
  std::erase(offset, ' ');
  if (!offset.starts_with('+') && !offset.starts_with('-')) return std::nullopt;
  const Result<Zone> zone = parse_zone(offset);
  return zone.ok() ? std::optional(*zone) : std::nullopt;
}

bool mostly_rises(std::span<const double> values) {
  size_t falls = 0;
  for (size_t i = 1; i < values.size(); ++i) falls += values[i] < values[i - 1] ? 1 : 0;
  return falls * 10 <= values.size() &&
         (values.size() < 2 || values.front() != values.back() || values.front() > 1e8);
}

// From 1979 to 2103, which no count from a recording's start is likely to reach.
bool is_epoch(double value, TimeUnit unit) {
  const double seconds = value * std::pow(10, unit.digits - 9) * static_cast<double>(unit.factor);
  return seconds >= 3e8 && seconds <= 4.2e9;
}

std::optional<TimeUnit> epoch_unit(double value) {
  for (const int digits : {9, 6, 3, 0}) {
    if (is_epoch(value, {digits})) return TimeUnit{digits};
  }
  return std::nullopt;
}

class TimeChooser {
 public:
  TimeChooser(std::span<const Column> columns, const Head& head, const Input& input,
              const SourceOptions& options)
      : columns_(columns), head_(head), input_(input), options_(options) {}

  Result<Choice> choose() const {
    const std::vector<std::string>& given = options_.table.time;
    if (given.size() == 1 && given[0] == "none") return Choice();
    if (!given.empty()) {
      HARTLEY_ASSIGN(const std::vector<uint32_t> chosen, find_columns(columns_, given));
      if (chosen.size() > 6) return error(Code::kUsage, "--time takes at most 6 columns");
      if (chosen.size() > 2) return by_parts(chosen);
      if (chosen.size() == 2 && holds_days(chosen[0])) return by_days(chosen[0], chosen[1]);
      const bool is_stamp =
          chosen.size() == 2 || (stamp_in(chosen[0]) && !options_.table.time_unit);
      return is_stamp ? by_stamps(chosen) : by_number(chosen[0]);
    }
    const auto date = find([&](uint32_t c) { return stamp_in(c).value_or(Stamp()).has_date(); });
    const auto of_day = find([&](uint32_t c) { return day_part_in(c) == DayPart::kClock; });
    const auto day_part =
        of_day ? of_day : find([&](uint32_t c) { return day_part_in(c).has_value(); });
    if (date && has_times_of_day(*date)) return by_stamps({*date});
    if (date && of_day) return by_stamps({*date, *of_day});
    if (const std::vector<uint32_t> parts = find_parts(); parts.size() >= 3) return by_parts(parts);
    // Fractions beside a date in text are more likely seconds.
    if (date && day_part && day_part_in(*day_part) != DayPart::kFraction)
      return by_stamps({*date, *day_part});
    if (const auto days = find([&](uint32_t c) { return holds_days(c); }); days && day_part)
      return by_days(*days, *day_part);
    if (const auto number = find([&](uint32_t c) { return counts_time(c); }))
      return by_number(*number);
    if (date || of_day) return by_stamps({date ? *date : *of_day});
    return Choice();
  }

 private:
  std::optional<uint32_t> find(const std::function<bool(uint32_t)>& fits) const {
    for (uint32_t c = 0; c < columns_.size(); ++c) {
      if (fits(c)) return c;
    }
    return std::nullopt;
  }

  // Its first, if the column holds dates or times of day.
  std::optional<Stamp> stamp_in(uint32_t c) const {
    const Column& column = columns_[c];
    if (column.kind == Cell::kStamp) return scan_stamp(column.cells[0]);
    if (column.kind != Cell::kNumber) return std::nullopt;
    const TimeName name = read_name(column.title);
    const auto is_date = [](std::string_view cell) {
      const std::optional<Stamp> stamp = scan_compact_stamp(cell);
      return stamp && stamp->date[0] >= 1900 && stamp->date[0] < 2100 &&
             stamp->civil(DateOrder::kYearFirst).instant({});
    };
    if (!name.is_time || name.unit || !std::ranges::all_of(column.cells, is_date))
      return std::nullopt;
    return scan_compact_stamp(column.cells[0]);
  }

  std::optional<DayPart> day_part_in(uint32_t c) const {
    if (const std::optional<Stamp> stamp = stamp_in(c))
      return stamp->has_date() ? std::nullopt : std::optional(DayPart::kClock);
    const Column& column = columns_[c];
    const std::string word = lower_case(column.title.name);
    const TimeName name = read_name(column.title);
    const bool is_time = name.is_time && !name.is_date && !name.unit && word != "t";
    // HR is a heart's rate more often than an hour.
    const bool is_hours = is_among(word, " hour hh ");
    if (column.kind != Cell::kNumber || !(is_time || is_hours || word == "hhmm"))
      return std::nullopt;
    const auto [least, greatest] = std::ranges::minmax(column.numbers());
    if (least < 0) return std::nullopt;
    if (is_hours) return greatest <= 24 ? std::optional(DayPart::kHours) : std::nullopt;
    const auto is_padded = [](std::string_view cell) {
      return cell.size() > 2 && cell.size() <= 4 && cell[0] == '0' && absl::ascii_isdigit(cell[1]);
    };
    if (greatest <= 2400 && (!is_time || std::ranges::any_of(column.cells, is_padded)))
      return DayPart::kDigits;
    return greatest < 1 ? std::optional(DayPart::kFraction) : std::nullopt;
  }

  // A spreadsheet's, with no time of day.
  bool holds_days(uint32_t c) const {
    const auto is_day = [](double day) {
      return day >= 20'000 && day <= 60'000 && day == std::trunc(day);
    };
    return columns_[c].kind == Cell::kNumber && read_name(columns_[c].title).is_date &&
           std::ranges::all_of(columns_[c].numbers(), is_day);
  }

  // Some programs leave out a time of midnight, and others add it to a date.
  bool has_times_of_day(uint32_t c) const {
    if (columns_[c].kind != Cell::kStamp) return stamp_in(c).value_or(Stamp()).of_day.has_value();
    return std::ranges::any_of(columns_[c].cells, [](std::string_view cell) {
      return scan_stamp(cell).value_or(Stamp()).of_day.value_or(0) != 0;
    });
  }

  std::vector<uint32_t> find_parts() const {
    constexpr std::array<std::string_view, 6> kNames = {" year yr yyyy yy ",  " month mo mon mm ",
                                                        " day dy dd ",        " hour hr hh ",
                                                        " minute min mn mm ", " second sec ss "};
    std::vector<uint32_t> parts;
    for (const std::string_view names : kNames) {
      const auto part = find([&](uint32_t c) {
        return columns_[c].kind == Cell::kNumber && std::ranges::find(parts, c) == parts.end() &&
               is_among(lower_case(columns_[c].title.name), names);
      });
      if (!part) break;
      parts.push_back(*part);
    }
    if (!parts.empty() && columns_[parts[0]].cells[0].size() < 4) parts.clear();
    return parts;
  }

  bool counts_time(uint32_t c) const {
    const Column& column = columns_[c];
    const bool has_others =
        find([&](uint32_t other) {
          return other != c && columns_[other].kind != Cell::kText &&
                 (columns_[other].kind != Cell::kEmpty || !columns_[other].title.text.empty());
        }).has_value();
    if (!has_others || column.kind == Cell::kText || column.kind == Cell::kStamp) return false;
    const TimeName name = read_name(column.title);
    if (column.kind != Cell::kNumber) return name.is_time && c == 0;
    // A capital T is as often a temperature.
    if (column.title.name == "T" && !name.unit) {
      const double first = column.numbers()[0];
      if (first != 0 && !epoch_unit(first)) return false;
    }
    if (name.is_time) return (c == 0 && name.unit) || mostly_rises(column.numbers());
    // Oscilloscopes' and LabVIEW's names for it.
    if (c == 0 && is_among(lower_case(column.title.name), " second x_value "))
      return mostly_rises(column.numbers());
    if (c > 0 || !column.title.text.empty()) return false;
    const std::vector<double> values = column.numbers();
    return options_.table.time_unit ||
           (epoch_unit(values[0]) && std::ranges::is_sorted(values) && values[0] < values.back());
  }

  Result<Choice> by_parts(const std::vector<uint32_t>& parts) const {
    options_.note(fmt::format("its clock is {} and the {} that go with it",
                              columns_[parts[0]].label(parts[0]),
                              counted(parts.size() - 1, "column")));
    return Choice({.kind = Kind::kParts, .columns = parts, .style = columns_[parts.back()].style});
  }

  Result<Choice> by_days(uint32_t days, uint32_t part) const {
    options_.note(fmt::format("its clock is {} with {}, in a spreadsheet's days",
                              columns_[days].label(days), columns_[part].label(part)));
    return Choice({.kind = Kind::kNumber,
                   .columns = {days, part},
                   .unit = *parse_time_unit("excel"),
                   .style = columns_[part].style,
                   .day_part = day_part_in(part).value_or(DayPart::kClock)});
  }

  void note_if_too_fine(const Column& column, TimeUnit unit) const {
    if (column.kind != Cell::kNumber || column.cells.size() < 2 || options_.rate) return;
    const std::vector<double> times = column.numbers();
    const double step = (times.back() - times.front()) / static_cast<double>(times.size() - 1) *
                        std::pow(10, unit.digits) * static_cast<double>(unit.factor);
    if (step <= 0 || step >= 100 || std::abs(step - std::round(step)) < 1e-3 * step) return;
    options_.note(
        fmt::format("its times are {:.4g} ns apart, and are rounded to whole ns; "
                    "--rate {:.0f} takes their place",
                    step, 1e9 / step));
  }

  Result<Choice> by_number(uint32_t c) const {
    const Column& column = columns_[c];
    const TimeName name = read_name(column.title);
    const double first = column.kind == Cell::kNumber ? column.numbers()[0] : 0;
    std::optional<TimeUnit> unit = options_.table.time_unit ? options_.table.time_unit : name.unit;
    const bool is_stated = unit.has_value();
    if (!unit) unit = epoch_unit(first);
    if (!unit && first >= 20'000 && first <= 60'000) {
      HARTLEY_ASSIGN(unit, serial_unit(c, name));
    }
    TimeColumns time{Kind::kNumber, {c}, false, 0, unit.value_or(TimeUnit()), column.style};
    time.is_relative = !time.unit.is_serial && !is_epoch(first, time.unit);
    // A table of no rows shows nothing but its title.
    if (column.cells.empty()) time.is_relative = is_stated;
    constexpr std::array<std::string_view, 4> kNames = {"ns", "us", "ms", "seconds"};
    const std::string_view counts = time.unit.is_serial    ? "a spreadsheet's days"
                                    : time.unit.digits > 9 ? "its unit"
                                                           : kNames[time.unit.digits / 3];
    options_.note(fmt::format(
        "its clock is {}, in {}{}{}", column.label(c), counts,
        time.is_relative || time.unit.is_serial ? "" : " since 1970",
        is_stated ? "" : "; --time-unit gives another unit, and --time none makes it a channel"));
    note_if_too_fine(column, time.unit);
    return Choice(time);
  }

  // Days since 1900 lie where seconds since midnight do.
  Result<std::optional<TimeUnit>> serial_unit(uint32_t c, const TimeName& name) const {
    const auto is_long = [](std::string_view cell) { return cell.size() > 12; };
    if (!name.is_date && std::ranges::none_of(columns_[c].cells, is_long))
      return std::optional<TimeUnit>();
    const std::vector<double> days = columns_[c].numbers();
    const auto is_on_minute = [](double day) {
      return std::abs(std::remainder(day * 1440, 1)) < 1e-4;
    };
    if (name.is_date || std::ranges::all_of(days, is_on_minute))
      return std::optional(*parse_time_unit("excel"));
    return error(
        Code::kUsage,
        "{} starts at {}, which may be seconds or a spreadsheet's date; give --time-unit s "
        "or --time-unit excel",
        columns_[c].label(c), quoted_text(columns_[c].cells[0]));
  }

  // Those of the head, and then some from evenly spaced places in the rest.
  Result<std::vector<Stamp>> sample_stamps(std::span<const uint32_t> chosen) const {
    constexpr uint64_t kPlaces = 256;
    std::vector<Stamp> stamps;
    const auto add = [&](const Fields& fields) {
      if (fields.size() <= std::ranges::max(chosen)) return;
      std::optional<Stamp> stamp = scan_stamp(fields[chosen[0]]);
      if (!stamp || stamp->is_plain()) return;
      if (chosen.size() > 1) stamp->of_day = scan_stamp(fields[chosen[1]]).value_or(Stamp()).of_day;
      stamps.push_back(*stamp);
    };
    for (const Line& line : head_.lines) add(line.fields);
    if (stamps.empty() || head_.is_all || !input_.size()) return stamps;
    const uint64_t start = input_.position() + head_.bytes;
    const uint64_t rest = *input_.size() - std::min(start, *input_.size());
    Bytes bytes(3 * head_.lines.back().text.size() + 256);
    Fields fields;
    for (uint64_t place = 0; place <= kPlaces && rest > bytes.size(); ++place) {
      HARTLEY_ASSIGN(const size_t count,
                     input_.read_at(start + (rest - bytes.size()) / kPlaces * place, bytes));
      const std::string_view text = text_of(bytes).substr(0, count);
      const size_t line = text.find_first_not_of("\r\n", text.find_first_of("\r\n"));
      if (line != std::string_view::npos && head_.splitter.split(text.substr(line), false, fields))
        add(fields);
    }
    return stamps;
  }

  // Rules out the orders that give the most dates that do not exist, and then those that make a
  // step over midnight into a leap of a month.
  static uint8_t possible_orders(std::span<const Stamp> stamps) {
    struct Trial {
      DateOrder order;
      size_t faults = 0;
      int64_t longest_days = 0;
    };
    std::vector<Trial> trials = {
        {DateOrder::kDayFirst}, {DateOrder::kMonthFirst}, {DateOrder::kYearFirst}};
    for (Trial& trial : trials) {
      std::optional<int64_t> before;
      for (const Stamp& stamp : stamps) {
        const std::optional<int64_t> time = stamp.civil(trial.order).instant({});
        trial.faults += time && stamp.allows(trial.order) ? 0 : 1;
        if (time && before) {
          trial.longest_days =
              std::max(trial.longest_days, std::abs(*time / kNanosPerDay - *before / kNanosPerDay));
        }
        before = time;
      }
    }
    const size_t fewest = std::ranges::min(trials, {}, &Trial::faults).faults;
    std::erase_if(trials, [&](const Trial& trial) { return trial.faults > fewest; });
    const int64_t shortest = std::ranges::min(trials, {}, &Trial::longest_days).longest_days;
    const bool is_timed =
        std::ranges::any_of(stamps, [](auto& s) { return s.of_day.value_or(0) != 0; });
    if (shortest == 1 && is_timed)
      std::erase_if(trials, [](const Trial& trial) { return trial.longest_days >= 27; });
    // Two digits of the year come first only where nothing else fits.
    if (trials.size() > 1 && trials.back().order == DateOrder::kYearFirst) trials.pop_back();
    uint8_t orders = 0;
    for (const Trial& trial : trials) orders |= 1U << static_cast<int>(trial.order);
    return orders;
  }

  Result<Choice> by_stamps(const std::vector<uint32_t>& chosen) const {
    const std::optional<Stamp> first = stamp_in(chosen[0]);
    TimeColumns time{.columns = chosen, .is_relative = first && !first->has_date()};
    HARTLEY_ASSIGN(const std::vector<Stamp> stamps, sample_stamps(chosen));
    const std::optional<DateOrder> given = options_.table.dates;
    time.orders = given ? 1U << static_cast<int>(*given) : possible_orders(stamps);
    std::string text = "its clock is " + columns_[chosen[0]].label(chosen[0]);
    if (chosen.size() > 1) {
      text += " with " + columns_[chosen[1]].label(chosen[1]);
      time.day_part = day_part_in(chosen[1]).value_or(DayPart::kClock);
      time.style = columns_[chosen[1]].style;
    }
    if (!stamps.empty() && std::has_single_bit(time.orders)) {
      text += fmt::format(", {}", name_of(static_cast<DateOrder>(std::countr_zero(time.orders))));
      if (!given && stamps[0].has_short_year) text += " (--dates gives another order)";
    }
    const bool names_zone = stamp_in(chosen.back()).value_or(Stamp()).east.has_value();
    if (!time.is_relative && !names_zone && options_.zone == Zone()) {
      for (const uint32_t c : chosen)
        time.zone = time.zone ? time.zone : zone_in(columns_[c].title);
      text += time.zone ? ", in the zone of its title" : ", as UTC; --timezone gives another zone";
    }
    options_.note(text);
    return Choice(time);
  }

  const std::span<const Column> columns_;
  const Head& head_;
  const Input& input_;
  const SourceOptions& options_;
};

}  // namespace

Result<Choice> choose_time(std::span<const Column> columns, const Head& head, const Input& input,
                           const SourceOptions& options) {
  return TimeChooser(columns, head, input, options).choose();
}

}  // namespace hartley::table
