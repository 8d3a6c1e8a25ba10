// The options that say how a file is to be read, and the opening of it.
#include "cli/options.h"

namespace hartley::cli {
namespace {

// Another source, whose reading shows on the terminal.
class ShownSource final : public Source {
 public:
  ShownSource(std::unique_ptr<Source> inner, const Input& input)
      : inner_(std::move(inner)), input_(input) {
    description_ = inner_->description();
    expected_rows_ = inner_->expected_rows();
  }

  Result<RowBlock> next() override {
    if (!line_) line_.emplace();
    HARTLEY_ASSIGN(RowBlock block, inner_->next());
    rows_ += block.rows;
    line_->show(rows_ * description_.row_bytes(), expected_rows_
                                                      ? share_of(rows_, expected_rows_)
                                                      : share_of(input_.position(), input_.size()));
    if (block.rows == 0) line_->clear();
    return block;
  }

  Result<std::vector<Annotation>> annotations() override { return inner_->annotations(); }

 private:
  const std::unique_ptr<Source> inner_;
  const Input& input_;
  std::optional<ProgressLine> line_;
  uint64_t rows_ = 0;
};

}  // namespace

void InputOptions::declare_table(Command& command) {
  Command tables = command.group("Tables, where the file should not decide");
  tables.option("--separator", "CHAR", separator, "Between fields: a character, tab or space");
  tables.option("--decimal", "CHAR", decimal, "The decimal mark: . or ,");
  tables.option("--header-line", "N", header_line, "The line that holds the names, or 0 for none");
  tables.option("--skip-lines", "N", skip_lines, "Lines to leave out at the start");
  tables.option("--missing", "TEXT", missing, "A value that stands for none, such as -9999");
  tables.option("--time", "A,B", time, "The clock's column, its date and time columns, or none");
  tables.option("--time-unit", "UNIT", time_unit,
                "Of a time that is a number: s, ms, us, ns, min, h, d or excel");
  tables.option("--dates", "ORDER", dates, "dmy, mdy or ymd");
  tables.option("--encoding", "NAME", encoding, "If not UTF-8 and unmarked, as in utf-16le or gbk");
  tables.flag("--skip-bad-lines", skips_bad_lines, "Leave out lines that cannot be read");
}

void InputOptions::declare(Command& command, bool required) {
  command.argument(required ? "INPUT" : "FILE", path,
                   "A table, WAV, FLAC, NPY, EDF, BDF, WFDB, .hty or raw file, or - for a pipe",
                   required);
  declare_reading(command);
}

void InputOptions::declare_shape(Command& command) {
  Command input = command.group("Input");
  input.option("--dtype", "T", type,
               "The sample type of raw input or of a table: u8, i8, ... i64, f32, f64");
  input.option("--channels", "N", channels, "The channels of raw input (default 1)");
  input.option("--columns", "A,B", columns, "The channels to take, by name or index");
  input.option("--axis", "N", axis, "The axis of an NPY array along which its rows lie");
  input.option("--image", "WxH", image, "The rows are the pixels of images this wide and high");
  input.option("--input-format", "FORMAT", format,
               "raw, csv, wav, flac, npy, edf, wfdb or hty, if the input should not decide");
  input.flag("-q,--quiet", is_quiet, "Do not say what was taken and skipped, nor show progress");
  declare_table(command);
}

void InputOptions::declare_reading(Command& command) {
  declare_shape(command);
  Command input = command.group("Input");
  input.option("--rate", "HZ", rate,
               "Rows per second, as in 360, 0.5 or 1/300; or one of a recording's rates");
  input.option("--start", "TIME", start,
               "The time of the first row, for input with a rate: RFC 3339 or now");
  declare_zone(input, timezone);
}

Result<std::vector<InputOptions::Opened>> InputOptions::open_parts(bool takes_all) const {
  HARTLEY_ASSIGN(SourceOptions options, parse());
  options.annotator = annotator;
  HARTLEY_ASSIGN(const std::shared_ptr<Input> input, Input::open(path));
  if (!is_quiet) {
    options.on_note = [name = input->name()](const std::string& note) {
      say("hartley: {}: {}", name, note);
    };
  }
  Sources sources(1);
  if (takes_all) {
    HARTLEY_ASSIGN(sources, open_sources(*input, options));
  } else {
    HARTLEY_ASSIGN(sources[0], open_source(*input, options));
  }
  std::vector<Opened> parts;
  for (std::unique_ptr<Source>& source : sources) {
    const std::string part = sources.size() > 1 ? part_name(source->description()) : "";
    if (!is_quiet) source = std::make_unique<ShownSource>(std::move(source), *input);
    parts.push_back({input, std::move(source), part});
  }
  return parts;
}

Result<InputOptions::Opened> InputOptions::open() const {
  HARTLEY_ASSIGN(std::vector<Opened> parts, open_parts(false));
  return std::move(parts[0]);
}

}  // namespace hartley::cli
