// Gives back the space of what has expired or been deleted, a step at a time.
#pragma once

#include "daemon/store/data_folder.h"

namespace hartley {

// Not thread-safe.
class Reclaimer {
 public:
  explicit Reclaimer(DataFolder& folder) : folder_(folder) {}

  // Finds what was left undone when the store was last open.
  Status resume(const std::vector<StoredStream>& streams);
  // Some of the series has expired, from here on.
  void add(StreamId id, SeriesId series, RowOffset first);
  // The ledger has the stream as deleted.
  void add_deleted(StreamId id);
  void note_catalogue_write() { may_shrink_ = true; }

  // Returns whether there is more to do. What fails is tried again at a later step.
  Result<bool> step(bool is_quiet);

 private:
  Status remove_folders();
  Status free_segments();
  // Returns the segment whose expired frames are not yet worth a rewrite, if there is one.
  Result<std::optional<RowOffset>> free_segments(StreamId id, RowOffset from);
  Status free_segment(StreamId id, RowOffset name, const Absences& absent, uint64_t most_bytes);
  Status move_run(StreamId id, RowOffset name, File& old, std::span<const FrameEntry> run);
  Status erase_rows(Catalogue& catalogue);
  Result<bool> free_catalogue(bool is_quiet);
  Status size_reserve();

  DataFolder& folder_;
  std::set<StreamId> folders_;
  std::set<StreamId> deleted_;
  std::map<StreamId, RowOffset> segments_;  // From where each stream's are due.
  std::map<StreamId, RowOffset> spared_;    // A segment that is looked at when more expires.
  std::set<std::pair<StreamId, SeriesId>> series_;
  bool may_shrink_ = false;
  bool must_shrink_ = false;
  int failed_commits_ = 0;
};

}  // namespace hartley
