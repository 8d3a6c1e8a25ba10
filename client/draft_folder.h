#pragma once

#include <filesystem>
#include <memory>
#include <set>

#include "hartley/types.h"

namespace hartley {

// A folder that is written under another name, and takes its own once all of it is durable. Until
// then, it is removed with this.
class DraftFolder {
 public:
  static Result<std::unique_ptr<DraftFolder>> create(const std::string& path);
  ~DraftFolder();
  DraftFolder(const DraftFolder&) = delete;
  DraftFolder& operator=(const DraftFolder&) = delete;

  // A file's pieces must come together. Its name may not lead out of the folder.
  Status append(const std::string& name, ByteView piece);
  // Gives the bytes that it has.
  Result<uint64_t> commit();

 private:
  DraftFolder(std::filesystem::path path, std::filesystem::path draft)
      : path_(std::move(path)), draft_(std::move(draft)), folders_{draft_} {}
  Status open(const std::string& name);
  Status close();

  const std::filesystem::path path_;
  std::filesystem::path draft_;
  std::set<std::filesystem::path> folders_;
  std::string name_;
  int file_ = -1;
  uint64_t bytes_ = 0;
};

}  // namespace hartley
