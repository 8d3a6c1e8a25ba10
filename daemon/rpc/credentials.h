#pragma once

#include <grpcpp/security/server_credentials.h>

#include "daemon/access/gate.h"

namespace hartley {

// With TLS, each new connection gets the gate's certificate as it is then.
std::shared_ptr<grpc::ServerCredentials> credentials_of(const Gate& gate);

}  // namespace hartley
