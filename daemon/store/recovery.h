#pragma once

#include "daemon/store/data_folder.h"
#include "daemon/store/journal.h"

namespace hartley {

struct Recovered {
  std::vector<StoredStream> streams;
  Journal journal;
};

// Brings the index level with the segments, and turns the journal's rows into synced frames or the
// streams' tails. It can be cut off at any point and run again. `known` is what the folder's ledger
// has read.
Result<Recovered> recover(DataFolder& folder, Ledger::Contents known);

}  // namespace hartley
