#include "formats/source_flags.h"

#include <array>

#include "kernels/codec/frame.h"
#include "kernels/core/clock.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

Result<char> parse_separator(const std::string& text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text == "space") return ' ';
  if (text.size() == 1 && text.find_first_of("\"\r\n") == std::string::npos) return text[0];
  return error(Code::kUsage, "give one character, tab or space, not {}", quoted_text(text));
}

}  // namespace

Result<uint64_t> parse_option_count(std::string_view option, const std::string& text,
                                    uint64_t least, uint64_t most) {
  const std::optional<uint64_t> count = parse_count(text);
  if (count && *count >= least && *count <= most) return *count;
  return error(Code::kUsage, "{} must be a whole number from {} to {}, not {}", option, least, most,
               quoted_text(text));
}

Result<Zone> parse_zone_option(const std::string& name) {
  return name.empty() ? Zone() : from_option("--timezone", parse_zone(name));
}

std::vector<std::string> split_list(const std::string& text) {
  std::vector<std::string> items;
  if (text.empty()) return items;
  for (const std::string_view item : split(text, ',')) items.emplace_back(trim(item));
  return items;
}

Result<TableOptions> SourceFlags::parse_table() const {
  TableOptions table{.encoding = encoding,
                     .missing = missing,
                     .time = split_list(time),
                     .skips_bad_lines = skips_bad_lines};
  if (!separator.empty()) {
    HARTLEY_ASSIGN(table.separator, from_option("--separator", parse_separator(separator)));
  }
  if (!decimal.empty() && decimal != "." && decimal != ",")
    return error(Code::kUsage, "--decimal must be . or , and not {}", quoted_text(decimal));
  if (!decimal.empty()) table.decimal = decimal[0];
  if (!header_line.empty()) {
    HARTLEY_ASSIGN(table.header_line,
                   parse_option_count("--header-line", header_line, 0, INT32_MAX));
  }
  if (!skip_lines.empty()) {
    HARTLEY_ASSIGN(table.skip_lines, parse_option_count("--skip-lines", skip_lines, 0, INT64_MAX));
  }
  if (!time_unit.empty()) {
    HARTLEY_ASSIGN(table.time_unit, from_option("--time-unit", parse_time_unit(time_unit)));
  }
  if (!dates.empty()) {
    HARTLEY_ASSIGN(table.dates, from_option("--dates", parse_date_order(dates)));
  }
  return table;
}

Result<SourceOptions> SourceFlags::parse() const {
  SourceOptions options{.columns = split_list(columns)};
  HARTLEY_ASSIGN(options.zone, parse_zone_option(timezone));
  HARTLEY_ASSIGN(options.table, parse_table());
  if (!format.empty()) {
    HARTLEY_ASSIGN(options.format, from_option("--input-format", parse_format(format)));
  }
  if (!type.empty()) {
    HARTLEY_ASSIGN(options.type, from_option("--dtype", parse_sample_type(type)));
  }
  if (!channels.empty()) {
    HARTLEY_ASSIGN(options.channels, parse_option_count("--channels", channels, 1, kMaxChannels));
  }
  if (!rate.empty()) {
    HARTLEY_ASSIGN(options.rate, from_option("--rate", parse_rate(rate)));
  }
  if (axis == "-1" || axis == "-2") {
    options.axis = axis == "-1" ? 1 : 0;
  } else if (!axis.empty()) {
    HARTLEY_ASSIGN(options.axis, parse_option_count("--axis", axis, 0, 1));
  }
  if (!image.empty()) {
    HARTLEY_ASSIGN(options.image, from_option("--image", parse_image_shape(image)));
  }
  if (!start.empty()) {
    options.start = start == "now" ? wall_time() : parse_time(start, options.zone);
    if (!options.start)
      return error(Code::kUsage, "--start: {} is not a time such as 2026-01-31T12:00:00Z",
                   quoted_text(start));
  }
  return options;
}

std::span<const ReadingFlag> reading_flags() {
  static constexpr auto kFlags = std::to_array<ReadingFlag>({
      {"input-format", &SourceFlags::format},
      {"dtype", &SourceFlags::type},
      {"channels", &SourceFlags::channels},
      {"image", &SourceFlags::image},
      {"columns", &SourceFlags::columns},
      {"axis", &SourceFlags::axis},
      {"rate", &SourceFlags::rate},
      {"start", &SourceFlags::start},
      {"timezone", &SourceFlags::timezone},
      {"separator", &SourceFlags::separator},
      {"decimal", &SourceFlags::decimal},
      {"header-line", &SourceFlags::header_line},
      {"skip-lines", &SourceFlags::skip_lines},
      {"time", &SourceFlags::time},
      {"time-unit", &SourceFlags::time_unit},
      {"dates", &SourceFlags::dates},
      {"encoding", &SourceFlags::encoding},
  });
  return kFlags;
}

}  // namespace hartley
