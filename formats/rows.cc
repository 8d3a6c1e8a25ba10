#include "formats/rows.h"

#include <algorithm>

#include "formats/description.h"
#include "formats/hty.h"
#include "formats/readers.h"
#include "kernels/codec/frame_cpu.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

constexpr std::array<std::string_view, 5> kFormatNames = {"raw", "csv", "wav", "hty", "npy"};
constexpr size_t kSniffBytes = 12;

Status no_npy() {
  return error(Code::kUnsupported, "NPY files are not supported; use raw, csv or wav");
}

class HtySource final : public Source {
 public:
  explicit HtySource(HtyReader reader) : reader_(std::move(reader)) {
    description_ = reader_.description();
  }

  Result<RowBlock> next() override {
    HARTLEY_ASSIGN(const auto frame, reader_.next());
    if (!frame) return RowBlock();
    Result<RowBlock> block = decode_frame(frame->bytes, scratch_);
    if (!block.ok()) return at_frame(block.status(), frame->place);
    return block;
  }

 private:
  HtyReader reader_;
  Scratch scratch_;
};

// Another source, with the user's choice of channels and clock.
class AdjustedSource final : public Source {
 public:
  explicit AdjustedSource(std::unique_ptr<Source> inner) : inner_(std::move(inner)) {
    description_ = inner_->description();
    notes_ = inner_->notes();
  }

  Status choose_columns(std::span<const std::string> columns) {
    HARTLEY_ASSIGN(channels_, find_channels(channel_names(description_), columns));
    description_ = select_channels(description_, channels_);
    return {};
  }

  Status choose_clock(const SourceOptions& options) {
    Clock& clock = description_.clock;
    if (options.rate && clock.kind == Clock::Kind::kNone)
      clock = {Clock::Kind::kRate, *options.rate, true};
    if (options.rate && clock.rate != *options.rate) {
      return error(Code::kUsage, "it has its own clock ({}); drop --rate", describe(clock));
    }
    if (options.start && (clock.kind != Clock::Kind::kRate || !clock.relative)) {
      return error(Code::kUsage, "--start needs an input with a rate and no times of its own");
    }
    start_ = options.start;
    if (start_) clock.relative = false;
    return {};
  }

  Result<RowBlock> next() override {
    HARTLEY_ASSIGN(RowBlock block, inner_->next());
    if (!channels_.empty()) select_channels(block, inner_->description(), channels_);
    if (start_ && !anchor_) anchor_ = {block.first, *start_};
    if (anchor_) block.marks.anchors = {*anchor_};
    return block;
  }

 private:
  std::unique_ptr<Source> inner_;
  std::vector<uint32_t> channels_;
  std::optional<int64_t> start_;
  std::optional<Anchor> anchor_;
};

bool is_text(ByteView bytes) {
  return std::ranges::none_of(bytes, [](uint8_t c) { return c < ' ' && std::isspace(c) == 0; });
}

// Whether the bytes are text whose second line holds only numbers and times.
bool looks_like_table(ByteView bytes) {
  const std::vector<std::string_view> lines =
      split(text_of(bytes.first(std::min(bytes.size(), kSniffBytes))), '\n');
  return lines.size() > 2 && lines[1].find_first_of("0123456789") != std::string_view::npos &&
         lines[1].find_first_not_of("0123456789+-.eE:TZ,;\t \r") == std::string_view::npos &&
         is_text(bytes);
}

Result<Format> choose_format(Input& input, const SourceOptions& options) {
  if (options.format) return *options.format;
  const std::optional<Format> named = format_of_extension(input.name());
  // A type makes the input raw, unless its name says that it is a table.
  if (options.type && !named && width_of(*options.type) > 1) {
    HARTLEY_ASSIGN(const ByteView first, input.peek(1));
    if (looks_like_table(first)) {
      return error(Code::kUsage,
                   "{} looks like a table, but --dtype would read its bytes as samples; add "
                   "--input-format csv or raw",
                   input.name());
    }
  }
  if (options.type && (!named || named == Format::kRaw)) return Format::kRaw;
  HARTLEY_ASSIGN(const ByteView bytes, input.peek(input.size() ? kSniffBytes : kHtyMarker.size()));
  const std::string_view head = text_of(bytes);
  if (head.starts_with(text_of(kHtyMarker))) return Format::kHty;
  if (head.starts_with("RIFF") || head.starts_with("RF64")) return Format::kWav;
  if (head.starts_with("\x93NUM")) return Format::kNpy;
  if (head.starts_with("\xFF\xFE") && named == Format::kCsv) {
    return error(Code::kUnsupported, "{} is UTF-16 text; save it as UTF-8", input.name());
  }
  if (named) return *named;
  return is_text(bytes) ? Format::kCsv : Format::kRaw;
}

