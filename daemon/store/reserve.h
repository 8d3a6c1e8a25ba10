#pragma once

#include "daemon/store/file_system.h"

namespace hartley {

// Freeing space takes some, so a file of zeros stands by for a disk that is full. Not thread-safe.
class Reserve {
 public:
  Reserve(FileSystem& files, std::string path) : files_(files), path_(std::move(path)) {}

  // Takes as much of this as the disk has.
  void resize(uint64_t bytes);
  void give_up();
  // If the disk fails `write`, runs it once more in the reserve's room, and takes back what is
  // left.
  Status lend(const std::function<Status(bool is_short)>& write);

 private:
  FileSystem& files_;
  const std::string path_;
  uint64_t wanted_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace hartley
