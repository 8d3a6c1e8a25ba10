// Each stream's frames, in open .hty files named after their first rows. A segment has the rows
// from its name to the next one's, and any frame in it past those is a leftover.
#pragma once

#include <set>

#include "daemon/store/catalogue.h"
#include "daemon/store/file_system.h"

namespace hartley {

// The const functions that take no stream's state may be called from any thread: folder_of(),
// path_of(), list(), scan() and read().
class Segments {
 public:
  // Where a stream's frames end.
  struct End {
    Extent extent;
    RowOffset segment;
    uint64_t size = 0;  // Of that segment; 0 if the next frame starts a new one.
  };

  Segments(FileSystem& files, std::string folder, uint64_t segment_bytes)
      : files_(files), folder_(std::move(folder)), segment_bytes_(segment_bytes) {}

  std::string folder_of(StreamId id) const { return folder_ + "/" + to_string(id); }
  static std::string name_of(RowOffset segment);
  std::string path_of(StreamId id, RowOffset segment) const {
    return folder_of(id) + "/" + name_of(segment);
  }
  // The streams that have folders.
  Result<std::vector<StreamId>> streams() const;
  Result<std::vector<RowOffset>> list(StreamId id) const;
  // With no index: the frames that end after `from`, in the first segment that has any.
  Result<std::vector<FrameEntry>> scan(StreamId id, RowOffset from) const;
  // With `channels`, groups that serve none of them are left blank.
  Result<Bytes> read(StreamId id, const FrameEntry& entry,
                     std::span<const uint32_t> channels = {}) const;

  // Sets what heads the stream's next segment.
  void describe(StreamId id, const Description& description);
  const Description& description(StreamId id) const { return streams_.at(id).description; }
  // Ends the stream's segments at this size, or at the store's if that is less.
  void limit_size(StreamId id, uint64_t bytes) { streams_.at(id).most_bytes = bytes; }
  // Of the frames that are synced.
  const End& end(StreamId id) const { return streams_.at(id).synced; }
  void set_end(StreamId id, const End& end);
  std::map<StreamId, End> ends() const;
  void forget(StreamId id);
  Status remove_folder(StreamId id);

  // The frame is durable after sync(). Recovery alone leaves holes, where the journal was damaged.
  Result<IndexedFrame> append(StreamId id, ByteView frame, Duration stamp, bool allow_hole = false);
  // Gives the streams whose latest frames were not synced. Those are dropped, and may be appended
  // again.
  std::map<StreamId, Status> sync();

 private:
  struct Stream {
    Description description;
    uint64_t most_bytes = UINT64_MAX;
    End written;
    End synced;
    std::unique_ptr<File> file;  // Open while it has bytes that are not synced.
    // A segment that a failure has left longer than this.
    std::optional<std::pair<RowOffset, uint64_t>> leftovers;
    bool has_folder = false;
  };

  Status write(StreamId id, Stream& stream, End& end, ByteView frame);
  Status sync(StreamId id, Stream& stream);
  Status cut_leftovers(StreamId id, Stream& stream);

  FileSystem& files_;
  const std::string folder_;
  const uint64_t segment_bytes_;
  std::map<StreamId, Stream> streams_;
  std::set<StreamId> unsynced_;
  std::map<StreamId, Status> failures_;
  bool has_new_folders_ = false;
};

}  // namespace hartley
