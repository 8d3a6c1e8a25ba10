#include "daemon/store/file_system.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "daemon/log.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

namespace fs = std::filesystem;
using BadSectors = FileSystem::BadSectors;

constexpr uint64_t kPageBytes = 4096;

Status status_of(const std::error_code& failure, std::string_view action, const std::string& path) {
  return failure ? error(Code::kIo, "cannot {} {}: {}", action, path, failure.message()) : Status();
}

class PosixFile final : public File {
 public:
  PosixFile(int descriptor, std::string path, BadSectors bad_sectors = BadSectors::kFail)
      : descriptor_(descriptor), path_(std::move(path)), bad_sectors_(bad_sectors) {}
  ~PosixFile() override { close(descriptor_); }

  Result<uint64_t> size() override {
    const off_t end = lseek(descriptor_, 0, SEEK_END);
    if (end < 0) return system_error("examine", path_);
    return static_cast<uint64_t>(end);
  }

  Result<Bytes> read(uint64_t position, size_t bytes) override {
    Bytes out(bytes);
    for (size_t done = 0; done < out.size();) {
      const ssize_t count =
          pread(descriptor_, &out[done], bytes - done, static_cast<off_t>(position + done));
      if (count < 0 && (errno == EIO || errno == EBADMSG || errno == EUCLEAN)) {
        const Status bad =
            error(Code::kDamaged, "the disk cannot read {} at byte {}", path_, position + done);
        if (bad_sectors_ == BadSectors::kFail) return bad;
        log::warn("{}", bad.message());
        done += kPageBytes - (position + done) % kPageBytes;
      } else if (count < 0 && errno != EINTR) {
        return system_error("read", path_);
      }
      if (count == 0) out.resize(done);
      done += std::max<ssize_t>(count, 0);
    }
    return out;
  }

  Status write(uint64_t position, ByteView bytes) override {
    for (size_t done = 0; done < bytes.size();) {
      const ssize_t count = pwrite(descriptor_, &bytes[done], bytes.size() - done,
                                   static_cast<off_t>(position + done));
      if (count < 0 && errno != EINTR) return system_error("write", path_);
      done += std::max<ssize_t>(count, 0);
    }
    return {};
  }

  void start_writeback(uint64_t position, size_t bytes) override {
    sync_file_range(descriptor_, static_cast<off_t>(position), static_cast<off_t>(bytes),
                    SYNC_FILE_RANGE_WRITE);
  }

  Status truncate(uint64_t size) override {
    return ftruncate(descriptor_, static_cast<off_t>(size)) == 0 ? Status()
                                                                 : system_error("truncate", path_);
  }

  Status sync() override {
    return fdatasync(descriptor_) == 0 ? Status() : system_error("sync", path_);
  }

 private:
  const int descriptor_;
  const std::string path_;
  const BadSectors bad_sectors_;
};

class PosixFileSystem final : public FileSystem {
 public:
  explicit PosixFileSystem(BadSectors bad_sectors) : bad_sectors_(bad_sectors) {}

  Result<std::unique_ptr<File>> open(const std::string& path, Mode mode) override {
    int descriptor =
        ::open(path.c_str(), O_CLOEXEC | (mode == Mode::kRead ? O_RDONLY : O_RDWR | O_CREAT), 0666);
    if (descriptor < 0 && mode == Mode::kLock && errno == EROFS) {
      // A backup has no such file, and on this disk no daemon can be using it.
      descriptor = ::open(
          access(path.c_str(), F_OK) == 0 ? path.c_str() : fs::path(path).parent_path().c_str(),
          O_CLOEXEC | O_RDONLY);
    }
    if (descriptor < 0) return system_error("open", path);
    auto file = std::make_unique<PosixFile>(descriptor, path, bad_sectors_);
    if (mode == Mode::kLock && flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
      return errno == EWOULDBLOCK ? error(Code::kExists, "{} is locked", path)
                                  : system_error("lock", path);
    }
    return {std::move(file)};
  }

  Result<std::vector<std::string>> list(const std::string& folder) override {
    std::vector<std::string> names;
    std::error_code failure;
    for (fs::directory_iterator entry(folder, failure); entry != fs::directory_iterator();
         entry.increment(failure)) {
      names.push_back(entry->path().filename());
    }
    if (failure != std::errc::no_such_file_or_directory && failure != std::errc::not_a_directory)
      HARTLEY_TRY(status_of(failure, "list", folder));
    std::ranges::sort(names);
    return names;
  }

  Status make_folder(const std::string& folder) override {
    std::error_code failure;
    fs::create_directories(folder, failure);
    return status_of(failure, "create the folder", folder);
  }

  Status sync_folder(const std::string& folder) override {
    const int descriptor = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return system_error("open", folder);
    const PosixFile closer(descriptor, folder);
    return fsync(descriptor) == 0 ? Status() : system_error("sync", folder);
  }

  Status remove(const std::string& path) override {
    std::error_code failure;
    fs::remove_all(path, failure);
    return status_of(failure, "remove", path);
  }

  Status rename(const std::string& from, const std::string& to) override {
    return std::rename(from.c_str(), to.c_str()) == 0 ? Status() : system_error("rename", from);
  }

 private:
  const BadSectors bad_sectors_;
};

}  // namespace

Status File::read_pieces(uint64_t position, uint64_t end,
                         const std::function<Status(ByteView)>& each) {
  constexpr uint64_t kPieceBytes = uint64_t{1} << 20;
  while (position < end) {
    HARTLEY_ASSIGN(const Bytes piece, read(position, std::min(end - position, kPieceBytes)));
    if (piece.empty()) return error(Code::kDamaged, "a file ends at byte {} of {}", position, end);
    HARTLEY_TRY(each(piece));
    position += piece.size();
  }
  return {};
}

Status File::write_again(uint64_t position, uint64_t end) {
  return read_pieces(position, end, [&](ByteView bytes) {
    return write(std::exchange(position, position + bytes.size()), bytes);
  });
}

Result<bool> FileSystem::exists(const std::string& path) {
  const fs::path whole(path);
  HARTLEY_ASSIGN(const auto names, list(whole.parent_path()));
  return std::ranges::binary_search(names, whole.filename().string());
}

Result<Bytes> FileSystem::read_all(const std::string& path) {
  HARTLEY_ASSIGN(const auto file, open(path, Mode::kRead));
  HARTLEY_ASSIGN(const uint64_t size, file->size());
  return file->read(0, size);
}

Status FileSystem::replace(const std::string& path,
                           const std::function<Status(const Append&)>& fill) {
  const std::string draft = path + std::string(kDraftSuffix);
  Status written = [&]() -> Status {
    HARTLEY_ASSIGN(const auto file, open(draft, Mode::kWrite));
    HARTLEY_TRY(file->truncate(0));
    uint64_t size = 0;
    HARTLEY_TRY(fill([&](ByteView bytes) {
      return file->write(std::exchange(size, size + bytes.size()), bytes);
    }));
    HARTLEY_TRY(file->sync());
    return rename(draft, path);
  }();
  if (written.ok()) return sync_folder(fs::path(path).parent_path());
  std::ignore = remove(draft);
  return written;
}

std::shared_ptr<FileSystem> FileSystem::posix(BadSectors bad_sectors) {
  return std::make_shared<PosixFileSystem>(bad_sectors);
}

}  // namespace hartley
