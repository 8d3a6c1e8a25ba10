#include "fake_disk.h"

#include <algorithm>
#include <atomic>

#include "kernels/core/error.h"

namespace hartley::testing {
namespace {

constexpr uint64_t kSector = 512;

std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

void put(Bytes& file, uint64_t position, ByteView bytes) {
  file.resize(std::max<size_t>(file.size(), position + bytes.size()));
  std::ranges::copy(bytes, file.begin() + static_cast<ptrdiff_t>(position));
}

Status missing(const std::string& path) { return error(Code::kNotFound, "{} is missing", path); }

std::string next_name() {
  static std::atomic<int> count = 0;
  return fmt::format("fake{}", ++count);
}

}  // namespace

class FakeDisk::OpenFile final : public File {
 public:
  OpenFile(std::shared_ptr<FakeDisk> disk, std::string path, std::shared_ptr<Inode> inode)
      : disk_(std::move(disk)), path_(std::move(path)), inode_(std::move(inode)) {}

  Result<uint64_t> size() override {
    const std::lock_guard lock(disk_->mutex_);
    return inode_->seen.size();
  }

  Result<Bytes> read(uint64_t position, size_t bytes) override {
    const std::lock_guard lock(disk_->mutex_);
    const ByteView rest = ByteView(inode_->seen).subspan(std::min(position, inode_->seen.size()));
    return Bytes(rest.begin(), rest.begin() + static_cast<ptrdiff_t>(std::min(bytes, rest.size())));
  }

  Status write(uint64_t position, ByteView bytes) override {
    const std::lock_guard lock(disk_->mutex_);
    Status status = disk_->ask(Action::kWrite, path_);
    if (!status.ok()) bytes = bytes.first(bytes.size() / 2);
    if (disk_->capacity_ != UINT64_MAX) {
      const uint64_t most =
          inode_->seen.size() + disk_->capacity_ - std::min(disk_->capacity_, disk_->used_bytes());
      if (position + bytes.size() > most) {
        bytes = bytes.first(most - std::min(most, position));
        status = error(Code::kIo, "cannot write {}: No space left on device", path_);
      }
    }
    if (bytes.empty()) return status;
    put(inode_->seen, position, bytes);
    inode_->unsynced.push_back({position, {bytes.begin(), bytes.end()}});
    return status;
  }

  Status truncate(uint64_t size) override {
    const std::lock_guard lock(disk_->mutex_);
    HARTLEY_TRY(disk_->ask(Action::kWrite, path_));
    inode_->seen.resize(size);
    inode_->unsynced.push_back({size});
    return {};
  }

  Status sync() override {
    const std::lock_guard lock(disk_->mutex_);
    Verdict verdict{};
    Status status = disk_->ask(Action::kSync, path_, &verdict);
    if (verdict == Verdict::kPretend) return {};
    for (const auto& [position, bytes] : std::exchange(inode_->unsynced, {})) {
      if (bytes.empty()) inode_->durable.resize(position);
      if (status.ok()) put(inode_->durable, position, bytes);
    }
    return status;
  }

