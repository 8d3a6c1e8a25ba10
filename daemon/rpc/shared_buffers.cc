#include "daemon/rpc/shared_buffers.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "daemon/log.h"
#include "proto/descriptor.h"
#include "proto/handover.h"

namespace hartley {
namespace {

// Unmapped on both sides, so that no span of a buffer is joined to one of the pool.
constexpr size_t kMarginBytes = size_t{64} << 10;
// This bounds how many there can be.
constexpr uint64_t kLeastBufferBytes = uint64_t{1} << 20;

struct Mapping {
  Mapping() = default;
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    pinned.reset();
    if (!region.empty()) munmap(region.data(), region.size());
  }

  std::shared_ptr<void> counted;
  std::span<uint8_t> region;
  ByteView bytes;
  std::shared_ptr<void> pinned;
};

// Reading any other kind of file could block, or raise SIGBUS.
Result<uint64_t> size_of_sealed(int file) {
  const int seals = fcntl(file, F_GET_SEALS);
  struct statfs system{};
  struct stat status{};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstatfs(file, &system) != 0 ||
      system.f_type != TMPFS_MAGIC || fstat(file, &status) != 0) {
    return error(Code::kInvalid,
                 "the buffer must be a memfd with F_SEAL_SHRINK, and without MFD_HUGETLB");
  }
  return static_cast<uint64_t>(status.st_size);
}

// Gives the ticket, and the one descriptor that came with it.
Result<std::pair<std::string, Descriptor>> read_handover(int connection) {
  std::string text(handover::kMarker.size() + handover::kTicketBytes, '\0');
  iovec part{text.data(), text.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  // With room for exactly one, the kernel closes any others.
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = CMSG_LEN(sizeof(int))};
  const ssize_t count = recvmsg(connection, &message, MSG_CMSG_CLOEXEC);
  const cmsghdr* const header = count < 0 ? nullptr : CMSG_FIRSTHDR(&message);
  Descriptor file;
  if (header != nullptr && header->cmsg_type == SCM_RIGHTS)
    file = Descriptor(load<int>(CMSG_DATA(header)));
  if (count != std::ssize(text) || !text.starts_with(handover::kMarker) || !file.ok())
    return error(Code::kInvalid, "one message must bring the marker, the ticket and the buffer");
  return std::pair(text.substr(handover::kMarker.size()), std::move(file));
}

}  // namespace

SharedBuffers::Ticket::~Ticket() {
  const std::lock_guard lock(owner_.mutex_);
  owner_.by_ticket_.erase(text_);
}

SharedBuffers::Buffer SharedBuffers::Ticket::buffer() const {
  const std::lock_guard lock(owner_.mutex_);
  return owner_.by_ticket_.at(text_);
}

SharedBuffers::SharedBuffers(Services& services)
    : services_(services),
      mapped_bytes_(std::make_shared<std::atomic<uint64_t>>()),
      worker_(std::make_shared<Executor>(1, "sharing")) {}

SharedBuffers::~SharedBuffers() { worker_->stop(); }

Result<std::unique_ptr<SharedBuffers::Ticket>> SharedBuffers::issue() {
  if (services_.config.shared_bytes == 0)
    return error(Code::kUnsupported, "the daemon shares no memory: memory.shared is 0B");
  if (services_.config.listen.find("unix:") == std::string::npos)
    return error(Code::kUnsupported, "sharing memory needs the daemon to listen on unix:PATH");
  std::string text(text_of(bytes_of(std::vector{random_number(), random_number()})));
  const std::lock_guard lock(mutex_);
  by_ticket_[text] = nullptr;
  return std::make_unique<Ticket>(*this, std::move(text));
}

void SharedBuffers::take(int connection) {
  worker_->post([this, own = std::make_shared<Descriptor>(connection)] {
    const Status status = receive(own->get());
    if (!status.ok()) services_.metrics.count_error(status.code());
    const std::string_view answer = status.ok() ? handover::kTaken : status.message();
    send(own->get(), answer.data(), answer.size(), MSG_NOSIGNAL);
  });
}

Status SharedBuffers::receive(int connection) {
  HARTLEY_ASSIGN(const auto handed, read_handover(connection));
  const auto& ticket = handed.first;
  const auto place = [&](Buffer buffer) {
    const std::lock_guard lock(mutex_);
    const auto found = by_ticket_.find(ticket);
    if (found == by_ticket_.end() || found->second)
      return error(Code::kDenied, "the ticket is unknown or used, or its call has ended");
    found->second = std::move(buffer);
    return Status();
  };
  HARTLEY_TRY(place(nullptr));
  HARTLEY_ASSIGN(Buffer buffer, map(handed.second.get()));
  return place(std::move(buffer));
}

Result<SharedBuffers::Buffer> SharedBuffers::map(int file) {
  HARTLEY_ASSIGN(const uint64_t size, size_of_sealed(file));
  if (size < kLeastBufferBytes) return error(Code::kInvalid, "the buffer must have 1MiB or more");
  if (const uint64_t left = services_.config.shared_bytes - *mapped_bytes_; size > left) {
    return error(Code::kLimit, "the buffer has {}, but only {} of memory.shared is left",
                 format_size(size), format_size(left));
  }
  auto mapping = std::make_shared<Mapping>();
  const size_t region_bytes = size + 2 * kMarginBytes;
  void* const region = mmap(nullptr, region_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (region == MAP_FAILED) return system_error("map", "the buffer");
  mapping->region = {static_cast<uint8_t*>(region), region_bytes};
  const std::span<uint8_t> bytes = mapping->region.subspan(kMarginBytes, size);
  // Nothing here writes to it, but pinning needs the right to.
  if (mmap(bytes.data(), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) ==
      MAP_FAILED)
    return system_error("map", "the buffer");
  mapping->bytes = bytes;
  mapping->pinned = services_.engine.pin(bytes);
  if (!mapping->pinned && services_.engine.gpu_state() == GpuState::kReady)
    log::warn("a shared buffer of {} cannot be pinned, so copies from it are slower",
              format_size(size));
  *mapped_bytes_ += size;
  mapping->counted = {nullptr, [total = mapped_bytes_, size](void*) { *total -= size; }};

  const ByteView* const view = &mapping->bytes;
  return Buffer(
      view, [mapping = std::move(mapping), weak = std::weak_ptr(worker_)](const ByteView*) mutable {
        if (const auto worker = weak.lock()) worker->post([last = std::move(mapping)] {});
      });
}

}  // namespace hartley
