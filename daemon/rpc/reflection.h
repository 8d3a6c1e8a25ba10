#pragma once

#include <grpcpp/server_builder.h>

#include "daemon/access/gate.h"

namespace hartley {

// Each call of gRPC's reflection holds one of the server's threads. So it takes a token, and only a
// few may be open.
void guard_reflection(grpc::ServerBuilder& builder, const Gate& gate);

}  // namespace hartley
