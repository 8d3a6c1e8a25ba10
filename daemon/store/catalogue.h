// The streams, the frame index and the results, in SQLite. Every row has a checksum of its own.
#pragma once

#include "daemon/store/records.h"
#include "daemon/store/sqlite.h"

namespace hartley {

// A frame, and the sum of its stream's frames up to and with it.
struct IndexedFrame {
  FrameEntry entry;
  Extent extent;
};

// One connection. Not thread-safe, but one may read while another writes.
class Catalogue {
 public:
  enum class Sync : uint8_t { kNow, kLater };

  static Result<Catalogue> open(const std::string& path);

  // Notes that the store is in use, and returns its era: a new one unless it was closed cleanly.
  Result<uint64_t> begin_use();
  Status end_use();

  Status transaction(Sync sync, const std::function<Status()>& body);
  Status put_stream(const StreamRecord& record);
  Status put_frame(StreamId id, const IndexedFrame& frame);
  Status put_results(StreamId id, const ResultBlock& block);
  // The stream is gone at once, and its rows go with purge().
  Status delete_stream(StreamId id);
  // Removes a few rows of a deleted stream. Returns whether that was the last of it.
  Result<bool> purge(StreamId id);
  // Empties the write-ahead log and gives free pages back.
  Status shrink();

  Result<std::vector<StreamRecord>> streams();
  Result<std::vector<StreamId>> deleted_streams();
  // The last whose row is intact.
  Result<std::optional<IndexedFrame>> last_frame(StreamId id);
  // Drops each measure's last blocks while they are damaged or end past `end`, so that they are
  // computed again. Gives what is left.
  Result<LastWindows> trim_results(const StreamRecord& record, RowOffset end);
  Result<std::vector<FrameEntry>> frames(StreamId id, RowOffset from, size_t most);
  Result<FoundResults> results(StreamId id, uint32_t measure, RowOffset from);

 private:
  explicit Catalogue(std::unique_ptr<Database> database) : database_(std::move(database)) {}
  Result<ByteView> unsealed(StreamId id, ByteView sealed) const;
  Result<IndexedFrame> parse_frame_row(StreamId id, const Database::Row& row) const;
  Result<ResultBlock> parse_results_row(StreamId id, uint32_t measure,
                                        const Database::Row& row) const;

  std::unique_ptr<Database> database_;
};

}  // namespace hartley
