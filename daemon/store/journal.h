// One log of the rows, from every stream, that are not yet in a synced frame.
#pragma once

#include <unordered_map>

#include "daemon/store/file_system.h"
#include "daemon/store/records.h"

namespace hartley {

// Not thread-safe. docs/format.md has the layout.
class Journal {
 public:
  struct Contents {
    // In no order, and some may be there twice.
    std::map<StreamId, std::vector<Tail>> tails;
    // Records that had been synced and can no longer be read, in a copy of their file that is kept.
    std::vector<std::string> damage;
  };

  // Gives the tails that end after `framed(id)`. A torn end is normal after a crash, and is
  // ignored.
  static Result<Contents> read(FileSystem& files, const std::string& folder,
                               const std::function<RowOffset(StreamId)>& framed);
  // Starts afresh. What was there must be safe elsewhere.
  static Result<Journal> start(FileSystem& files, std::string folder, uint64_t file_bytes);

  void add(StreamId id, const Tail& tail);
  // The stream's rows before `framed` are in synced frames.
  void release(StreamId id, RowOffset framed);
  // Makes what was added durable. After a failure, every later call fails.
  Status commit();
  // Notes that the last commit was synced, so that damage to it cannot pass for a torn end.
  void seal();
  // Frees the space of released rows, copying forward what little is left of an old file.
  Status trim();

 private:
  // One stream's records in one file.
  struct Share {
    RowOffset end;
    RowOffset framed;
    uint64_t bytes = 0;
  };
  struct Part {
    uint64_t number = 0;
    std::unordered_map<StreamId, Share> shares;
    uint64_t live_bytes = 0;
  };

  Journal(FileSystem& files, std::string folder, uint64_t file_bytes)
      : files_(&files), folder_(std::move(folder)), file_bytes_(file_bytes) {}
  std::string path_of(const Part& part) const;
  Status begin_part();
  Status write_out();
  Status copy_forward(Part& part);
  Status trim_parts();

  FileSystem* files_;
  std::string folder_;
  uint64_t file_bytes_;
  std::vector<Part> parts_;  // The last is being written.
  std::unique_ptr<File> file_;
  uint64_t synced_ = 0;
  Bytes unwritten_;
  Status failure_;
};

}  // namespace hartley
