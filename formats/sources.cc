// From an input to its sources: the format, the filters before it, and the user's choices after it.
#include <algorithm>
#include <filesystem>

#include "formats/description.h"
#include "formats/filters.h"
#include "formats/hty.h"
#include "formats/readers.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

using namespace std::string_view_literals;

constexpr size_t kMarkerBytes = 4;
constexpr size_t kSniffBytes = 256;

// What the sources of one input share.
struct Reading {
  SourceOptions options;
  Input* input;
  std::vector<std::unique_ptr<Input>> layers;

  // Takes the place of the input.
  Status go_on_with(Result<std::unique_ptr<Input>> layer) {
    HARTLEY_TRY(layer.status());
    input = layers.emplace_back(*std::move(layer)).get();
    return {};
  }
  Status give_size() { return input->size() ? Status() : go_on_with(input->spool()); }
};

// Another source, with the user's choice of channels, clock and image shape.
class AdjustedSource final : public Source {
 public:
  AdjustedSource(std::shared_ptr<const Reading> reading, std::unique_ptr<Source> inner)
      : reading_(std::move(reading)), inner_(std::move(inner)) {
    description_ = inner_->description();
    expected_rows_ = inner_->expected_rows();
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

  Status choose_image(ImageShape image) {
    ImageShape& own = description_.image;
    if (own.pixels() == 0) own = image;
    if (image.pixels() == 0 || image == own) return {};
    return error(Code::kUsage, "it has its own image shape ({}); drop --image", image_text(own));
  }

  Result<RowBlock> next() override {
    HARTLEY_ASSIGN(RowBlock block, inner_->next());
    if (!channels_.empty()) select_channels(block, inner_->description(), channels_);
    if (!start_ || block.rows == 0) return block;
    if (!first_) first_ = {block.first, block.time_of(description_.clock, block.first)};
    std::vector<Anchor>& anchors = block.marks.anchors;
    std::erase_if(anchors, [&](const Anchor& anchor) { return anchor.offset <= first_->offset; });
    if (anchors.empty() || anchors[0].offset > block.first)
      anchors.insert(anchors.begin(), *first_);
    for (Anchor& anchor : anchors) {
      const __int128_t moved = __int128_t{anchor.time} - first_->time + *start_;
      anchor.time = static_cast<int64_t>(moved);
      if (anchor.time != moved) return error(Code::kUsage, "--start puts times past the year 2261");
    }
    return block;
  }

  Result<std::vector<Annotation>> annotations() override { return inner_->annotations(); }

 private:
  const std::shared_ptr<const Reading> reading_;
  const std::unique_ptr<Source> inner_;
  std::vector<uint32_t> channels_;
  std::optional<int64_t> start_;
  std::optional<Anchor> first_;  // The first row, on the inner clock.
};

bool is_text(ByteView bytes) {
  return std::ranges::none_of(bytes, [](uint8_t c) { return c < ' ' && std::isspace(c) == 0; });
}

// Whether the bytes are text whose second line holds only numbers and times.
bool looks_like_table(ByteView bytes) {
  const std::vector<std::string_view> lines = split(text_of(bytes), '\n');
  return lines.size() > 2 && lines[1].find_first_of("0123456789") != std::string_view::npos &&
         lines[1].find_first_not_of("0123456789+-.eE:TZ,;\t \r") == std::string_view::npos &&
         is_text(bytes);
}

// A live pipe is not waited for beyond its marker.
Result<ByteView> sniff(Input& input) {
  HARTLEY_ASSIGN(ByteView bytes, input.peek(input.size() ? kSniffBytes : kMarkerBytes));
  if (text_of(bytes).starts_with("0   ")) {
    HARTLEY_ASSIGN(bytes, input.peek(kSniffBytes));
  }
  return bytes.first(std::min(bytes.size(), kSniffBytes));
}

std::optional<Format> format_of_marker(std::string_view head) {
  if (head.starts_with(text_of(kHtyMarker))) return Format::kHty;
  for (const std::string_view marker : {"RIFF"sv, "RIFX"sv, "RF64"sv, "BW64"sv, "riff."sv}) {
    if (head.starts_with(marker)) return Format::kWav;
  }
  if (head.starts_with("fLaC")) return Format::kFlac;
  if (head.starts_with("\x93NUM")) return Format::kNpy;
  const bool is_edf = head.starts_with("0       ") && head.size() == kSniffBytes &&
                      head.find_first_of("\r\n") == std::string_view::npos && head[170] == '.';
  if (is_edf || head.starts_with("\xFF"
                                 "BIO"))
    return Format::kEdf;
  return std::nullopt;
}

Status refuse_container(const Input& input, std::string_view head) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kKnown = {
      {{"PK\x03\x04", "a zip archive, such as .xlsx or .npz"},
       {"\xD0\xCF\x11\xE0", "an .xls workbook"},
       {"\x89HDF", "HDF5"},
       {"MATLAB 5.0 MAT", "a MATLAB file"},
       {"MATLAB 7.3 MAT", "a MATLAB file"},
       {"PAR1\x15", "Parquet"},
       {"\xFD"
        "7zXZ",
        "packed by xz"},
       {"\x28\xB5\x2F\xFD", "packed by zstd"}}};
  for (const auto& [marker, what] : kKnown) {
    if (!head.starts_with(marker)) continue;
    return error(Code::kUnsupported, "{} is {}; unpack it, or save its samples as CSV or NPY",
                 input.name(), what);
  }
  return {};
}