Result<std::unique_ptr<Source>> open_format(Input& input, Format format,
                                            const SourceOptions& options) {
  if (format == Format::kRaw) return open_raw_source(input, options);
  if (format == Format::kCsv) return open_csv_source(input, options);
  if (format == Format::kWav) return open_wav_source(input);
  if (format == Format::kNpy) return no_npy().at(input.name());
  HARTLEY_ASSIGN(HtyReader reader, HtyReader::open(input));
  return {std::make_unique<HtySource>(std::move(reader))};
}

// Rows come out in frames as the encoder would cut them from a file of the same rows.
class HtySink final : public Sink {
 public:
  HtySink(Output& output, Description description)
      : description_(std::move(description)), writer_(output, description_) {}

  Status write(const RowBlock& block) override {
    if (held_.end() != block.first) HARTLEY_TRY(write_held());
    for (RowOffset at = block.first; at < block.end();) {
      const RowOffset stop =
          std::min(block.end(), at + (rows_per_frame(description_) - held_.rows));
      extend(held_, slice(block, std::exchange(at, stop), stop));
      if (held_.rows == rows_per_frame(description_)) HARTLEY_TRY(write_held());
    }
    return {};
  }

  Status write_frame(ByteView frame) override {
    HARTLEY_TRY(write_held());
    return writer_.write(frame);
  }

  Status finish() override {
    HARTLEY_TRY(write_held());
    return writer_.finish();
  }

 private:
  Status write_held() {
    const RowBlock rows = std::exchange(held_, {});
    if (rows.rows == 0) return {};
    return writer_.write(encode_frame(frame_input(description_, Codec().chain, rows), scratch_));
  }

  const Description description_;
  HtyWriter writer_;
  RowBlock held_;
  Scratch scratch_;
};

}  // namespace

Status Sink::write_frame(ByteView frame) {
  Scratch scratch;
  HARTLEY_ASSIGN(const RowBlock rows, decode_frame(frame, scratch));
  return write(rows);
}

Result<Format> parse_format(std::string_view name) {
  const auto* found = std::ranges::find(kFormatNames, name);
  if (found == kFormatNames.end()) return unknown_name("format", name, kFormatNames);
  return static_cast<Format>(found - kFormatNames.begin());
}

std::optional<Format> format_of_extension(std::string_view path) {
  const size_t dot = path.rfind('.');
  if (dot == std::string_view::npos) return std::nullopt;
  std::string extension(path.substr(dot + 1));
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (extension == "tsv") return Format::kCsv;
  if (extension == "bin") return Format::kRaw;
  const Result<Format> format = parse_format(extension);
  return format.ok() ? std::optional(*format) : std::nullopt;
}

Result<std::unique_ptr<Source>> open_source(Input& input, const SourceOptions& options) {
  HARTLEY_ASSIGN(const Format format, choose_format(input, options));
  HARTLEY_ASSIGN(std::unique_ptr<Source> inner, open_format(input, format, options));
  const Description& found = inner->description();
  if (options.type.value_or(found.type) != found.type ||
      options.channels.value_or(found.channel_count()) != found.channel_count()) {
    return error(Code::kUsage,
                 "{} describes itself as {}; drop --dtype and --channels, or add --input-format "
                 "raw to read its bytes",
                 input.name(), shape_of(found));
  }
  auto source = std::make_unique<AdjustedSource>(std::move(inner));
  // A table picks its own columns, since those left out need not hold numbers.
  if (!options.columns.empty() && format != Format::kCsv) {
    HARTLEY_TRY(source->choose_columns(options.columns).at(input.name()));
  }
  HARTLEY_TRY(source->choose_clock(options).at(input.name()));
  HARTLEY_TRY(check_description(source->description()).at(input.name()));
  return {std::move(source)};
}

Result<std::unique_ptr<Sink>> open_sink(Output& output, Format format,
                                        const Description& description) {
  if (format == Format::kRaw) return open_raw_sink(output);
  if (format == Format::kCsv) return open_csv_sink(output, description);
  if (format == Format::kWav) return open_wav_sink(output, description);
  if (format == Format::kNpy) return no_npy();
  return {std::make_unique<HtySink>(output, description)};
}

}  // namespace hartley
