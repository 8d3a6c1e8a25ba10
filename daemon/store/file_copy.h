#pragma once

#include "daemon/store/file_system.h"

namespace hartley {

// One file of a backup: the start of an open file that will not change, or else these bytes.
struct FileCopy {
  std::string path;
  std::shared_ptr<File> file;
  uint64_t size = 0;
  Bytes bytes;
};

}  // namespace hartley
