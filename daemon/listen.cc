#include "daemon/listen.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "daemon/config.h"
#include "proto/handover.h"

namespace hartley {
namespace {

constexpr std::string_view kUnix = "unix:";
constexpr int kSocketFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;
// The system takes the least of this and its own.
constexpr int kBacklog = 65535;
constexpr std::chrono::milliseconds kPause{20};
// A connection that is silent for this long, or among this many, is left to gRPC.
constexpr std::chrono::milliseconds kFirstByteWait{500};
constexpr size_t kMostUnheard = 256;

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Result<Addresses> resolve(const std::string& address) {
  HARTLEY_ASSIGN(const HostPort parts, parse_host_port(address));
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int failure =
      getaddrinfo(parts.host.c_str(), std::to_string(parts.port).c_str(), &hints, &found);
  if (failure != 0) return Status(Code::kIo, gai_strerror(failure));
  return Addresses(found, freeaddrinfo);
}

bool is_loopback(const addrinfo& found) {
  if (found.ai_family == AF_INET6)
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(found.ai_addr)->sin6_addr);
  return ntohl(reinterpret_cast<const sockaddr_in*>(found.ai_addr)->sin_addr.s_addr) >> 24 ==
         IN_LOOPBACKNET;
}

// It lies in the same place in both families.
in_port_t& port_of(sockaddr* address) { return reinterpret_cast<sockaddr_in*>(address)->sin_port; }

void set_option(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

uint64_t inode_of(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

std::string words_of(int problem) { return std::generic_category().message(problem); }

Status failure(std::string_view address, std::string_view cause) {
  return error(Code::kIo, "cannot listen on {}: {}; choose another address with --listen",
               printable(address), cause);
}

bool is_beyond_loopback(const std::string& address) {
  if (address.starts_with(kUnix)) return false;
  const Result<Addresses> all = resolve(address);
  // It may yet resolve when it is bound.
  if (!all.ok()) return true;
  for (const addrinfo* found = all->get(); found != nullptr; found = found->ai_next) {
    if (!is_loopback(*found)) return true;
  }
  return false;
}

}  // namespace

bool reaches_beyond_loopback(const std::string& addresses) {
  return std::ranges::any_of(split(addresses, ','), [](std::string_view address) {
    return is_beyond_loopback(std::string(address));
  });
}

Result<std::unique_ptr<Listener>> Listener::bind(const std::string& addresses) {
  std::unique_ptr<Listener> listener(new Listener());
  for (const std::string_view address : split(addresses, ',')) {
    HARTLEY_ASSIGN(const std::string bound, address.starts_with(kUnix)
                                                ? listener->bind_unix(std::string(address))
                                                : listener->bind_tcp(std::string(address)));
    listener->address_ += (listener->address_.empty() ? "" : ",") + bound;
  }
  return listener;
}

Listener::~Listener() { stop(); }

Result<std::string> Listener::bind_unix(const std::string& address) {
  std::string path = address.substr(kUnix.size());
  if (path.starts_with("//")) path.erase(0, 2);
  sockaddr_un name{.sun_family = AF_UNIX};
  path.copy(name.sun_path, sizeof name.sun_path - 1);
  const auto* place = reinterpret_cast<const sockaddr*>(&name);
  const int probe = socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0);
  const bool answered = connect(probe, place, sizeof name) == 0 || errno == EAGAIN;
  close(probe);
  if (answered) return failure(address, words_of(EADDRINUSE));
  if (struct stat status{}; stat(path.c_str(), &status) == 0 && S_ISSOCK(status.st_mode))
    unlink(path.c_str());
  sockets_.push_back(socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0));
  if (::bind(sockets_.back(), place, sizeof name) != 0) return failure(address, words_of(errno));
  socket_paths_[sockets_.back()] = path;
  return address;
}

