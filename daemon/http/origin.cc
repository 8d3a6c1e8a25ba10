#include "daemon/http/origin.h"

#include <arpa/inet.h>

#include <algorithm>

namespace hartley {
namespace {

std::string lowered(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

// Of HOST or HOST:PORT.
std::string name_in(std::string_view authority) {
  const size_t colon = authority.rfind(':');
  const bool has_port = colon != std::string_view::npos && parse_count(authority.substr(colon + 1));
  return lowered(has_port ? authority.substr(0, colon) : authority);
}

bool is_ip_address(const std::string& name) {
  in6_addr parsed{};
  if (name.starts_with('[') && name.ends_with(']'))
    return inet_pton(AF_INET6, name.substr(1, name.size() - 2).c_str(), &parsed) == 1;
  return inet_pton(AF_INET, name.c_str(), &parsed) == 1;
}

bool is_listed(const std::string& name, const Config& config) {
  return std::ranges::any_of(config.hosts, [&](const std::string& pattern) {
    return matches_pattern(name_in(pattern), name);
  });
}

}  // namespace

Status check_host_and_origin(std::string_view host, std::string_view origin, const Config& config,
                             const Tls* tls) {
  const std::string name = name_in(host);
  if (!host.empty() && name != "localhost" && !is_ip_address(name) &&
      name != name_in(config.http) && !is_listed(name, config) &&
      (tls == nullptr || !tls->is_for_host(name))) {
    return error(Code::kDenied, "the Host {} is not a name of this daemon; add it to access.hosts",
                 quoted_text(host));
  }
  // Behind a proxy that ends TLS, the scheme differs.
  for (const char* scheme : {"http://", "https://"}) {
    if (origin.empty() || lowered(origin) == scheme + lowered(host)) return {};
  }
  return error(Code::kDenied, "a page from {} may not call this daemon", quoted_text(origin));
}

}  // namespace hartley
