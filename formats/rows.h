// Rows in and out of files of any format.
#pragma once

#include "formats/io.h"
#include "formats/time_text.h"

namespace hartley {

enum class Format : uint8_t { kRaw, kCsv, kWav, kHty, kNpy };
Result<Format> parse_format(std::string_view name);
std::optional<Format> format_of_extension(std::string_view path);

// What the user says of an input.
struct SourceOptions {
  std::optional<Format> format;
  std::optional<SampleType> type;
  std::optional<uint32_t> channels;
  std::optional<Rate> rate;
  std::optional<int64_t> start;  // The time of the first row, on a rate clock.
  std::vector<std::string> columns;
  Zone zone = Zone::kUtc;
};

class Source {
 public:
  virtual ~Source() = default;

  const Description& description() const { return description_; }
  // What the reader decided that the user may not expect.
  const std::vector<std::string>& notes() const { return notes_; }

  // About a frame's worth of rows, or fewer if the input pauses. No rows mean the end. Blocks
  // follow each other, except where a .hty file has a hole.
  virtual Result<RowBlock> next() = 0;

 protected:
  Description description_;
  std::vector<std::string> notes_;
};

// Tells the format from the options, the first bytes and the name, in that order.
Result<std::unique_ptr<Source>> open_source(Input& input, const SourceOptions& options);

class Sink {
 public:
  virtual ~Sink() = default;

  virtual Status write(const RowBlock& block) = 0;
  // Rows that are in a frame. A .hty file takes it as it is.
  virtual Status write_frame(ByteView frame);
  virtual Status finish() { return {}; }
};

Result<std::unique_ptr<Sink>> open_sink(Output& output, Format format,
                                        const Description& description);

// A CSV field that a spreadsheet shows as this text, and never runs as a formula.
std::string csv_text(std::string_view text);

}  // namespace hartley
