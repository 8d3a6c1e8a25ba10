#pragma once

#include "daemon/store/file_system.h"
#include "kernels/codec/frame.h"

namespace hartley {

// Fails unless the bytes are one frame that passes all its checksums.
Result<FrameView> parse_intact_frame(ByteView bytes, std::span<const uint32_t> channels = {});

// Goes through a segment with no index, and finds its way past damage.
class SegmentReader {
 public:
  // A frame, which may be damaged behind its header, or else bytes that are no frame.
  struct Piece {
    uint64_t position = 0;
    uint64_t end = 0;
    std::optional<FrameHeader> header;
    Status damage;
  };

  // `position` is 0, or where a frame ends.
  static Result<SegmentReader> open(FileSystem& files, const std::string& path,
                                    uint64_t position = 0,
                                    FileSystem::Mode mode = FileSystem::Mode::kRead);

  File& file() { return *file_; }
  uint64_t size() const { return size_; }
  // None at the end. Fails if the disk does, or on a version that is unknown.
  Result<std::optional<Piece>> next();
  // From the file's header, if next() has passed it and it is intact.
  const std::optional<Description>& description() const { return description_; }

 private:
  SegmentReader(std::string path, std::unique_ptr<File> file, uint64_t size, uint64_t position)
      : path_(std::move(path)), file_(std::move(file)), size_(size), position_(position) {}
  Result<Piece> piece_at(uint64_t position);
  Result<Piece> file_header();
  Result<uint64_t> next_frame_after(const Piece& damaged);

  std::string path_;
  std::unique_ptr<File> file_;
  uint64_t size_;
  uint64_t position_;
  std::optional<Description> description_;
};

}  // namespace hartley
