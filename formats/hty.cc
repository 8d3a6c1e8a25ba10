#include "formats/hty.h"

#include <algorithm>

#include "formats/description.h"
#include "kernels/codec/frame_layout.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

constexpr uint8_t kVersion = 1;
constexpr size_t kVersionAt = 4;
constexpr size_t kFlagsAt = 5;
constexpr size_t kLengthAt = 6;
constexpr size_t kMostHeaderBytes = size_t{16} << 20;
// The trailer is this and the number of frames.
constexpr std::array<uint8_t, 4> kTrailerMarker = {0xF8, 'H', 'T', 'E'};
constexpr size_t kTrailerBytes = 8;

bool starts_with(ByteView bytes, ByteView marker) {
  return text_of(bytes).starts_with(text_of(marker));
}

size_t header_length(ByteView prefix) {
  return load<uint32_t>(&prefix[HeaderBytes::kHeaderLengthAt]);
}

// A trailer whose marker is damaged still shows by its length.
bool is_trailer(ByteView rest) {
  return starts_with(rest, kTrailerMarker) ||
         (rest.size() == kTrailerBytes && !starts_with(rest, kFrameMarker));
}

}  // namespace

Bytes hty_header(const Description& description, Ending ending) {
  Bytes bytes;
  ByteWriter writer(bytes);
  writer.raw(kHtyMarker);
  writer.fixed(kVersion);
  writer.fixed(ending);
  writer.fixed<uint32_t>(0);
  write_description(writer, description);
  store(static_cast<uint32_t>(bytes.size() + sizeof(uint32_t)), &bytes[kLengthAt]);
  writer.fixed(crc32c(bytes));
  return bytes;
}

Result<size_t> hty_header_length(ByteView prefix) {
  if (!starts_with(prefix, kHtyMarker)) {
    return error(Code::kDamaged, "this is not a .hty file, or its first bytes are damaged");
  }
  const size_t length = prefix.size() < kHtyPrefixBytes ? 0 : load<uint32_t>(&prefix[kLengthAt]);
  if (length < kHtyPrefixBytes + sizeof(uint32_t) || length > kMostHeaderBytes) {
    return error(Code::kDamaged, "the file's header is damaged or cut short");
  }
  return length;
}

Result<HtyHeader> parse_hty_header(ByteView bytes) {
  HARTLEY_ASSIGN(const size_t length, hty_header_length(bytes));
  const size_t checked = length - sizeof(uint32_t);
  if (bytes.size() < length || crc32c(bytes.first(checked)) != load<uint32_t>(&bytes[checked])) {
    return error(Code::kDamaged,
                 "the file's header is damaged or cut short: it fails its checksum");
  }
  if (bytes[kVersionAt] != kVersion || bytes[kFlagsAt] > 1) {
    return error(Code::kUnsupported,
                 ".hty version {} with flags {} is unknown to this version; upgrade hartley",
                 bytes[kVersionAt], bytes[kFlagsAt]);
  }
  HARTLEY_ASSIGN(Description description,
                 parse_description(bytes.first(checked).subspan(kHtyPrefixBytes)));
  return HtyHeader{std::move(description), static_cast<Ending>(bytes[kFlagsAt])};
}

Status check_frame(const FrameHeader& header, const Description& description) {
  if (header.type == description.type && header.channels == description.channel_count() &&
      header.timestamped == description.timestamped()) {
    return {};
  }
  return error(Code::kDamaged, "the frame holds {} x {}, which does not belong with {}",
               name_of(header.type), header.channels, shape_of(description));
}

Status at_frame(const Status& status, const std::string& place) {
  return status.at(status.code() == Code::kDamaged ? place + " is damaged" : place);
}

Status HtyWriter::write(ByteView frame) {
  HARTLEY_TRY(output_.write(std::exchange(header_, {})));
  ++frames_;
  return output_.write(frame);
}

Status HtyWriter::finish() {
  ByteWriter writer(header_);
  writer.raw(kTrailerMarker);
  writer.fixed(frames_);
  return output_.write(header_);
}

