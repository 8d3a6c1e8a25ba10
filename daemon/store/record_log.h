// The checksummed records of the journal and the ledger. docs/format.md has the layout.
#pragma once

#include "daemon/store/records.h"

namespace hartley {

constexpr size_t kRecordHeadBytes = 36;

struct RecordHead {
  uint64_t synced = 0;  // How much of the file had been synced before this was written.
  StreamId id{};
  uint64_t number = 0;  // In the journal, where its rows end. In the ledger, its revision.
};

// Fills in the start of a record that will lie at `position` in its file.
void write_head(std::span<uint8_t> record, uint64_t position, const RecordHead& head);

// These read a file a record at a time. The first gives the head and the whole record's length.
// Neither gives anything that fails its checksum.
std::optional<std::pair<RecordHead, size_t>> parse_head(ByteView head, uint64_t position);
std::optional<ByteView> body_of(ByteView head, ByteView record);

struct LoggedRecord {
  size_t position = 0;
  RecordHead head;
  std::optional<ByteView> body;  // None if it fails its checksum.
};

struct LogScan {
  std::vector<LoggedRecord> records;
  // Where records start that are unreadable, in whole or in part.
  std::vector<size_t> unreadable;
  // Where records start whose heads had one wrong byte, which has been put right.
  std::vector<size_t> corrected;
  size_t synced = 0;  // The most that any record tells of.
};

LogScan scan_log(ByteView file);

}  // namespace hartley
