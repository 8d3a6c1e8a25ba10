#pragma once

#include "daemon/store/data_folder.h"

namespace hartley {

// Brings the index level with the segments, and turns the journal's rows into synced frames. It can
// be cut off at any point and run again. `known` is what the folder's ledger has read.
Result<std::vector<StoredStream>> recover(DataFolder& folder, Ledger::Contents known);

}  // namespace hartley