Result<HtyReader> HtyReader::open(Input& input) {
  HARTLEY_ASSIGN(ByteView bytes, input.peek(kHtyPrefixBytes));
  const Result<size_t> length = hty_header_length(bytes);
  if (!length.ok()) return length.status().at(input.name());
  HARTLEY_ASSIGN(bytes, input.peek(*length));
  Result<HtyHeader> header = parse_hty_header(bytes);
  if (!header.ok()) return header.status().at(input.name());
  input.skip(*length);
  return HtyReader(input, *std::move(header));
}

Result<std::optional<HtyReader::Frame>> HtyReader::next() {
  HARTLEY_ASSIGN(const ByteView prefix, input_->peek(kFramePrefixBytes));
  const bool closed = header_.ending == Ending::kClosed;
  std::string place =
      fmt::format("{}: frame {} at byte {}", input_->name(), frames_, input_->position());
  if (prefix.empty() && closed) {
    return error(Code::kDamaged, "{}: the file is cut short after row {}", place, end_);
  }
  if (prefix.empty() || (closed && is_trailer(prefix))) {
    if (closed) HARTLEY_TRY(read_trailer().at(input_->name()));
    return {std::nullopt};
  }
  Result<Frame> frame = read_frame(prefix);
  if (!frame.ok()) return at_frame(frame.status(), place);
  ++frames_;
  end_ = frame->header.end();
  frame->place = std::move(place);
  return {*std::move(frame)};
}

Result<HtyReader::Frame> HtyReader::read_frame(ByteView prefix) {
  HARTLEY_ASSIGN(const size_t length, frame_length(prefix));
  // Nothing is consumed or allocated on the word of a header that fails its checksum.
  HARTLEY_ASSIGN(const ByteView start, input_->peek(header_length(prefix)));
  HARTLEY_TRY(verify_header(start));
  if (start.size() < header_length(start)) return error(Code::kDamaged, "the file is cut short");
  Bytes bytes(length);
  HARTLEY_ASSIGN(const size_t count, input_->read(bytes.data(), length, length));
  if (count < length) return error(Code::kDamaged, "the file is cut short");
  HARTLEY_ASSIGN(FrameView view, parse_frame(bytes));
  HARTLEY_TRY(check_frame(view.header, description()));
  if (view.header.first < end_) return error(Code::kDamaged, "its rows are out of order");
  return Frame{std::move(bytes), std::move(view.header)};
}

Result<bool> HtyReader::skip_damage() {
  ++frames_;
  // Markers that each claim a long header could otherwise take quadratic time.
  for (size_t checked = 0; checked < 4 * kMostFrameBytes;) {
    HARTLEY_ASSIGN(ByteView ahead, input_->peek(kFramePrefixBytes));
    if (ahead.size() < kFramePrefixBytes) return false;
    if (frame_length(ahead).ok()) {
      const size_t length = header_length(ahead);
      HARTLEY_ASSIGN(ahead, input_->peek(length));
      if (ahead.size() >= length && verify_header(ahead).ok()) return true;
      checked += length;
    }
    input_->skip(std::min(text_of(ahead).find(text_of(kFrameMarker), 1),
                          ahead.size() - kFrameMarker.size() + 1));
  }
  return false;
}

Status HtyReader::read_trailer() {
  HARTLEY_ASSIGN(const ByteView trailer, input_->peek(kTrailerBytes + 1));
  if (trailer.size() > kTrailerBytes)
    return error(Code::kDamaged, "the file is damaged: bytes follow its end");
  if (trailer.size() < kTrailerBytes || !starts_with(trailer, kTrailerMarker) ||
      load<uint32_t>(&trailer[kTrailerMarker.size()]) != frames_) {
    return error(Code::kDamaged, "the file is damaged: its trailer does not count its {} frames",
                 frames_);
  }
  input_->skip(kTrailerBytes);
  header_.ending = Ending::kOpen;
  return {};
}

}  // namespace hartley
