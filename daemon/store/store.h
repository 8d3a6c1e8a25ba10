// Where streams are kept.
#pragma once

#include <functional>
#include <memory>

#include "daemon/store/expiry.h"
#include "kernels/measures/summary.h"

namespace hartley {

using SharedBytes = std::shared_ptr<const Bytes>;

// What retention has left of a stream.
struct Usage {
  RowOffset first;  // All rows before this have expired.
  uint64_t expired_raw_bytes = 0;
  uint64_t expired_bytes = 0;
  uint64_t result_bytes = 0;
  std::optional<Bookmark> bookmark;  // Of the last frame, as of when that expired.
  uint64_t events = 0;               // That it has ever had.
};

// The rows that a stream's measures have yet to finish with.
struct Needed {
  RowOffset first;
  // They only wait for a window to fill, which it may never do. So age takes them, but size does
  // not.
  bool yields_to_age = false;

  bool operator==(const Needed&) const = default;
};

// Takes the files of a data folder, a piece at a time. An empty file is one empty piece.
using BackupSink = std::function<Status(const std::string& path, ByteView piece)>;

// Thread-safe. A write returns at once, and its callback runs later on another thread, where it
// must not block. One stream's writes of one kind finish in order. One that has failed may be made
// again, and a save() that has failed may yet take effect.
class Store {
 public:
  using Done = std::function<void(const Status&)>;

  // Finishes the writes that are under way.
  virtual ~Store() = default;

  // Whether a write that has finished survives power loss.
  virtual bool is_durable() const = 0;
  // Changes whenever rows that the stream had accepted may have been lost.
  virtual uint64_t era(StreamId id) const = 0;
  // Says that every accepted row is in a frame and no more will come, so that the next start keeps
  // the era.
  virtual void mark_complete() = 0;
  // The streams that were there at start. Call it once.
  virtual std::vector<StoredStream> take_streams() = 0;

  // Creates the stream, or replaces its record. Its holds are in force once that is done.
  virtual void save(StreamRecord record, Done done) = 0;
  virtual void remove(StreamId id, Done done) = 0;

  // Keeps rows safe until a frame holds them. They must follow the rows or frames before them.
  virtual void append_rows(StreamId id, Tail tail, Done done) = 0;
  // Fails unless the frame starts where the stream's last one ended. Its summary may be empty.
  virtual void append_frame(StreamId id, SharedBytes frame, Summary summary, Done done) = 0;
  // Their rows must be durable. Power loss may drop the latest, to be computed again from those
  // rows, but none that were done before a lossy frame was appended.
  virtual void append_results(StreamId id, std::vector<SharedResults> results, Done done) = 0;
  // Keeps the events, and in the same step replaces the progress of whatever raises them. Fails
  // unless they follow those that there are.
  virtual void append_events(StreamId id, std::vector<EventBlock> events, Bytes progress,
                             Done done) = 0;
  // An empty value deletes its note. The id 0 stands for the daemon itself.
  virtual void put_notes(StreamId id, Notes notes, Done done) = 0;

  // Retention takes no row until this has been said.
  virtual void keep_rows(StreamId id, Needed needed) = 0;
  // These windows will never have results.
  virtual void skip_windows(StreamId id, uint32_t measure, Absence windows) = 0;

  // These three do not block. The first gives the first range that is known to be gone and ends
  // after `from`.
  virtual std::optional<Absence> absence(StreamId id, SeriesId series, RowOffset from) const = 0;
  virtual Usage usage(StreamId id) const = 0;
  virtual Notes notes(StreamId id, std::string_view prefix) const = 0;

  // The reads block. The first gives some frames that end after `from`, with no rows between them.
  virtual Result<std::vector<FrameEntry>> list_frames(StreamId id, RowOffset from) = 0;
  // How far from `from`, the end of a frame, no frame has a wanted time. It may say less.
  virtual RowOffset skip_frames(StreamId id, RowOffset from, TimeRange wanted) = 0;
  // With `channels`, groups that serve none of them may be left blank.
  virtual Result<SharedBytes> read_frame(StreamId id, const FrameEntry& entry,
                                         std::span<const uint32_t> channels) = 0;
  // The measure's first block with a window that starts at `from` or later.
  virtual Result<FoundResults> read_results(StreamId id, uint32_t measure, RowOffset from) = 0;
  // Some of the cells of one level that end after `from`, and then maybe some from `end` on. A
  // store need keep none, and those it gives may reach into what is gone.
  virtual Summary read_summary(StreamId id, SeriesId series, uint32_t level, RowOffset from,
                               RowOffset end) = 0;
  // The first block with an event after so many, or else the one that has the last of them, or if
  // that is gone the one before.
  enum class Way : uint8_t { kLater, kEarlier };
  virtual Result<std::optional<EventBlock>> read_events(StreamId id, uint64_t count, Way way) = 0;
  // Empty if there is none.
  virtual Result<Bytes> read_progress(StreamId id) = 0;
  // A copy with all that was durable when it began.
  virtual Status back_up(const BackupSink& sink) = 0;
};

}  // namespace hartley
