// The store in a folder: segments, one journal and a SQLite catalogue.
#pragma once

#include "daemon/store/file_system.h"
#include "daemon/store/store.h"

namespace hartley {

struct LocalStoreOptions {
  std::string folder;
  uint64_t segment_bytes = uint64_t{64} << 20;
  uint64_t journal_file_bytes = uint64_t{16} << 20;
  std::shared_ptr<FileSystem> files = FileSystem::posix();
};

// Creates the folder if need be, locks it, and recovers what it holds.
Result<std::unique_ptr<Store>> open_local_store(LocalStoreOptions options);

}  // namespace hartley
