#pragma once

namespace hartley {

// For a program's main(), before it has threads or uses gRPC.
void tune_grpc();

}  // namespace hartley