Result<std::string> Listener::bind_tcp(const std::string& address) {
  const Result<Addresses> all = resolve(address);
  if (!all.ok()) return failure(address, all.status().message());
  const size_t earlier = sockets_.size();
  int problem = 0;
  in_port_t port = port_of((*all)->ai_addr);
  std::set<std::string> seen;
  for (const addrinfo* found = all->get(); found != nullptr; found = found->ai_next) {
    if (!seen.emplace(reinterpret_cast<const char*>(found->ai_addr), found->ai_addrlen).second)
      continue;
    port_of(found->ai_addr) = port;
    const int bound = socket(found->ai_family, SOCK_STREAM | kSocketFlags, 0);
    set_option(bound, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(bound, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (socklen_t size = found->ai_addrlen; ::bind(bound, found->ai_addr, size) == 0) {
      sockets_.push_back(bound);
      getsockname(bound, found->ai_addr, &size);
      port = port_of(found->ai_addr);
      continue;
    }
    problem = errno;
    close(bound);
    if (problem == EADDRINUSE) break;
  }
  if (sockets_.size() == earlier || problem == EADDRINUSE)
    return failure(address, words_of(problem));
  return fmt::format("{}:{}", address.substr(0, address.rfind(':')), ntohs(port));
}

Status Listener::start(size_t most, Handlers handlers) {
  for (const int bound : sockets_) {
    if (listen(bound, kBacklog) != 0) return failure(address_, words_of(errno));
  }
  stop_event_ = eventfd(0, EFD_CLOEXEC);
  if (stop_event_ < 0) return failure(address_, words_of(errno));
  thread_ = std::thread([this, most, handlers = std::move(handlers)] { run(most, handlers); });
  pthread_setname_np(thread_.native_handle(), "listener");
  return {};
}

void Listener::stop() {
  if (thread_.joinable()) {
    eventfd_write(stop_event_, 1);
    thread_.join();
    close(stop_event_);
  }
  for (const int bound : std::exchange(sockets_, {})) close(bound);
  for (const Unheard& unheard : std::exchange(unheard_, {})) close(unheard.connection);
  for (const auto& [bound, path] : std::exchange(socket_paths_, {})) unlink(path.c_str());
}

void Listener::run(size_t most, const Handlers& handlers) {
  while (true) {
    std::vector<pollfd> waits = {{stop_event_, POLLIN}};
    for (const int bound : sockets_) waits.push_back({bound, POLLIN});
    for (const Unheard& unheard : unheard_) waits.push_back({unheard.connection, POLLIN});
    poll(waits.data(), waits.size(), unheard_.empty() ? -1 : static_cast<int>(kPause.count()));
    if (waits[0].revents != 0) return;
    const Instant now = Instant::clock::now();
    const pollfd* wait = &waits[sockets_.size()];
    for (const Unheard& unheard : std::exchange(unheard_, {})) {
      (++wait)->revents == 0 && now < unheard.until ? unheard_.push_back(unheard)
                                                    : pass_on(unheard, handlers);
    }
    for (const int bound : sockets_) accept_on(bound, most, handlers);
  }
}

void Listener::accept_on(int bound, size_t most, const Handlers& handlers) {
  const int connection = accept4(bound, nullptr, nullptr, kSocketFlags);
  if (connection < 0) {
    // Having no descriptor left would otherwise repeat at full speed.
    if (errno != EAGAIN && errno != ECONNABORTED) std::this_thread::sleep_for(kPause);
    return;
  }
  open_.erase(connection);
  if (!has_room(most)) {
    close(connection);
    return handlers.refused();
  }
  open_[connection] = inode_of(connection);
  if (!socket_paths_.contains(bound)) {
    set_option(connection, IPPROTO_TCP, TCP_NODELAY, 1);
    return handlers.take(bound, connection);
  }
  unheard_.push_back({bound, connection, Instant::clock::now() + kFirstByteWait});
  if (unheard_.size() <= kMostUnheard) return;
  pass_on(unheard_.front(), handlers);
  unheard_.erase(unheard_.begin());
}

void Listener::pass_on(const Unheard& unheard, const Handlers& handlers) {
  char first = 0;
  recv(unheard.connection, &first, 1, MSG_PEEK);
  first == handover::kMarker[0] ? handlers.take_handover(unheard.connection)
                                : handlers.take(unheard.listener, unheard.connection);
}

// Nothing tells of a connection's end, so at the limit each descriptor is looked at.
bool Listener::has_room(size_t most) {
  const Instant start = Instant::clock::now();
  if (open_.size() >= most && start >= next_count_) {
    std::erase_if(open_, [](const auto& entry) { return inode_of(entry.first) != entry.second; });
    // A flood that is being refused may spend half of this thread's time on counting.
    next_count_ = open_.size() < most ? start : start + 2 * (Instant::clock::now() - start);
  }
  return open_.size() < most;
}

}  // namespace hartley
