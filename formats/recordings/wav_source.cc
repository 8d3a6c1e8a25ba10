// WAV of PCM or floats in, never rescaled. libsndfile would need to seek, and refuses 64-bit PCM
// and more than 1,024 channels.
#include <algorithm>

#include "formats/packed.h"
#include "formats/readers.h"
#include "kernels/core/bytes.h"
#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley {
namespace {

constexpr uint64_t kMostHeaderBytes = uint64_t{16} << 20;
constexpr size_t kChunkHeadBytes = 8;
constexpr uint32_t kPcm = 1;
constexpr uint32_t kFloat = 3;
constexpr uint32_t kExtensible = 0xFFFE;
// Writers to a pipe cannot know the length, and give one of about this or more.
constexpr uint64_t kLeastUnknownLength = 0x7FFF'0000;

struct Header {
  bool is_big_endian = false;
  uint32_t encoding = 0;
  uint32_t channels = 0;
  uint32_t rate = 0;
  uint32_t row_bytes = 0;
  uint32_t bits = 0;
  std::optional<uint64_t> long_length;  // RF64's.
  uint64_t data_at = 0;
  uint64_t data_bytes = 0;

  template <typename T>
  T number(ByteView bytes, size_t at) const {
    T value = 0;
    unpack(bytes.subspan(at, sizeof value), {sizeof value, is_big_endian},
           reinterpret_cast<uint8_t*>(&value), 0);
    return value;
  }

