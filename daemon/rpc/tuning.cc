#include "daemon/rpc/tuning.h"

#include <absl/synchronization/mutex.h>

#include <cstdlib>

namespace hartley {

void tune_grpc() {
  // Debian's Abseil looks for deadlocks at every lock, under one lock for the whole process.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // With epoll, whichever thread is polling reads a connection, and the call's own thread then
  // takes the bytes from another core. With poll, a thread reads the connections of its own calls.
  setenv("GRPC_POLL_STRATEGY", "poll", 0);
}

}  // namespace hartley
