// SQLite's files on a FileSystem, for the connections of one process.
#include <sqlite3.h>

#include <algorithm>
#include <deque>

#include "fake_disk.h"

namespace hartley::testing {
namespace {

// What the connections to one database have in common.
struct Common {
  int readers = 0;
  std::deque<Bytes> regions;
  std::array<int, SQLITE_SHM_NLOCK> holders{};  // -1 for one that has it alone.
  int mappings = 0;
};

struct Vfs {
  sqlite3_vfs base;
  FileSystem& files;
  std::string name;
  std::mutex mutex;
  std::map<std::string, Common> common;
};

struct Handle {
  Vfs& vfs;
  std::string path;
  std::unique_ptr<File> file;
  bool syncs_folder = false;
  bool is_reader = false;
  bool is_mapped = false;
  std::array<bool, SQLITE_SHM_NLOCK> holds{};
};

struct Slot {
  sqlite3_file base;
  Handle* handle;
};

Handle& handle_of(sqlite3_file* file) { return *reinterpret_cast<Slot*>(file)->handle; }
Vfs& vfs_of(sqlite3_vfs* vfs) { return *static_cast<Vfs*>(vfs->pAppData); }
std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

int code_of(const Status& status) {
  if (status.ok()) return SQLITE_OK;
  return status.message().find("No space") == std::string::npos ? SQLITE_IOERR : SQLITE_FULL;
}

int read_bytes_at(sqlite3_file* file, void* out, int count, sqlite3_int64 position) {
  Bytes bytes = *handle_of(file).file->read(position, count);
  const bool is_short = std::ssize(bytes) < count;
  bytes.resize(count);
  std::ranges::copy(bytes, static_cast<uint8_t*>(out));
  return is_short ? SQLITE_IOERR_SHORT_READ : SQLITE_OK;
}

int sync_file(sqlite3_file* file, int) {
  Handle& own = handle_of(file);
  const Status synced = own.file->sync();
  if (!synced.ok() || !std::exchange(own.syncs_folder, false)) return code_of(synced);
  return code_of(own.vfs.files.sync_folder(folder_of(own.path)));
}

int set_lock(sqlite3_file* file, int level) {
  Handle& own = handle_of(file);
  const std::lock_guard lock(own.vfs.mutex);
  int& readers = own.vfs.common[own.path].readers;
  readers -= own.is_reader ? 1 : 0;
  own.is_reader = level != SQLITE_LOCK_NONE;
  readers += own.is_reader ? 1 : 0;
  return level == SQLITE_LOCK_EXCLUSIVE && readers > 1 ? SQLITE_BUSY : SQLITE_OK;
}

int map_region(sqlite3_file* file, int index, int size, int, void volatile** out) {
  Handle& own = handle_of(file);
  const std::lock_guard lock(own.vfs.mutex);
  Common& common = own.vfs.common[own.path];
  if (!std::exchange(own.is_mapped, true)) ++common.mappings;
  while (std::ssize(common.regions) <= index) common.regions.emplace_back(size);
  *out = common.regions[index].data();
  return SQLITE_OK;
}

int lock_slots(sqlite3_file* file, int first, int count, int flags) {
  Handle& own = handle_of(file);
  const std::lock_guard lock(own.vfs.mutex);
  auto& holders = own.vfs.common[own.path].holders;
  const bool takes = (flags & SQLITE_SHM_LOCK) != 0;
  const bool alone = (flags & SQLITE_SHM_EXCLUSIVE) != 0;
  for (int i = first; takes && i < first + count; ++i) {
    if (!own.holds.at(i) && (alone ? holders.at(i) != 0 : holders.at(i) < 0)) return SQLITE_BUSY;
  }
  for (int i = first; i < first + count; ++i) {
    if (std::exchange(own.holds.at(i), takes) == takes) continue;
    holders.at(i) = takes ? (alone ? -1 : holders.at(i) + 1) : std::max(holders.at(i) - 1, 0);
  }
  return SQLITE_OK;
}

int unmap_regions(sqlite3_file* file, int) {
  lock_slots(file, 0, SQLITE_SHM_NLOCK, SQLITE_SHM_UNLOCK);
  Handle& own = handle_of(file);
  const std::lock_guard lock(own.vfs.mutex);
  Common& common = own.vfs.common[own.path];
  if (std::exchange(own.is_mapped, false) && --common.mappings == 0) common.regions.clear();
  return SQLITE_OK;
}

const sqlite3_io_methods kMethods = {
    .iVersion = 2,
    .xClose =
        [](sqlite3_file* file) {
          set_lock(file, SQLITE_LOCK_NONE);
          delete &handle_of(file);
          return SQLITE_OK;
        },
    .xRead = read_bytes_at,
    .xWrite =
        [](sqlite3_file* file, const void* bytes, int count, sqlite3_int64 position) {
          return code_of(handle_of(file).file->write(
              position, {static_cast<const uint8_t*>(bytes), static_cast<size_t>(count)}));
        },
    .xTruncate = [](sqlite3_file* file,
                    sqlite3_int64 size) { return code_of(handle_of(file).file->truncate(size)); },
    .xSync = sync_file,
    .xFileSize =
        [](sqlite3_file* file, sqlite3_int64* size) {
          *size = static_cast<sqlite3_int64>(*handle_of(file).file->size());
          return SQLITE_OK;
        },
    .xLock = set_lock,
    .xUnlock = set_lock,
    .xCheckReservedLock = [](sqlite3_file*, int* out) { return *out = SQLITE_OK; },
    .xFileControl = [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; },
    .xSectorSize = [](sqlite3_file*) { return 512; },
    .xDeviceCharacteristics = [](sqlite3_file*) { return SQLITE_IOCAP_POWERSAFE_OVERWRITE; },
    .xShmMap = map_region,
    .xShmLock = lock_slots,
    .xShmBarrier =
        [](sqlite3_file* file) { const std::lock_guard lock(handle_of(file).vfs.mutex); },
    .xShmUnmap = unmap_regions};

int open_file(sqlite3_vfs* base, const char* path, sqlite3_file* file, int flags, int* granted) {
  if (granted != nullptr) *granted = flags;
  // A temporary file is no part of the store.
  if (sqlite3_vfs* system = sqlite3_vfs_find(nullptr); path == nullptr)
    return system->xOpen(system, path, file, flags, granted);
  file->pMethods = nullptr;
  Vfs& vfs = vfs_of(base);
  auto opened = vfs.files.open(
      path, (flags & SQLITE_OPEN_CREATE) != 0 ? FileSystem::Mode::kWrite : FileSystem::Mode::kRead);
  if (!opened.ok()) return SQLITE_CANTOPEN;
  // As SQLite's own does, for a journal or a log.
  const bool syncs_folder = (flags & (SQLITE_OPEN_MAIN_JOURNAL | SQLITE_OPEN_WAL)) != 0;
  *reinterpret_cast<Slot*>(file) = {{&kMethods},
                                    new Handle{vfs, path, *std::move(opened), syncs_folder}};
  return SQLITE_OK;
}

}  // namespace

std::shared_ptr<void> register_vfs(FileSystem& files, const std::string& name) {
  auto* vfs = new Vfs{*sqlite3_vfs_find(nullptr), files, name};
  sqlite3_vfs& base = vfs->base;
  base.zName = vfs->name.c_str();
  base.pAppData = vfs;
  base.xOpen = open_file;
  base.xDelete = [](sqlite3_vfs* self, const char* path, int syncs) {
    FileSystem& own = vfs_of(self).files;
    const Status removed = own.remove(path);
    return code_of(removed.ok() && syncs != 0 ? own.sync_folder(folder_of(path)) : removed);
  };
  base.xAccess = [](sqlite3_vfs* self, const char* path, int, int* out) {
    const auto file = vfs_of(self).files.open(path, FileSystem::Mode::kRead);
    *out = file.ok() && *(*file)->size() > 0 ? 1 : 0;
    return SQLITE_OK;
  };
  base.xFullPathname = [](sqlite3_vfs*, const char* path, int size, char* out) {
    sqlite3_snprintf(size, out, "%s", path);
    return SQLITE_OK;
  };
  sqlite3_vfs_register(&base, 0);
  return std::shared_ptr<Vfs>(vfs, [](Vfs* done) {
    sqlite3_vfs_unregister(&done->base);
    delete done;
  });
}

}  // namespace hartley::testing
