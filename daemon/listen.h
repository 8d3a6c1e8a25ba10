#pragma once

#include <functional>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "engine/job.h"

namespace hartley {

// For HOST:PORT or unix:PATH. A name that does not resolve reaches nowhere.
bool reaches_beyond_loopback(const std::string& address);

// Accepts the connections of gRPC, which can neither limit them nor say why it cannot listen, and
// would take over a Unix socket that is in use.
class Listener {
 public:
  // On every address that the name has. Connections are refused until start().
  static Result<std::unique_ptr<Listener>> bind(const std::string& address);
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  // With the port that was chosen, if it was 0.
  const std::string& address() const { return address_; }

  struct Handlers {
    // It comes to own the connection's descriptor.
    std::function<void(int listener, int connection)> take;
    // For each that is closed at once, since `most` are open.
    std::function<void()> refused;
  };
  Status start(size_t most, Handlers handlers);
  void stop();

 private:
  explicit Listener(std::string address) : address_(std::move(address)) {}
  Status failure(std::string_view cause) const;
  Status bind_unix();
  Status bind_tcp();
  void run(size_t most, const Handlers& handlers);
  bool has_room(size_t most);

  std::string address_;
  std::string socket_path_;
  std::vector<int> sockets_;
  int stop_event_ = -1;
  // The connections that were open when last looked at: the inode of each descriptor.
  std::map<int, uint64_t> open_;
  Instant next_count_;
  std::thread thread_;
};

}  // namespace hartley
