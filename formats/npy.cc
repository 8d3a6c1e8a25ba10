#include "formats/npy.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "formats/description.h"
#include "formats/packed.h"
#include "formats/readers.h"
#include "kernels/codec/frame.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

constexpr std::string_view kMarker = "\x93NUMPY";
constexpr size_t kDictionaryLengthAt = 8;
constexpr size_t kLongestHeader = size_t{1} << 20;

struct Array {
  SampleType type = SampleType::kU8;
  bool is_big_endian = false;
  bool is_fortran = false;
  std::vector<uint64_t> shape;
};

// What follows a key in the header's dictionary.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  return colon == std::string_view::npos ? "" : trim(header.substr(colon + 1));
}

Result<Array> parse_header(std::string_view header) {
  Array array{.is_fortran = value_of(header, "fortran_order").starts_with("True")};
  const std::string_view descr = value_of(header, "descr");
  const std::string_view shape = value_of(header, "shape");
  if (descr.size() < 5 || !shape.starts_with('(') || shape.find(')') == std::string_view::npos)
    return error(Code::kInvalid, "its NPY header is malformed");
  if (descr[0] == '[') {
    return error(
        Code::kUnsupported,
        "it is an array of records; save a plain one, as structured_to_unstructured makes");
  }
  const std::string_view code = descr.substr(1, descr.find(descr[0], 1) - 1);
  const Result<SampleType> type = parse_sample_type(
      code.size() != 3 ? ""
                       : fmt::format("{}{}", code[1] == 'b' ? 'u' : code[1], 8 * (code[2] - '0')));
  if (!type.ok()) {
    return error(Code::kUnsupported,
                 "its values are {}; save integers, float32 or float64, and view complex ones as "
                 "two floats",
                 quoted_text(code));
  }
  array.type = *type;
  array.is_big_endian = code[0] == '>';
  for (std::string_view length : split(shape.substr(1, shape.find(')') - 1), ',')) {
    length = trim(length);
    if (length.ends_with('L')) length.remove_suffix(1);
    if (length.empty()) continue;
    const std::optional<uint64_t> count = parse_count(length);
    if (!count)
      return error(Code::kInvalid, "its NPY header has the length {}", quoted_text(length));
    array.shape.push_back(*count);
  }
  return array;
}

Result<Array> read_header(Input& input) {
  HARTLEY_ASSIGN(ByteView bytes, input.peek(kDictionaryLengthAt + sizeof(uint32_t)));
  if (bytes.size() < kDictionaryLengthAt + sizeof(uint32_t) || !text_of(bytes).starts_with(kMarker))
    return error(Code::kInvalid, "it does not start as an NPY file does");
  const uint8_t version = bytes[kMarker.size()];
  if (version < 1 || version > 3)
    return error(Code::kUnsupported, "NPY version {} is unknown", version);
  const size_t text_at = kDictionaryLengthAt + (version == 1 ? sizeof(uint16_t) : sizeof(uint32_t));
  const size_t length = version == 1 ? load<uint16_t>(&bytes[kDictionaryLengthAt])
                                     : load<uint32_t>(&bytes[kDictionaryLengthAt]);
  HARTLEY_ASSIGN(bytes, input.peek(text_at + std::min(length, kLongestHeader)));
  if (length > kLongestHeader || bytes.size() < text_at + length)
    return error(Code::kInvalid, "its NPY header is cut short or too long");
  input.skip(text_at + length);
  return parse_header(text_of(bytes.subspan(text_at, length)));
}

// Makes (..., height, width) or (..., height, width, channels) a row for each pixel.
Status flatten_images(Array& array, ImageShape image) {
  std::vector<uint64_t>& shape = array.shape;
  const auto has_sides = [&](size_t behind, uint64_t first, uint64_t second) {
    return shape.size() >= behind + 2 && shape.rbegin()[behind + 1] == first &&
           shape.rbegin()[behind] == second;
  };
  if (has_sides(0, image.height, image.width)) shape.push_back(1);
  if (!has_sides(1, image.height, image.width)) {
    if (shape.size() <= 2 && !has_sides(0, image.width, image.height)) return {};
    return error(Code::kUsage,
                 "its shape ({}) does not end in the height and the width of --image {}, and any "
                 "channels",
                 fmt::join(shape, ", "), image_text(image));
  }
  if (array.is_fortran)
    return error(Code::kUnsupported, "its images are in Fortran order; save them in C order");
  uint64_t rows = 1;
  for (const uint64_t length : std::span(shape).first(shape.size() - 1)) {
    if (__builtin_mul_overflow(rows, length, &rows))
      return error(Code::kInvalid, "its NPY header counts more values than a file can hold");
  }
  shape = {rows, shape.back()};
  return {};
}

// Each channel's samples lie together.
class PlanarSource final : public Source {
 public:
  PlanarSource(const Input& input, Description description, Packing packing, uint64_t rows)
      : reader_(input, {input.position(), rows * description.row_bytes(), packing}), rows_(rows) {
    description_ = std::move(description);
    expected_rows_ = rows;
    for (size_t c = 0; c < description_.channels.size(); ++c)
      offsets_.push_back(c * rows * packing.width);
  }

