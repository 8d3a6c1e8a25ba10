#pragma once

#include "daemon/jetstream/changes.h"
#include "daemon/store/notebook.h"

namespace hartley {

// What a shard's log adds up to. The owner applies each change once it is kept, and a new owner
// applies the same ones, so the two cannot differ. Thread-safe.
class Contents {
 public:
  // Data that may be removed.
  struct Waste {
    std::map<uint64_t, uint64_t> ranges;  // The end of each, by its first message.
    std::set<StreamId> streams;
  };

  // `on_grown` is told of each series whose entries have changed, with no lock held.
  Status apply(ByteView changes, const std::function<void(StreamId, SeriesId)>& on_grown = {});
  Changes snapshot() const;

  Result<std::vector<StoredStream>> streams() const;
  Holdings& holdings() { return holdings_; }
  const Notebook& notebook() const { return notebook_; }
  ShardClock clock() const;
  uint64_t era() const { return era_; }
  void set_era(uint64_t era) { era_ = era; }
  IndexEntries top_of(StreamId id, SeriesId series) const;
  Bytes progress(StreamId id) const;

  // The records that have changed since this was last asked. An empty one is of a deleted stream.
  std::map<StreamId, Bytes> take_changed_records();
  // Shows the item as expired at once, ahead of its change. It refuses if the stream's record has
  // changed, since that may have brought a hold.
  bool expire(StreamId id, SeriesId series, RowOffset from, const IndexEntry& item);
  // Some of it. It stays until it is said to be gone.
  Waste waste(size_t most) const;
  void note_removed(const Waste& waste, uint64_t data_end);

 private:
  struct Kept {
    Bytes record;
    Tail tail;  // Up to half of it may be in frames already.
    Bytes progress;
    std::map<SeriesId, Bytes> tops;  // Serialized, which takes half the memory.
    std::map<uint64_t, std::set<uint64_t>> spent;
  };

  // All of these need mutex_.
  Status apply_to_shard(Change change, StreamId id, ByteReader& reader);
  Status apply_to_stream(Change change, StreamId id, Kept& kept, ByteReader& reader);
  Status apply_to_series(Change change, StreamId id, Kept& kept, SeriesId series,
                         ByteReader& reader);
  Status add_rows(StreamId id, Kept& kept, ByteView serialized);
  void mark_expired(StreamId id, SeriesId series, RowOffset from, const IndexEntry& item);
  Status drop_expired(StreamId id, SeriesId series, Bytes& top);
  void discard(const Pack& pack) { waste_.ranges[pack.first] = pack.first + pack.messages; }

  Holdings holdings_;
  Notebook notebook_;
  std::atomic<uint64_t> era_ = 0;

  mutable std::mutex mutex_;  // It is taken before the locks of those above.
  // Guarded by mutex_.
  ShardClock clock_;
  std::unordered_map<StreamId, Kept> streams_;
  std::set<StreamId> changed_;
  Waste waste_;
  // How far the data had got when each stream of waste_ was last named.
  std::map<StreamId, uint64_t> removed_at_;
};

}  // namespace hartley