 private:
  const std::shared_ptr<FakeDisk> disk_;
  const std::string path_;
  const std::shared_ptr<Inode> inode_;
};

FakeDisk::FakeDisk() : vfs_name_(next_name()), vfs_(register_vfs(*this, vfs_name_)) {}
FakeDisk::~FakeDisk() = default;

void FakeDisk::Move::apply(Names& names) const {
  if (!from.empty()) {
    std::erase_if(names, [&](const auto& entry) {
      return entry.first == from || entry.first.starts_with(from + "/");
    });
  }
  if (!to.empty()) names[to] = inode;
}

void FakeDisk::set_judge(Judge judge) {
  const std::lock_guard lock(mutex_);
  judge_ = std::move(judge);
}

void FakeDisk::set_capacity(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  capacity_ = bytes;
}

uint64_t FakeDisk::used_bytes(std::string_view under) {
  const std::lock_guard lock(mutex_);
  uint64_t bytes = 0;
  for (const auto& [path, inode] : seen_) bytes += path.starts_with(under) ? inode->seen.size() : 0;
  return bytes;
}

std::vector<std::string> FakeDisk::paths() {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> all;
  for (const auto& [path, inode] : seen_) {
    if (!inode->is_folder) all.push_back(path);
  }
  return all;
}

std::shared_ptr<FakeDisk> FakeDisk::after_power_loss(std::mt19937_64& random) {
  const std::lock_guard lock(mutex_);
  // Of each file, and of the names: nothing, a quarter, half, three quarters or all.
  uint64_t quarters = random() % 5;
  const auto survives = [&] { return random() % 4 < quarters; };
  Names names = durable_;
  for (const Move& change : unsynced_) {
    if (survives()) change.apply(names);
  }
  const auto left = std::make_shared<FakeDisk>();
  for (const auto& [path, inode] : names) {
    if (!parent_of(path).empty() && !left->seen_.contains(parent_of(path))) continue;
    Bytes data = inode->durable;
    quarters = random() % 5;
    for (const auto& [position, bytes] : inode->unsynced) {
      if (bytes.empty() && survives()) data.resize(position);
      for (uint64_t at = 0, count = 0; at < bytes.size(); at += count) {
        count = std::min(kSector - (position + at) % kSector, bytes.size() - at);
        if (survives()) put(data, position + at, ByteView(bytes).subspan(at, count));
      }
    }
    left->seen_[path] = std::make_shared<Inode>(Inode{inode->is_folder, data, data});
  }
  left->durable_ = left->seen_;
  return left;
}

std::shared_ptr<FakeDisk> FakeDisk::copy() {
  const std::lock_guard lock(mutex_);
  const auto other = std::make_shared<FakeDisk>();
  std::map<const Inode*, std::shared_ptr<Inode>> twins;
  const auto twin = [&](std::shared_ptr<Inode>& inode) {
    if (!inode) return;
    std::shared_ptr<Inode>& made = twins[inode.get()];
    inode = made ? made : made = std::make_shared<Inode>(*inode);
  };
  for (auto& [path, inode] : other->seen_ = seen_) twin(inode);
  for (auto& [path, inode] : other->durable_ = durable_) twin(inode);
  for (Move& change : other->unsynced_ = unsynced_) twin(change.inode);
  return other;
}

Status FakeDisk::ask(Action action, const std::string& path, Verdict* verdict) {
  const Verdict given = judge_ ? judge_(action, path) : Verdict::kPass;
  if (verdict != nullptr) *verdict = given;
  return given == Verdict::kFail ? error(Code::kIo, "{}: Input/output error", path) : Status();
}

Status FakeDisk::move(Move change) {
  HARTLEY_TRY(ask(Action::kChangeFolder, change.to.empty() ? change.from : change.to));
  change.apply(seen_);
  unsynced_.push_back(std::move(change));
  return {};
}

Result<std::unique_ptr<File>> FakeDisk::open(const std::string& path, Mode mode) {
  const std::lock_guard lock(mutex_);
  if (!seen_.contains(path)) {
    if (mode == Mode::kRead || !seen_.contains(parent_of(path))) return missing(path);
    HARTLEY_TRY(move({"", path, std::make_shared<Inode>()}));
  }
  return {std::make_unique<OpenFile>(shared_from_this(), path, seen_[path])};
}

Result<std::vector<std::string>> FakeDisk::list(const std::string& folder) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  for (const auto& [path, inode] : seen_) {
    if (parent_of(path) == folder) names.push_back(path.substr(folder.size() + 1));
  }
  return names;
}

Status FakeDisk::make_folder(const std::string& folder) {
  const std::lock_guard lock(mutex_);
  if (folder.empty() || seen_.contains(folder)) return {};
  HARTLEY_TRY(make_folder(parent_of(folder)));
  return move({"", folder, std::make_shared<Inode>(Inode{true})});
}

Status FakeDisk::sync_folder(const std::string& folder) {
  if (folder.ends_with("/..")) return sync_folder(parent_of(parent_of(folder)));
  const std::lock_guard lock(mutex_);
  Verdict verdict{};
  HARTLEY_TRY(ask(Action::kSyncFolder, folder, &verdict));
  if (verdict == Verdict::kPretend) return {};
  std::erase_if(unsynced_, [&](const Move& change) {
    const auto is_in = [&](const std::string& path) {
      return !path.empty() && parent_of(path) == folder;
    };
    const bool is_own = is_in(change.from) || is_in(change.to);
    if (is_own) change.apply(durable_);
    return is_own;
  });
  return {};
}

Status FakeDisk::remove(const std::string& path) {
  const std::lock_guard lock(mutex_);
  return seen_.contains(path) ? move({path}) : Status();
}

Status FakeDisk::rename(const std::string& from, const std::string& to) {
  const std::lock_guard lock(mutex_);
  return seen_.contains(from) ? move({from, to, seen_[from]}) : missing(from);
}

}  // namespace hartley::testing
