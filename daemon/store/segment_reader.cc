#include "daemon/store/segment_reader.h"

#include "formats/hty.h"
#include "kernels/codec/frame_layout.h"
#include "kernels/core/error.h"

namespace hartley {

Result<FrameView> parse_intact_frame(ByteView bytes, std::span<const uint32_t> channels) {
  HARTLEY_ASSIGN(FrameView view, parse_frame(bytes));
  for (const StoredGroup& group : view.groups) {
    if (group.serves(channels)) HARTLEY_TRY(group.verify());
  }
  return view;
}

Result<SegmentReader> SegmentReader::open(FileSystem& files, const std::string& path,
                                          uint64_t position, FileSystem::Mode mode) {
  HARTLEY_ASSIGN(auto file, files.open(path, mode));
  HARTLEY_ASSIGN(const uint64_t size, file->size());
  return SegmentReader(path, std::move(file), size, position);
}

Result<std::optional<SegmentReader::Piece>> SegmentReader::next() {
  while (position_ < size_) {
    HARTLEY_ASSIGN(Piece piece, position_ == 0 ? file_header() : piece_at(position_));
    if (piece.damage.code() == Code::kUnsupported) return piece.damage.at(path_);
    if (!piece.header && !piece.damage.ok()) {
      HARTLEY_ASSIGN(piece.end, next_frame_after(piece));
    }
    position_ = piece.end;
    if (piece.header || !piece.damage.ok()) return {std::move(piece)};
  }
  return {std::nullopt};
}

Result<SegmentReader::Piece> SegmentReader::file_header() {
  HARTLEY_ASSIGN(Bytes bytes, file_->read(0, kHtyPrefixBytes));
  if (const Result<size_t> length = hty_header_length(bytes); length.ok()) {
    HARTLEY_ASSIGN(bytes, file_->read(0, std::min(*length, size_)));
  }
  Result<HtyHeader> header = parse_hty_header(bytes);
  if (header.ok()) description_ = std::move(header->description);
  return Piece{.end = bytes.size(), .damage = header.status()};
}

// With no header, its end is where the bytes claim that it is.
Result<SegmentReader::Piece> SegmentReader::piece_at(uint64_t position) {
  Piece piece{position, position};
  HARTLEY_ASSIGN(Bytes bytes, file_->read(position, kFramePrefixBytes));
  if (bytes.size() == kFramePrefixBytes)
    piece.end += load<uint32_t>(&bytes[HeaderBytes::kLengthAt]);
  piece.damage = frame_length(bytes).status();
  if (piece.damage.ok() && piece.end > size_)
    piece.damage = error(Code::kDamaged, "the frame is cut short");
  if (!piece.damage.ok()) return piece;
  HARTLEY_ASSIGN(bytes, file_->read(position, piece.end - position));
  Result<FrameView> view = parse_frame(bytes);
  piece.damage = view.ok() ? view->verify_checksums() : view.status();
  if (view.ok()) piece.header = std::move(view->header);
  return piece;
}

Result<uint64_t> SegmentReader::next_frame_after(const Piece& damaged) {
  constexpr size_t kSearchBytes = size_t{256} << 10;
  const std::string_view marker = text_of(kFrameMarker);
  // Samples can look like a frame, so the damaged one's own length gets the first try.
  if (damaged.end > damaged.position && damaged.end < size_) {
    HARTLEY_ASSIGN(const Piece behind, piece_at(damaged.end));
    if (behind.header) return damaged.end;
  }
  for (uint64_t start = damaged.position + 1; start < size_; start += kSearchBytes) {
    HARTLEY_ASSIGN(const Bytes bytes,
                   file_->read(start, std::min(kSearchBytes + marker.size() - 1, size_ - start)));
    for (size_t at = 0; (at = text_of(bytes).find(marker, at)) != std::string_view::npos; ++at) {
      HARTLEY_ASSIGN(const Piece found, piece_at(start + at));
      if (found.header) return found.position;
    }
  }
  return size_;
}

}  // namespace hartley