  void take_format(ByteView body) {
    encoding = number<uint16_t>(body, 0);
    channels = number<uint16_t>(body, 2);
    rate = number<uint32_t>(body, 4);
    row_bytes = number<uint16_t>(body, 12);
    bits = number<uint16_t>(body, 14);
    if (encoding == kExtensible && body.size() >= 28) encoding = number<uint32_t>(body, 24);
  }
};

Result<Header> peek_header(Input& input) {
  constexpr size_t kFirstChunk = 12;
  HARTLEY_ASSIGN(ByteView bytes, input.peek(kFirstChunk));
  if (text_of(bytes).starts_with("riff")) return Header();
  if (bytes.size() < kFirstChunk || text_of(bytes.subspan(8, 4)) != "WAVE")
    return error(Code::kInvalid, "it does not start as a WAV file does");
  Header header{.is_big_endian = bytes[3] == 'X'};
  for (uint64_t at = kFirstChunk; at <= kMostHeaderBytes;) {
    HARTLEY_ASSIGN(bytes, input.peek(at + kChunkHeadBytes));
    if (bytes.size() < at + kChunkHeadBytes)
      return error(Code::kInvalid, "it ends before its samples begin");
    const std::string name(text_of(bytes.subspan(at, 4)));
    const uint64_t length = header.number<uint32_t>(bytes, at + 4);
    at += kChunkHeadBytes;
    if (name == "data") {
      if (header.channels == 0)
        return error(Code::kInvalid, "it gives no format before its samples");
      header.data_at = at;
      header.data_bytes = length == UINT32_MAX ? header.long_length.value_or(length) : length;
      return header;
    }
    HARTLEY_ASSIGN(bytes, input.peek(at + std::min(length, kMostHeaderBytes)));
    const ByteView body = bytes.subspan(at, std::min<uint64_t>(length, bytes.size() - at));
    if (name == "fmt " && body.size() >= 16) header.take_format(body);
    if (name == "ds64" && body.size() >= 16) header.long_length = header.number<uint64_t>(body, 8);
    at += length + length % 2;
  }
  return error(Code::kLimit, "its samples do not begin in its first 16 MiB");
}

Result<SampleType> type_of(const Header& header, uint32_t width) {
  if (header.encoding == kFloat && (width == 4 || width == 8))
    return width == 4 ? SampleType::kF32 : SampleType::kF64;
  if (header.encoding == kPcm && width >= 1 && width <= 4)
    return width == 1 ? SampleType::kU8 : width == 2 ? SampleType::kI16 : SampleType::kI32;
  if (header.encoding == kPcm && width == 8) return SampleType::kI64;
  return error(Code::kUnsupported, "its samples have {} bits, which no sample type has", 8 * width);
}

bool starts_chunk(std::string_view text) {
  return text.starts_with("ID3") || text.starts_with("TAG") ||
         (text.size() >= 4 && std::ranges::all_of(text.substr(0, 4), [](char c) {
            return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == ' ' || c == '_';
          }));
}

// None stands for all that there is. A recorder that stops short leaves a header that counts no
// samples, or too many.
Result<std::optional<uint64_t>> sample_bytes(Input& input, const Header& header,
                                             const SourceOptions& options) {
  const uint64_t counted_bytes = header.data_bytes;
  if (counted_bytes == 0) {
    HARTLEY_ASSIGN(const ByteView next, input.peek(4));
    if (next.empty() || text_of(next).starts_with("LIST")) return std::optional<uint64_t>(0);
    options.note("its header counts no samples, so it is read to its end");
    return std::optional<uint64_t>();
  }
  const bool may_be_unknown = counted_bytes >= kLeastUnknownLength && !header.long_length;
  if (!input.size()) return may_be_unknown ? std::nullopt : std::optional(counted_bytes);
  const uint64_t left = *input.size() - std::min(*input.size(), header.data_at);
  if (counted_bytes == UINT32_MAX) return std::optional<uint64_t>();
  if (left <= counted_bytes || left - counted_bytes < kChunkHeadBytes)
    return std::optional(counted_bytes);
  std::array<uint8_t, 5> after{};
  HARTLEY_TRY(input.read_at(header.data_at + counted_bytes, after).status());
  if (starts_chunk(text_of(after)) || starts_chunk(text_of(after).substr(1)))
    return std::optional(counted_bytes);
  if (may_be_unknown || static_cast<uint32_t>(left) == counted_bytes) {
    options.note("it has more samples than its header can count, so it is read to its end");
    return std::optional<uint64_t>();
  }
  options.note(fmt::format("skipped {} that follow the samples which its header counts",
                           counted(left - counted_bytes, "byte")));
  return std::optional(counted_bytes);
}

Result<std::unique_ptr<Source>> open_wav(Input& input, const SourceOptions& options) {
  HARTLEY_ASSIGN(const Header header, peek_header(input));
  if (header.encoding != kPcm && header.encoding != kFloat) return std::unique_ptr<Source>();
  if (header.channels > kMaxChannels)
    return error(Code::kLimit, "it has {} channels; the limit is {}", header.channels,
                 kMaxChannels);
  // The bits may be fewer than their container has, and some writers get a row's length wrong.
  const uint32_t least_width = ceil_div(header.bits, 8U);
  const uint32_t width = header.row_bytes % header.channels == 0
                             ? std::max(header.row_bytes / header.channels, least_width)
                             : least_width;
  Description description{.channels = std::vector<Channel>(header.channels),
                          .clock = {Clock::Kind::kRate, {header.rate, 1}, true}};
  HARTLEY_ASSIGN(description.type, type_of(header, width));
  if (width == 3) description.labels[kWavBitsLabel] = "24";
  input.skip(header.data_at);
  HARTLEY_ASSIGN(const std::optional<uint64_t> bytes, sample_bytes(input, header, options));
  std::optional<uint64_t> rows;
  if (bytes) rows = *bytes / (uint64_t{width} * header.channels);
  const auto on_end = [&options, rows](uint64_t found, size_t left_over) {
    if (rows) {
      options.note(fmt::format("it is cut short: {} of its {} rows are there", found, *rows));
    } else if (left_over > 0) {
      options.note("it is cut short in its last row, which is skipped");
    }
    return Status();
  };
  return {std::make_unique<PackedSource>(input, std::move(description),
                                         Packing{width, header.is_big_endian}, rows, on_end)};
}

}  // namespace

Result<std::unique_ptr<Source>> open_wav_source(Input& input, const SourceOptions& options) {
  Result<std::unique_ptr<Source>> source = open_wav(input, options);
  if (!source.ok()) return source.status().at(input.name());
  return source;
}

}  // namespace hartley
