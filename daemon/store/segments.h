// Each stream's frames, in open .hty files named after their first rows.
#pragma once

#include <set>

#include "daemon/store/catalogue.h"
#include "daemon/store/file_system.h"

namespace hartley {

// Only read() may be called from other threads.
class Segments {
 public:
  Segments(FileSystem& files, std::string folder, uint64_t segment_bytes)
      : files_(files), folder_(std::move(folder)), segment_bytes_(segment_bytes) {}

  // Sets what heads the stream's next segment. A new stream gets its folder, durable after sync().
  void describe(StreamId id, const Description& description);
  // Finds the frames behind the last that was indexed, cuts a torn end, and syncs what is left.
  Result<std::vector<IndexedFrame>> recover(StreamId id, const std::optional<IndexedFrame>& last);
  const Extent& extent(StreamId id) const { return streams_.at(id).extent; }
  Status remove(StreamId id);

  // The frame is durable after sync(). Recovery alone leaves holes, where the journal was damaged.
  Result<IndexedFrame> append(StreamId id, ByteView frame, bool allow_hole = false);
  void sync();
  // Once a write or a sync has failed, the stream takes no more frames.
  Status status(StreamId id) const;
  void fail(StreamId id, const Status& cause);

  Result<Bytes> read(StreamId id, const FrameEntry& entry) const;

 private:
  struct Stream {
    Description description;
    Extent extent;
    RowOffset segment;
    uint64_t size = 0;           // Of that segment; 0 if the next frame starts a new one.
    std::unique_ptr<File> file;  // Open while it has bytes that are not synced.
    bool is_new = false;
    Status failure;
  };

  std::string folder_of(StreamId id) const;
  std::string path_of(StreamId id, RowOffset segment) const;
  Status recover_segment(StreamId id, Stream& stream, std::vector<IndexedFrame>& found);
  Status write(StreamId id, Stream& stream, RowOffset first, ByteView frame);
  Status sync(StreamId id, Stream& stream);

  FileSystem& files_;
  const std::string folder_;
  const uint64_t segment_bytes_;
  std::map<StreamId, Stream> streams_;
  std::set<StreamId> unsynced_;
  std::vector<StreamId> new_folders_;
};

}  // namespace hartley
