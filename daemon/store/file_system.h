// The file operations of the store. Tests put their own under it.
#pragma once

#include <functional>
#include <memory>

#include "hartley/types.h"

namespace hartley {

class File {
 public:
  virtual ~File() = default;

  virtual Result<uint64_t> size() = 0;
  // Fewer bytes if the file ends first.
  virtual Result<Bytes> read(uint64_t position, size_t bytes) = 0;
  virtual Status write(uint64_t position, ByteView bytes) = 0;
  virtual Status truncate(uint64_t size) = 0;
  // After a failure the written bytes may be gone, even if a second try succeeds.
  virtual Status sync() = 0;

  // A hint that these bytes will be synced soon.
  virtual void start_writeback(uint64_t /*position*/, size_t /*bytes*/) {}

  // Gives `each` the bytes [position, end) in pieces. Fails if the file ends first.
  Status read_pieces(uint64_t position, uint64_t end, const std::function<Status(ByteView)>& each);
  // So that the next sync covers them, even if an earlier one has failed.
  Status write_again(uint64_t position, uint64_t end);
};

// Ends the name of a file that replace() has yet to finish.
constexpr std::string_view kDraftSuffix = ".new";

// A new, renamed or removed entry is durable only once its folder has been synced.
class FileSystem {
 public:
  // kLock also holds the file against other processes, and fails with kExists if one has it.
  enum class Mode : uint8_t { kRead, kWrite, kLock };

  // What a read makes of a sector that the disk cannot give: kDamaged, or else zeros, which then
  // fail their checksum. Zeros can pass for a torn end, so only an operator may choose them.
  enum class BadSectors : uint8_t { kFail, kReadAsZeros };

  static std::shared_ptr<FileSystem> posix(BadSectors bad_sectors = BadSectors::kFail);
  virtual ~FileSystem() = default;

  // Except with kRead, a missing file is created.
  virtual Result<std::unique_ptr<File>> open(const std::string& path, Mode mode) = 0;
  // Sorted names. A missing folder has none.
  virtual Result<std::vector<std::string>> list(const std::string& folder) = 0;
  // With its parents, unless it is there.
  virtual Status make_folder(const std::string& folder) = 0;
  virtual Status sync_folder(const std::string& folder) = 0;
  // A file, or a folder and all that it holds.
  virtual Status remove(const std::string& path) = 0;
  virtual Status rename(const std::string& from, const std::string& to) = 0;
  // The name of the VFS through which SQLite sees the same files, or null for its default.
  virtual const char* sqlite_vfs() const { return nullptr; }

  Result<bool> exists(const std::string& path);
  Result<Bytes> read_all(const std::string& path);
  // Puts a durable file at `path` in one step. `fill` writes it, from its start, to an appender.
  using Append = std::function<Status(ByteView)>;
  Status replace(const std::string& path, const std::function<Status(const Append&)>& fill);
};

}  // namespace hartley
