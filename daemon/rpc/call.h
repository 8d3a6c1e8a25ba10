#pragma once

#include "daemon/access/gate.h"
#include "daemon/ingest/registry.h"
#include "hartley/v1/service.pb.h"

namespace hartley {

// What every call but Ingest is served with. The token has been found to be known, and each call
// asks for the rights that it needs before it looks a stream up.
struct Call {
  Registry& registry;
  Caller caller;
  // Fails once the client has gone, its token has been withdrawn or the daemon is stopping.
  std::function<Status()> check;

  Services& services() const { return registry.services(); }
};

}  // namespace hartley