  Result<RowBlock> next() override {
    RowBlock block{end_, std::min<uint64_t>(rows_per_frame(description_), rows_ - end_.value)};
    if (block.rows > 0)
      HARTLEY_TRY(reader_.append_rows(0, offsets_, end_.value, block.rows, block.samples));
    end_ = block.end();
    return block;
  }

 private:
  RecordReader reader_;
  const uint64_t rows_;
  std::vector<uint64_t> offsets_;
  RowOffset end_;
};

Result<std::unique_ptr<Source>> open_array(Input& input, const SourceOptions& options) {
  HARTLEY_ASSIGN(Array array, read_header(input));
  if (options.image.pixels() > 0 && !options.axis)
    HARTLEY_TRY(flatten_images(array, options.image));
  if (array.shape.size() > 2) {
    return error(Code::kUnsupported,
                 "it has {} dimensions; reshape it to (rows, channels), or give --image for images",
                 array.shape.size());
  }
  const int axis = array.shape.size() == 2 ? options.axis.value_or(0) : 0;
  array.shape.resize(2, 1);
  const uint64_t rows = array.shape[axis];
  const uint64_t channels = array.shape[1 - axis];
  if (!options.axis && channels > std::max<uint64_t>(rows, 1)) {
    return error(Code::kUsage,
                 "its shape ({}, {}) would make more channels than rows; add --axis 1 if time runs "
                 "along the second axis, or else --axis 0",
                 rows, channels);
  }
  if (channels == 0 || channels > kMaxChannels)
    return error(Code::kLimit, "it has {} channels; there must be from 1 to {}", channels,
                 kMaxChannels);
  Description description{.type = array.type, .channels = std::vector<Channel>(channels)};
  const uint64_t left =
      input.size().value_or(0) - std::min(input.size().value_or(0), input.position());
  if (rows > left / description.row_bytes()) {
    return error(Code::kInvalid, "it is cut short: {} bytes do not hold its {} x {} values", left,
                 array.shape[0], array.shape[1]);
  }
  if (const uint64_t more = left - rows * description.row_bytes(); more > 0)
    options.note(fmt::format("skipped {} after its first array", counted(more, "byte")));
  const Packing packing{width_of(array.type), array.is_big_endian};
  if (array.is_fortran != (axis == 1))
    return {std::make_unique<PlanarSource>(input, std::move(description), packing, rows)};
  return {std::make_unique<PackedSource>(
      input, std::move(description), packing, rows, [&input](auto...) {
        return error(Code::kIo, "{} has become shorter while it was read", input.name());
      })};
}

// The header counts the rows. So it is written again at the end or, where that cannot be, the rows
// wait in a temporary file.
class NpySink final : public Sink {
 public:
  NpySink(Output& output, Description description, std::unique_ptr<Output> waiting)
      : output_(output), description_(std::move(description)), waiting_(std::move(waiting)) {}

  Status write(const RowBlock& block) override {
    rows_ += block.rows;
    return (waiting_ ? *waiting_ : output_).write(block.samples);
  }

  Status finish() override {
    const std::string header = npy_header(description_.type, rows_, description_.channel_count());
    if (!waiting_) return output_.rewrite_start(bytes_of(header));
    HARTLEY_TRY(output_.write(bytes_of(header)));
    HARTLEY_ASSIGN(const auto rows, waiting_->read_back(waiting_->name()));
    return rows->copy_to(output_);
  }

 private:
  Output& output_;
  const Description description_;
  const std::unique_ptr<Output> waiting_;
  uint64_t rows_ = 0;
};

}  // namespace

std::string npy_header(SampleType type, uint64_t rows, uint64_t columns) {
  constexpr size_t kTextAt = 10;
  constexpr size_t kBytes = 128;
  std::string header("\x93NUMPY\x01\x00\x00\x00", kTextAt);
  header += fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({}, {}), }}",
                        name_of(type)[0], width_of(type), rows, columns);
  header.resize(kBytes, ' ');
  header.back() = '\n';
  store(static_cast<uint16_t>(header.size() - kTextAt), &header[kDictionaryLengthAt]);
  return header;
}

Result<std::unique_ptr<Source>> open_npy_source(Input& input, const SourceOptions& options) {
  Result<std::unique_ptr<Source>> source = open_array(input, options);
  if (!source.ok()) return source.status().at(input.name());
  return source;
}

Result<std::unique_ptr<Sink>> open_npy_sink(Output& output, const Description& description) {
  std::unique_ptr<Output> waiting;
  if (output.draft().empty()) {
    HARTLEY_ASSIGN(waiting, Output::temporary());
  } else {
    HARTLEY_TRY(output.write(bytes_of(npy_header(description.type, 0, 0))));
  }
  return {std::make_unique<NpySink>(output, description, std::move(waiting))};
}

}  // namespace hartley