// The header of the WFDB record whose samples the input holds.
std::optional<std::string> header_beside(const Input& input) {
  std::filesystem::path path = input.path();
  if (path.extension() != ".dat") return std::nullopt;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path.replace_extension(".hea"), ignored))
    return std::nullopt;
  return path.string();
}

Result<Format> choose_format(Input& input, std::string_view name, const SourceOptions& options) {
  if (options.format) return *options.format;
  const std::optional<Format> named = format_of_extension(name);
  // A type makes the input raw, unless its name says otherwise.
  if (options.type && !named && width_of(*options.type) > 1) {
    HARTLEY_ASSIGN(const ByteView first, input.peek(1));
    if (looks_like_table(first.first(std::min(first.size(), kSniffBytes)))) {
      return error(Code::kUsage,
                   "{} looks like a table, but --dtype would read its bytes as samples; add "
                   "--input-format csv or raw",
                   input.name());
    }
  }
  if (options.type && (!named || named == Format::kRaw)) return Format::kRaw;
  if (header_beside(input)) return Format::kWfdb;
  HARTLEY_ASSIGN(const ByteView head, sniff(input));
  if (const std::optional<Format> marked = format_of_marker(text_of(head))) return *marked;
  HARTLEY_TRY(refuse_container(input, text_of(head)));
  if (named) return *named;
  const bool is_encoded = marked_encoding(head) || !options.table.encoding.empty();
  return is_encoded || is_text(head) ? Format::kCsv : Format::kRaw;
}

// Raw samples may start with gzip's marker by chance, so for them only the name counts.
Result<Format> unpack_and_choose(Reading& reading) {
  const SourceOptions& options = reading.options;
  std::string name = lower_case(reading.input->name());
  const bool is_named = name.ends_with(".gz");
  if (is_named) name.resize(name.size() - 3);
  if (is_named || !options.type || options.format.value_or(Format::kRaw) != Format::kRaw) {
    HARTLEY_ASSIGN(const ByteView head, reading.input->peek(3));
    if (text_of(head).starts_with("\x1F\x8B\x08") && options.format != Format::kRaw)
      HARTLEY_TRY(reading.go_on_with(gunzip(*reading.input)));
  }
  return choose_format(*reading.input, name, options);
}

