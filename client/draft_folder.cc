#include "draft_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley {
namespace {

namespace fs = std::filesystem;

bool stays_inside(std::string_view name) {
  return std::ranges::all_of(split(name, '/'), [](std::string_view part) {
    return !part.empty() && part[0] != '.' && part.find('\0') == std::string_view::npos;
  });
}

Status sync_folder(const fs::path& path) {
  const int folder = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  Status status =
      folder >= 0 && fsync(folder) == 0 ? Status() : system_error("sync", path.string());
  if (folder >= 0) ::close(folder);
  return status;
}

}  // namespace

Result<std::unique_ptr<DraftFolder>> DraftFolder::create(const std::string& path) {
  std::error_code failure;
  fs::path whole = fs::weakly_canonical(fs::absolute(path, failure), failure);
  if (!whole.has_filename()) whole = whole.parent_path();
  if (path.empty() || failure)
    return error(Code::kUsage, "{} cannot name a folder", quoted_text(path));
  if (fs::exists(whole, failure) &&
      !(fs::is_directory(whole, failure) && fs::is_empty(whole, failure)))
    return error(Code::kExists, "{} exists and is not an empty folder; name a new one",
                 printable(path));
  if (struct stat own{}, above{}; stat(whole.c_str(), &own) == 0 &&
                                  stat(whole.parent_path().c_str(), &above) == 0 &&
                                  own.st_dev != above.st_dev)
    return error(Code::kExists, "{} is a mount point; name a new folder in it", printable(path));
  std::string draft = whole.string() + ".partial-XXXXXX";
  if (mkdtemp(draft.data()) == nullptr)
    return system_error("create a folder beside", printable(path));
  return std::unique_ptr<DraftFolder>(new DraftFolder(whole, draft));
}

DraftFolder::~DraftFolder() {
  if (file_ >= 0) ::close(file_);
  if (std::error_code ignored; !draft_.empty()) fs::remove_all(draft_, ignored);
}

Status DraftFolder::append(const std::string& name, ByteView piece) {
  if (file_ < 0 || name != name_) HARTLEY_TRY(open(name));
  for (bytes_ += piece.size(); !piece.empty();) {
    const ssize_t count = write(file_, piece.data(), piece.size());
    if (count < 0 && errno != EINTR) return system_error("write", (draft_ / name).string());
    piece = piece.subspan(std::max<ssize_t>(count, 0));
  }
  return {};
}

Status DraftFolder::open(const std::string& name) {
  HARTLEY_TRY(close());
  if (!stays_inside(name))
    return error(Code::kInvalid, "the daemon sent a file called {}", quoted_text(name));
  const fs::path path = draft_ / (name_ = name);
  std::error_code shown_by_open;
  fs::create_directories(path.parent_path(), shown_by_open);
  for (fs::path folder = path.parent_path(); folders_.insert(folder).second;)
    folder = folder.parent_path();
  file_ = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  return file_ >= 0 ? Status() : system_error("create", printable(path.string()));
}

Status DraftFolder::close() {
  if (file_ < 0) return {};
  Status status =
      fdatasync(file_) == 0 ? Status() : system_error("sync", (draft_ / name_).string());
  ::close(std::exchange(file_, -1));
  return status;
}

Result<uint64_t> DraftFolder::commit() {
  HARTLEY_TRY(close());
  for (const fs::path& folder : folders_) HARTLEY_TRY(sync_folder(folder));
  if (std::rename(draft_.c_str(), path_.c_str()) != 0)
    return system_error("create", path_.string());
  draft_.clear();
  HARTLEY_TRY(sync_folder(path_.parent_path()));
  return bytes_;
}

}  // namespace hartley
