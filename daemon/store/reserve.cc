#include "daemon/store/reserve.h"

namespace hartley {
namespace {

constexpr uint64_t kStepBytes = uint64_t{256} << 10;

}  // namespace

void Reserve::resize(uint64_t bytes) {
  wanted_ = bytes / kStepBytes * kStepBytes;
  if (wanted_ == bytes_) return;
  const auto file = files_.open(path_, FileSystem::Mode::kWrite);
  if (!file.ok()) return;
  if (wanted_ < bytes_ && (*file)->truncate(wanted_).ok()) bytes_ = wanted_;
  const Bytes zeros(kStepBytes);
  while (bytes_ < wanted_ && (*file)->write(bytes_, zeros).ok()) bytes_ += kStepBytes;
}

void Reserve::give_up() {
  if (files_.remove(path_).ok()) bytes_ = 0;
}

Status Reserve::lend(const std::function<Status(bool)>& write) {
  Status status = write(false);
  if (status.code() != Code::kIo) return status;
  give_up();
  status = write(true);
  resize(wanted_);
  return status;
}

}  // namespace hartley
