#include "daemon/listen.h"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/config.h"

namespace hartley {
namespace {

// These return an errno, or 0.
int probe_unix(std::string_view path) {
  if (path.starts_with("//")) path.remove_prefix(2);
  sockaddr_un name{.sun_family = AF_UNIX};
  path.copy(name.sun_path, sizeof name.sun_path - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const bool answered =
      connect(probe, reinterpret_cast<sockaddr*>(&name), sizeof name) == 0 || errno == EAGAIN;
  close(probe);
  if (answered) return EADDRINUSE;
  const std::string folder(path.substr(0, path.rfind('/') + 1));
  return access(folder.empty() ? "." : folder.c_str(), W_OK) == 0 ? 0 : errno;
}

int probe_tcp(const addrinfo* found) {
  int problem = 0;
  bool any_free = false;
  for (; found != nullptr && problem != EADDRINUSE; found = found->ai_next) {
    const int probe = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int on = 1;
    setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    problem = bind(probe, found->ai_addr, found->ai_addrlen) == 0 ? 0 : errno;
    any_free = any_free || problem == 0;
    close(probe);
  }
  return any_free && problem != EADDRINUSE ? 0 : problem;
}

}  // namespace

Status check_address_free(const std::string& address, std::string_view flag) {
  std::string cause;
  int problem = 0;
  if (address.starts_with("unix:")) {
    problem = probe_unix(std::string_view(address).substr(5));
  } else {
    HARTLEY_ASSIGN(const HostPort parts, parse_host_port(address));
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (const int failure =
            getaddrinfo(parts.host.c_str(), std::to_string(parts.port).c_str(), &hints, &found)) {
      cause = gai_strerror(failure);
    } else {
      problem = probe_tcp(found);
      freeaddrinfo(found);
    }
  }
  if (problem != 0) cause = std::generic_category().message(problem);
  if (cause.empty()) return {};
  return error(Code::kIo, "cannot listen on {}: {}; choose another address with {}",
               printable(address), cause, flag);
}

}  // namespace hartley