Result<std::unique_ptr<Source>> open_one(Reading& reading, Format format) {
  const SourceOptions& options = reading.options;
  if (format == Format::kRaw) return open_raw_source(*reading.input, options);
  if (format == Format::kHty) return open_hty_source(*reading.input, options);
  if (is_table(format)) {
    HARTLEY_ASSIGN(const ByteView head, reading.input->peek(kMarkerBytes));
    const std::string encoding = marked_encoding(head).value_or(options.table.encoding);
    if (!encoding.empty()) HARTLEY_TRY(reading.go_on_with(to_utf8(*reading.input, encoding)));
    return open_table_source(*reading.input, options);
  }
  if (format == Format::kWav) {
    HARTLEY_ASSIGN(std::unique_ptr<Source> plain, open_wav_source(*reading.input, options));
    if (plain) return plain;
  }
  HARTLEY_TRY(reading.give_size());
  return format == Format::kNpy ? open_npy_source(*reading.input, options)
                                : open_sound_source(*reading.input, options);
}

Result<Sources> open_all(Reading& reading, Format format) {
  if (format == Format::kEdf) {
    HARTLEY_TRY(reading.give_size());
    return open_edf_sources(*reading.input, reading.options);
  }
  if (format == Format::kWfdb) {
    if (const auto header = header_beside(*reading.input))
      HARTLEY_TRY(reading.go_on_with(Input::open(*header)));
    return open_wfdb_sources(*reading.input, reading.options);
  }
  Sources sources;
  HARTLEY_ASSIGN(sources.emplace_back(), open_one(reading, format));
  return sources;
}

// "i16 x 2, 360 Hz: MLII (mV), V5 (mV)".
std::string summary_of(const Description& description) {
  constexpr size_t kMostNames = 6;
  std::string text = shape_of(description);
  for (size_t c = 0; c < std::min(description.channels.size(), kMostNames); ++c) {
    const Channel& channel = description.channels[c];
    if (channel.name.empty() && c == 0) return text;
    text += (c == 0 ? ": " : ", ") + printable(description.channel_name(c));
    if (!channel.unit.empty()) text += " (" + printable(channel.unit) + ")";
  }
  if (description.channels.size() > kMostNames)
    text += fmt::format(" and {} more", description.channels.size() - kMostNames);
  return text;
}

Result<Sources> open_adjusted(Input& input, const SourceOptions& options, size_t most) {
  const auto reading = std::make_shared<Reading>(Reading{options, &input});
  HARTLEY_ASSIGN(const Format format, unpack_and_choose(*reading));
  HARTLEY_ASSIGN(Sources sources, open_all(*reading, format));
  for (size_t i = most; i < sources.size(); ++i) {
    const Description& other = sources[i]->description();
    options.note(fmt::format("skipped {}; --rate {} takes that instead", summary_of(other),
                             format_rate(other.clock.rate)));
  }
  sources.resize(std::min(sources.size(), most));
  const bool has_chosen = is_table(format) || format == Format::kEdf || format == Format::kWfdb;
  for (std::unique_ptr<Source>& source : sources) {
    const Description& found = source->description();
    if (options.type.value_or(found.type) != found.type ||
        options.channels.value_or(found.channel_count()) != found.channel_count()) {
      return error(Code::kUsage,
                   "{} describes itself as {}; drop --dtype and --channels, or add --input-format "
                   "raw to read its bytes",
                   input.name(), shape_of(found));
    }
    auto adjusted = std::make_unique<AdjustedSource>(reading, std::move(source));
    if (!options.columns.empty() && !has_chosen)
      HARTLEY_TRY(adjusted->choose_columns(options.columns).at(input.name()));
    HARTLEY_TRY(adjusted->choose_clock(options).at(input.name()));
    HARTLEY_TRY(adjusted->choose_image(options.image).at(input.name()));
    HARTLEY_TRY(check_description(adjusted->description()).at(input.name()));
    if (format != Format::kRaw && format != Format::kHty)
      options.note("took " + summary_of(adjusted->description()));
    source = std::move(adjusted);
  }
  return sources;
}

}  // namespace

Result<Sources> open_sources(Input& input, const SourceOptions& options) {
  return open_adjusted(input, options, SIZE_MAX);
}

Result<std::unique_ptr<Source>> open_source(Input& input, const SourceOptions& options) {
  HARTLEY_ASSIGN(Sources sources, open_adjusted(input, options, 1));
  return std::move(sources[0]);
}

std::string part_name(const Description& description) {
  return fmt::format("{:.12g}Hz", description.clock.rate.hertz());
}

}  // namespace hartley
