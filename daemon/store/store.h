// Where streams are kept.
#pragma once

#include <functional>
#include <memory>

#include "daemon/store/records.h"

namespace hartley {

using SharedBytes = std::shared_ptr<const Bytes>;

// Thread-safe. A write returns at once, and its callback runs later on another thread, where it
// must not block. One stream's writes of one kind finish in order, and none succeeds after one has
// failed.
class Store {
 public:
  using Done = std::function<void(const Status&)>;

  // Finishes the writes that are under way.
  virtual ~Store() = default;

  // Whether a write that has finished survives power loss.
  virtual bool is_durable() const = 0;
  // Changes whenever rows that were accepted may have been lost.
  virtual uint64_t era() const = 0;
  // Says that every accepted row is durable and no more will come, so that the next start keeps the
  // era.
  virtual void mark_complete() = 0;
  // The streams that were there at start, with every durable row in a frame. Call it once.
  virtual std::vector<StoredStream> take_streams() = 0;

  // Creates the stream, or replaces its record.
  virtual void save(StreamRecord record, Done done) = 0;
  virtual void remove(StreamId id, Done done) = 0;

  // Keeps rows safe until a frame holds them. They must follow the rows or frames before them.
  virtual void append_rows(StreamId id, Tail tail, Done done) = 0;
  // Fails unless the frame starts where the stream's last one ended.
  virtual void append_frame(StreamId id, SharedBytes frame, Done done) = 0;
  // Their rows must be durable. Power loss may drop the latest, to be computed again from those
  // rows.
  virtual void append_results(StreamId id, std::vector<SharedResults> results, Done done) = 0;

  // The reads block. The first gives up to `most` frames that end after `from`, in order.
  virtual Result<std::vector<FrameEntry>> list_frames(StreamId id, RowOffset from, size_t most) = 0;
  virtual Result<SharedBytes> read_frame(StreamId id, const FrameEntry& entry) = 0;
  // The measure's first block with a window that starts at `from` or later.
  virtual Result<FoundResults> read_results(StreamId id, uint32_t measure, RowOffset from) = 0;
};

}  // namespace hartley
