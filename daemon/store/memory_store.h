// The backend `none`. It holds the latest frames and results just long enough for live readers.
#pragma once

#include "daemon/executor.h"
#include "daemon/store/store.h"

namespace hartley {

// Callbacks run on `callbacks`.
std::unique_ptr<Store> open_memory_store(Executor& callbacks, size_t most_bytes);

}  // namespace hartley
