// Rows in and out of files of any format.
#pragma once

#include "formats/io.h"
#include "formats/stamp.h"
#include "hartley/history.h"

namespace hartley {

struct Loss;

enum class Format : uint8_t { kRaw, kCsv, kTsv, kWav, kHty, kNpy, kFlac, kEdf, kWfdb };
Result<Format> parse_format(std::string_view name);
// A .gz at the end is not looked past.
std::optional<Format> format_of_extension(std::string_view path);
constexpr bool is_table(Format format) { return format == Format::kCsv || format == Format::kTsv; }

// What a number in a table's time column counts: 10^`digits` ns, or a spreadsheet's days.
struct TimeUnit {
  int digits = 9;
  int64_t factor = 1;
  bool is_serial = false;

  bool operator==(const TimeUnit&) const = default;
};
// s, ms, us, ns, min, h, d, their longer spellings, or excel.
Result<TimeUnit> parse_time_unit(std::string_view name);

// What the user says of a table. Each overrides what the reader would find.
struct TableOptions {
  std::string encoding;
  std::optional<char> separator;  // A space stands for any run of spaces and tabs.
  std::optional<char> decimal;
  uint64_t skip_lines = 0;
  std::optional<uint64_t> header_line;  // From 1; 0 says that there is none.
  std::vector<std::string> missing;
  std::vector<std::string> time;  // The clock's columns, or "none".
  std::optional<TimeUnit> time_unit;
  std::optional<DateOrder> dates;
  bool skips_bad_lines = false;
};

// What the user says of an input.
struct SourceOptions {
  std::optional<Format> format;
  std::optional<SampleType> type;
  std::optional<uint32_t> channels;
  std::optional<Rate> rate;      // Gives a clock, or chooses among a file's.
  std::optional<int64_t> start;  // The time of the first row, on a rate clock.
  std::vector<std::string> columns;
  std::optional<int> axis;  // That of an array's rows.
  ImageShape image;
  Zone zone;
  TableOptions table;
  std::string annotator;  // A WFDB annotation file's extension. Empty is "atr", if that is there.
  // Hears what the reader took and what it skipped, also while rows are read.
  std::function<void(const std::string&)> on_note;

  void note(const std::string& text) const {
    if (on_note) on_note(text);
  }
};

class Source {
 public:
  virtual ~Source() = default;

  const Description& description() const { return description_; }
  // How many rows are to come in all, if a header says so.
  std::optional<uint64_t> expected_rows() const { return expected_rows_; }

  // About a frame's worth of rows, or fewer if the input pauses. No rows mean the end. Blocks
  // follow each other, except where a .hty file has a hole.
  virtual Result<RowBlock> next() = 0;
  // Those of an EDF+ file or a WFDB record, in this source's rows and channels, by their first
  // rows. They are read when they are asked for, and what is malformed is left out with a note.
  virtual Result<std::vector<Annotation>> annotations() { return std::vector<Annotation>(); }

 protected:
  Description description_;
  std::optional<uint64_t> expected_rows_;
};

using Sources = std::vector<std::unique_ptr<Source>>;

// One source for each rate that the input has, the one with the most samples first. The format is
// told from the options, the first bytes and the name, in that order. The input outlives them.
Result<Sources> open_sources(Input& input, const SourceOptions& options);
// The first of those, with a note of the others.
Result<std::unique_ptr<Source>> open_source(Input& input, const SourceOptions& options);
// What tells one of several from the others, as in "256Hz". It fits a stream's or a file's name.
std::string part_name(const Description& description);

class Sink {
 public:
  virtual ~Sink() = default;

  virtual Status write(const RowBlock& block) = 0;
  // Rows that are in a frame. A .hty file takes it as it is.
  virtual Status write_frame(ByteView frame);
  virtual Status finish() { return {}; }
};

// Samples as they are stored, or as f64 in their units: gain * sample + zero.
enum class Values : uint8_t { kStored, kPhysical };
bool is_calibrated(const Description& description);

Result<std::unique_ptr<Sink>> open_sink(Output& output, Format format,
                                        const Description& description,
                                        Values values = Values::kStored);

// A CSV field that a spreadsheet shows as this text, and never runs as a formula.
std::string csv_text(std::string_view text);

}  // namespace hartley
