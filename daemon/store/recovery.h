#pragma once

#include "daemon/store/segments.h"

namespace hartley {

// Brings the index level with the segments, and turns the journal's rows into synced frames. It can
// be cut off at any point and run again.
Result<std::vector<StoredStream>> recover(FileSystem& files, const std::string& journal_folder,
                                          Catalogue& catalogue, Segments& segments);

}  // namespace hartley
