// A disk in memory, under the store and under SQLite, that can fail and lose power.
#pragma once

#include <mutex>
#include <random>

#include "daemon/store/file_system.h"

namespace hartley::testing {

class FakeDisk final : public FileSystem, public std::enable_shared_from_this<FakeDisk> {
 public:
  enum class Action : uint8_t { kWrite, kSync, kSyncFolder, kChangeFolder };
  enum class Verdict : uint8_t {
    kPass,
    kFail,     // A write is cut short. A sync drops its writes, though reads still see them.
    kPretend,  // A sync does nothing, and says that it did.
  };
  // Called before each action, with the disk held still. It may call after_power_loss().
  using Judge = std::function<Verdict(Action, const std::string& path)>;

  FakeDisk();
  ~FakeDisk() override;

  void set_judge(Judge judge);
  // Writes that would take the files past this fail.
  void set_capacity(uint64_t bytes);
  uint64_t used_bytes(std::string_view under = "");
  std::vector<std::string> paths();

  // What was synced, and any part of the rest: sectors reach the disk in any order.
  std::shared_ptr<FakeDisk> after_power_loss(std::mt19937_64& random);
  // All that was written, as after a kill.
  std::shared_ptr<FakeDisk> copy();

  Result<std::unique_ptr<File>> open(const std::string& path, Mode mode) override;
  Result<std::vector<std::string>> list(const std::string& folder) override;
  Status make_folder(const std::string& folder) override;
  Status sync_folder(const std::string& folder) override;
  Status remove(const std::string& path) override;
  Status rename(const std::string& from, const std::string& to) override;
  const char* sqlite_vfs() const override { return vfs_name_.c_str(); }

 private:
  class OpenFile;
  // With no bytes, it sets the size.
  struct Change {
    uint64_t position = 0;
    Bytes bytes;
  };
  struct Inode {
    bool is_folder = false;
    Bytes seen;
    Bytes durable;
    std::vector<Change> unsynced;
  };
  using Names = std::map<std::string, std::shared_ptr<Inode>>;
  // A link, an unlink, or both at once.
  struct Move {
    std::string from;
    std::string to;
    std::shared_ptr<Inode> inode;

    void apply(Names& names) const;
  };

  Status ask(Action action, const std::string& path, Verdict* verdict = nullptr);
  Status move(Move change);

  const std::string vfs_name_;
  std::shared_ptr<void> vfs_;
  std::recursive_mutex mutex_;
  Judge judge_;
  uint64_t capacity_ = UINT64_MAX;
  Names seen_;
  Names durable_;
  std::vector<Move> unsynced_;
};

// Lets SQLite use these files, by that name, for as long as the result lives.
std::shared_ptr<void> register_vfs(FileSystem& files, const std::string& name);

}  // namespace hartley::testing
