// The file operations of the segments and the journal. Tests put their own under the store.
#pragma once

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

  Result<Bytes> read_from(uint64_t position);
};

// A new, renamed or removed entry is durable only once its folder has been synced.
class FileSystem {
 public:
  // kLock also holds the file against other processes, and fails with kExists if one has it.
  enum class Mode : uint8_t { kRead, kWrite, kLock };

  static std::shared_ptr<FileSystem> posix();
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
};

}  // namespace hartley
