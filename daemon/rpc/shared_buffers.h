// Writers' buffers, mapped into the daemon.
#pragma once

#include <map>
#include <mutex>

#include "daemon/ingest/services.h"

namespace hartley {

// Thread-safe.
class SharedBuffers {
 public:
  // Its writer can change it at any time, but not shrink it.
  using Buffer = std::shared_ptr<const ByteView>;

  // One call's claim to a buffer.
  class Ticket {
   public:
    Ticket(SharedBuffers& owner, std::string text) : owner_(owner), text_(std::move(text)) {}
    ~Ticket();
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;

    const std::string& text() const { return text_; }
    // Null until it has been handed over.
    Buffer buffer() const;

   private:
    SharedBuffers& owner_;
    const std::string text_;
  };

  // It must outlive its tickets, but not their buffers.
  explicit SharedBuffers(Services& services);
  ~SharedBuffers();
  SharedBuffers(const SharedBuffers&) = delete;
  SharedBuffers& operator=(const SharedBuffers&) = delete;

  Result<std::unique_ptr<Ticket>> issue();
  // Takes a connection on which a handover has arrived, and answers it later.
  void take(int connection);

 private:
  Status receive(int connection);
  Result<Buffer> map(int file);

  Services& services_;
  const std::shared_ptr<std::atomic<uint64_t>> mapped_bytes_;
  // Mapping, pinning and their undoing all block.
  const std::shared_ptr<Executor> worker_;
  std::mutex mutex_;
  std::map<std::string, Buffer> by_ticket_;  // Guarded by mutex_.
};

}  // namespace hartley
