// The store in a folder: a ledger, segments, one journal and a SQLite catalogue.
#pragma once

#include "daemon/store/local_options.h"
#include "daemon/store/store.h"

namespace hartley {

// Creates the folder if need be, locks it, and recovers what it holds.
Result<std::unique_ptr<Store>> open_local_store(LocalStoreOptions options);

}  // namespace hartley
