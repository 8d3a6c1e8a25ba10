// One log of the rows, from every stream, that are not yet in a synced frame.
#pragma once

#include <unordered_map>

#include "daemon/store/file_copy.h"
#include "daemon/store/records.h"

namespace hartley {

// Not thread-safe. docs/format.md has the layout.
class Journal {
 public:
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
    uint64_t size = 0;    // Once it is closed.
    uint64_t copied = 0;  // Its live records before this are in later files too.
    bool is_damaged = false;

    void add(StreamId id, RowOffset end, size_t bytes);
  };
  struct Damage {
    std::string path;
    size_t position = 0;
    // The rows that a record held end here, in this stream.
    std::optional<std::pair<StreamId, RowOffset>> rows;
    bool is_corrected = false;
  };
  struct Contents {
    // In no order, and some may be there twice. Short ones that follow each other are joined.
    std::unordered_map<StreamId, std::vector<Tail>> tails;
    std::vector<Damage> damage;  // To records that had been synced.
    bool is_missing = false;
    std::vector<Part> parts;
    uint64_t synced = 0;  // Of the last.
  };

  // What it means after a stop that was not clean.
  static constexpr std::string_view kMissing =
      "has no file: any rows that were not yet in frames are lost, and nothing tells which";

  // Gives the tails that end after `framed(id)`. A torn end is normal after a crash, and is
  // ignored.
  static Result<Contents> read(FileSystem& files, const std::string& folder,
                               const std::function<RowOffset(StreamId)>& framed);
  // Starts afresh. What was there must be safe elsewhere.
  static Result<Journal> start(FileSystem& files, std::string folder, uint64_t file_bytes);
  // Goes on from contents with no damage, and makes all of them durable.
  static Result<Journal> resume(FileSystem& files, std::string folder, uint64_t file_bytes,
                                Contents contents);

  void add(StreamId id, const Tail& tail);
  // The stream's rows before `framed` are in synced frames.
  void release(StreamId id, RowOffset framed);
  // Makes what was added durable. After a failure it is dropped, and may be added again.
  Status commit();
  // Frees the space of released rows, copying forward a little of what is left of an old file.
  // `remove` takes the files that are no longer needed, and may remove them later.
  Status trim(const std::function<void(std::string path)>& remove);
  // Its files as they are now, named within its folder.
  Result<std::vector<FileCopy>> snapshot() const;

 private:
  Journal(FileSystem& files, std::string folder, uint64_t file_bytes)
      : files_(&files), folder_(std::move(folder)), file_bytes_(file_bytes) {}
  static std::string name_of(uint64_t number);
  std::string path_of(uint64_t number) const { return folder_ + "/" + name_of(number); }
  Status begin_part(uint64_t number);
  Status write_out();
  void seal();
  Status copy_forward();
  Status copy_some(Part& part);
  Status cut_back();

  FileSystem* files_;
  std::string folder_;
  uint64_t file_bytes_;
  std::vector<Part> parts_;  // The last is being written.
  std::unique_ptr<File> file_;
  uint64_t synced_ = 0;
  Bytes unwritten_;
  uint64_t last_commit_bytes_ = 0;
  int copies_due_ = 0;
  bool has_leftovers_ = false;  // The file may hold bytes past synced_ that are no seal.
};

}  // namespace hartley
