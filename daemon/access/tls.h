#pragma once

#include <memory>

#include "daemon/config.h"

struct ssl_ctx_st;

namespace hartley {

// The daemon's certificate and key, and whom it trusts to vouch for clients. They have been
// checked.
struct Tls {
  static Result<std::shared_ptr<const Tls>> load(const Config& config);

  bool is_mutual() const { return !client_ca.empty(); }
  bool is_for_host(const std::string& name) const;

  // In PEM.
  std::string certificate;
  std::string key;
  std::string client_ca;
  // For HTTP. It verifies a client's certificate but does not insist on one, since probes have
  // none.
  std::shared_ptr<ssl_ctx_st> context;
};

}  // namespace hartley
