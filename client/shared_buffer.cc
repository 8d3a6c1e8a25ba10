#include "shared_buffer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>

#include "kernels/core/error.h"
#include "kernels/core/sample.h"
#include "kernels/core/text.h"
#include "proto/handover.h"

namespace hartley {

Result<std::unique_ptr<SharedBuffer>> SharedBuffer::create(size_t bytes) {
  Descriptor file(memfd_create("hartley", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  // Allocated here, since a page is charged to the process that touches it first.
  if (!file.ok() || fallocate(file.get(), 0, 0, static_cast<off_t>(bytes)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0)
    return system_error("create", "a shared buffer");
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) return system_error("map", "a shared buffer");
  return std::unique_ptr<SharedBuffer>(
      new SharedBuffer(std::move(file), {static_cast<uint8_t*>(memory), bytes}));
}

SharedBuffer::~SharedBuffer() { munmap(memory_.data(), memory_.size()); }

Status SharedBuffer::hand_over(const std::string& socket_path, const std::string& ticket) const {
  const Descriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval patience{.tv_sec = 5};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(connection.get(), SOL_SOCKET, option, &patience, sizeof patience);
  sockaddr_un name{.sun_family = AF_UNIX};
  socket_path.copy(name.sun_path, sizeof name.sun_path - 1);

  std::string text = std::string(handover::kMarker) + ticket;
  iovec part{text.data(), text.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  const msghdr message{.msg_iov = &part,
                       .msg_iovlen = 1,
                       .msg_control = control.data(),
                       .msg_controllen = control.size()};
  auto* const header = reinterpret_cast<cmsghdr*>(control.data());
  header->cmsg_len = CMSG_LEN(sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  store(file_.get(), CMSG_DATA(header));

  std::array<char, 256> answer{};
  const bool is_sent =
      connect(connection.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) == 0 &&
      sendmsg(connection.get(), &message, MSG_NOSIGNAL) >= 0;
  const ssize_t count = is_sent ? recv(connection.get(), answer.data(), answer.size(), 0) : -1;
  if (count < 0) return system_error("hand a buffer to", printable(socket_path));
  const std::string_view words(answer.data(), count);
  if (words == handover::kTaken) return {};
  return error(Code::kLimit, "the daemon did not take the shared buffer: {}", printable(words));
}

std::optional<size_t> BufferPlaces::find(size_t bytes) const {
  if (taken_.empty()) return bytes <= bytes_ ? std::optional<size_t>(0) : std::nullopt;
  const size_t oldest = taken_.front().position;
  const size_t next = taken_.back().position + taken_.back().bytes;
  if (bytes <= (next > oldest ? bytes_ : oldest) - next) return next;
  return next > oldest && bytes <= oldest ? std::optional<size_t>(0) : std::nullopt;
}

size_t BufferPlaces::take(size_t bytes, RowOffset end) {
  return taken_.emplace_back(Taken{find(bytes).value(), bytes, end}).position;
}

void BufferPlaces::release(RowOffset end) {
  while (!taken_.empty() && taken_.front().end <= end) taken_.pop_front();
}

}  // namespace hartley
