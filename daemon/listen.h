#pragma once

#include <functional>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "engine/job.h"

namespace hartley {

// For HOST:PORT or unix:PATH, or several joined by commas. A name that does not resolve reaches
// nowhere.
bool reaches_beyond_loopback(const std::string& addresses);

// Accepts the connections of gRPC, which can neither limit them nor say why it cannot listen, and
// would take over a Unix socket that is in use.
class Listener {
 public:
  // On every address that the names have. Connections are refused until start().
  static Result<std::unique_ptr<Listener>> bind(const std::string& addresses);
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  // Joined by commas, with the ports that were chosen for those that were 0.
  const std::string& address() const { return address_; }

  struct Handlers {
    // It comes to own the connection's descriptor.
    std::function<void(int listener, int connection)> take;
    // Likewise, for one on a Unix socket that hands over a buffer.
    std::function<void(int connection)> take_handover;
    // For each that is closed at once, since `most` are open.
    std::function<void()> refused;
  };
  Status start(size_t most, Handlers handlers);
  void stop();

 private:
  // A connection to a Unix socket, until its first byte tells what it is for.
  struct Unheard {
    int listener;
    int connection;
    Instant until;
  };

  Listener() = default;
  // These give the address as it was bound.
  Result<std::string> bind_unix(const std::string& address);
  Result<std::string> bind_tcp(const std::string& address);
  void run(size_t most, const Handlers& handlers);
  void accept_on(int bound, size_t most, const Handlers& handlers);
  static void pass_on(const Unheard& unheard, const Handlers& handlers);
  bool has_room(size_t most);

  std::string address_;
  std::map<int, std::string> socket_paths_;
  std::vector<int> sockets_;
  int stop_event_ = -1;
  // The connections that were open when last looked at: the inode of each descriptor.
  std::map<int, uint64_t> open_;
  Instant next_count_;
  std::vector<Unheard> unheard_;
  std::thread thread_;
};

}  // namespace hartley
