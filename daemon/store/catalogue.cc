#include "daemon/store/catalogue.h"

#include <algorithm>

#include "kernels/core/error.h"

namespace hartley {
namespace {

using Row = Database::Row;

// The version of the whole data folder: this schema, the journal and the names of the files.
constexpr uint64_t kStoreVersion = 1;

constexpr const char* kSchema = R"(
  PRAGMA auto_vacuum = INCREMENTAL;
  BEGIN;
  CREATE TABLE state (era INTEGER NOT NULL, in_use INTEGER NOT NULL);
  CREATE TABLE streams (id INTEGER PRIMARY KEY, body BLOB NOT NULL);
  CREATE TABLE deleted_streams (id INTEGER PRIMARY KEY);
  CREATE TABLE frames (stream INTEGER, end_row INTEGER, body BLOB NOT NULL,
                       PRIMARY KEY (stream, end_row)) WITHOUT ROWID;
  CREATE TABLE results (stream INTEGER, measure INTEGER, last_start INTEGER, body BLOB NOT NULL,
                        UNIQUE (stream, measure, last_start));
  INSERT INTO state VALUES (0, 1);
  PRAGMA user_version = 1;
  COMMIT;
)";

uint64_t key(StreamId id) { return static_cast<uint64_t>(id); }

// The checksum covers the stream's id too, so a row cannot pass for another stream's.
uint32_t checksum(StreamId id, ByteView body) {
  return crc32c(body, crc32c({reinterpret_cast<const uint8_t*>(&id), sizeof id}));
}

Bytes sealed(StreamId id, Bytes body) {
  ByteWriter(body).fixed(checksum(id, body));
  return body;
}

}  // namespace

Result<Catalogue> Catalogue::open(const std::string& path) {
  HARTLEY_ASSIGN(auto database, Database::open(path));
  HARTLEY_ASSIGN(const uint64_t version, database->number("PRAGMA user_version"));
  if (version > kStoreVersion) {
    return error(Code::kUnsupported,
                 "{}: store version {} is unknown to this version; upgrade hartley", path, version);
  }
  if (version == 0) HARTLEY_TRY(database->script(kSchema));
  HARTLEY_TRY(database->script("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216"));
  return Catalogue(std::move(database));
}

Result<uint64_t> Catalogue::begin_use() {
  HARTLEY_TRY(transaction(Sync::kNow, [&] {
    return database_->run("UPDATE state SET era = iif(in_use, ?, era), in_use = 1",
                          {random_number()});
  }));
  return database_->number("SELECT era FROM state");
}

Status Catalogue::end_use() {
  return transaction(Sync::kNow, [&] { return database_->run("UPDATE state SET in_use = 0"); });
}

Status Catalogue::transaction(Sync sync, const std::function<Status()>& body) {
  HARTLEY_TRY(database_->script(sync == Sync::kNow
                                    ? "PRAGMA synchronous = FULL; BEGIN IMMEDIATE"
                                    : "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE"));
  Status status = body();
  if (status.ok()) status = database_->run("COMMIT");
  // SQLite may have rolled back already, and the first error is the one to report.
  if (!status.ok()) static_cast<void>(database_->run("ROLLBACK"));
  return status;
}

Status Catalogue::put_stream(const StreamRecord& record) {
  return database_->run("INSERT OR REPLACE INTO streams VALUES (?, ?)",
                        {key(record.id), sealed(record.id, serialize(record))});
}

Status Catalogue::put_frame(StreamId id, const IndexedFrame& frame) {
  const auto& [entry, extent] = frame;
  Bytes body;
  ByteWriter writer(body);
  for (const uint64_t number :
       {entry.first.value, entry.end.value, entry.segment.value, entry.position, entry.bytes,
        extent.last_break.value, extent.raw_bytes, extent.stored_bytes}) {
    writer.varint(number);
  }
  writer.fixed(entry.times.least);
  writer.fixed(entry.times.greatest);
  writer.fixed(extent.last_stored);
  writer.varint(extent.last_anchor ? extent.last_anchor->offset.value + 1 : 0);
  if (extent.last_anchor) writer.fixed(extent.last_anchor->time);
  return database_->run("INSERT OR REPLACE INTO frames VALUES (?, ?, ?)",
                        {key(id), entry.end.value, sealed(id, std::move(body))});
}

Result<IndexedFrame> Catalogue::parse_frame_row(StreamId id, const Row& row) const {
  HARTLEY_ASSIGN(const ByteView body, unsealed(id, row.blob(0)));
  ByteReader reader(body);
  IndexedFrame frame;
  auto& [entry, extent] = frame;
  for (uint64_t* number :
       {&entry.first.value, &entry.end.value, &entry.segment.value, &entry.position, &entry.bytes,
        &extent.last_break.value, &extent.raw_bytes, &extent.stored_bytes}) {
    *number = reader.varint();
  }
  entry.times = {reader.fixed<int64_t>(), reader.fixed<int64_t>()};
  extent.last_stored = reader.fixed<int64_t>();
  if (const uint64_t after = reader.varint(); after > 0)
    extent.last_anchor = {RowOffset(after - 1), reader.fixed<int64_t>()};
  extent.end = entry.end;
  if (reader.ok() && entry.end.value == row.number(1)) return frame;
  return error(Code::kDamaged, "{}: the index of stream {} is damaged", database_->path(),
               to_string(id));
}

Status Catalogue::put_results(StreamId id, const ResultBlock& block) {
  return database_->run(
      "INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)",
      {key(id), uint64_t{block.measure}, block.last_start().value, sealed(id, serialize(block))});
}

Status Catalogue::delete_stream(StreamId id) {
  HARTLEY_TRY(database_->run("DELETE FROM streams WHERE id = ?", {key(id)}));
  return database_->run("INSERT OR IGNORE INTO deleted_streams VALUES (?)", {key(id)});
}

Result<bool> Catalogue::purge(StreamId id) {
  bool gone = false;
  HARTLEY_TRY(transaction(Sync::kLater, [&] {
    for (const char* sql : {"DELETE FROM results WHERE rowid IN (SELECT rowid FROM results WHERE "
                            "stream = ? LIMIT 100)",
                            "DELETE FROM frames WHERE stream = ?1 AND end_row IN (SELECT end_row "
                            "FROM frames WHERE stream = ?1 LIMIT 2000)"}) {
      HARTLEY_TRY(database_->run(sql, {key(id)}));
      if (database_->changes() > 0) return Status();
    }
    gone = true;
    return database_->run("DELETE FROM deleted_streams WHERE id = ?", {key(id)});
  }));
  return gone;
}

Status Catalogue::shrink() {
  return database_->script("PRAGMA incremental_vacuum(4096); PRAGMA wal_checkpoint(TRUNCATE)");
}

Result<ByteView> Catalogue::unsealed(StreamId id, ByteView sealed) const {
  if (sealed.size() >= sizeof(uint32_t)) {
    const ByteView body = sealed.first(sealed.size() - sizeof(uint32_t));
    if (checksum(id, body) == load<uint32_t>(&sealed[body.size()])) return body;
  }
  return error(Code::kDamaged, "{}: a row of stream {} fails its checksum", database_->path(),
               to_string(id));
}

Result<std::vector<StreamRecord>> Catalogue::streams() {
  std::vector<StreamRecord> records;
  HARTLEY_TRY(database_->run("SELECT body, id FROM streams", {}, [&](const Row& row) -> Status {
    HARTLEY_ASSIGN(const ByteView body, unsealed(StreamId{row.number(1)}, row.blob(0)));
    HARTLEY_ASSIGN(records.emplace_back(), parse_stream_record(body));
    return {};
  }));
  return records;
}

Result<std::vector<StreamId>> Catalogue::deleted_streams() {
  std::vector<StreamId> ids;
  HARTLEY_TRY(database_->run("SELECT id FROM deleted_streams", {}, [&](const Row& row) {
    ids.push_back(StreamId{row.number(0)});
    return Status();
  }));
  return ids;
}

Result<std::optional<IndexedFrame>> Catalogue::last_frame(StreamId id) {
  std::optional<IndexedFrame> frame;
  for (uint64_t skipped = 0, seen = 0; !frame && seen == skipped; ++skipped) {
    HARTLEY_TRY(database_->run(
        "SELECT body, end_row FROM frames WHERE stream = ? ORDER BY end_row DESC LIMIT 1 OFFSET ?",
        {key(id), skipped}, [&](const Row& row) {
          ++seen;
          if (const Result<IndexedFrame> parsed = parse_frame_row(id, row); parsed.ok())
            frame = *parsed;
          return Status();
        }));
  }
  return frame;
}

Result<ResultBlock> Catalogue::parse_results_row(StreamId id, uint32_t measure,
                                                 const Row& row) const {
  HARTLEY_ASSIGN(const ByteView body, unsealed(id, row.blob(0)));
  HARTLEY_ASSIGN(ResultBlock block, parse_result_block(body));
  if (block.measure == measure && block.last_start().value == row.number(1)) return block;
  return error(Code::kDamaged, "{}: the index of results is damaged", database_->path());
}

Result<LastWindows> Catalogue::trim_results(const StreamRecord& record, RowOffset end) {
  LastWindows last;
  for (const MeasureRecord& measure : record.measures) {
    std::optional<uint64_t> unsound;
    do {
      if (unsound)
        HARTLEY_TRY(database_->run("DELETE FROM results WHERE rowid = ?",
                                   {*std::exchange(unsound, std::nullopt)}));
      HARTLEY_TRY(database_->run(
          "SELECT body, last_start, rowid FROM results WHERE stream = ? AND measure = ? "
          "ORDER BY last_start DESC LIMIT 1",
          {key(record.id), uint64_t{measure.id}}, [&](const Row& row) {
            const Result<ResultBlock> block = parse_results_row(record.id, measure.id, row);
            if (block.status().code() == Code::kUnsupported) return block.status();
            if (block.ok() && block->end() <= end) {
              last[measure.id] = block->last_start();
            } else {
              unsound = row.number(2);
            }
            return Status();
          }));
    } while (unsound);
  }
  return last;
}

Result<std::vector<FrameEntry>> Catalogue::frames(StreamId id, RowOffset from, size_t most) {
  std::vector<FrameEntry> entries;
  HARTLEY_TRY(database_->run(
      "SELECT body, end_row FROM frames WHERE stream = ? AND end_row > ? ORDER BY end_row LIMIT ?",
      {key(id), from.value, uint64_t{most}}, [&](const Row& row) {
        // A damaged row is left out. Readers report the hole and go on.
        const Result<IndexedFrame> frame = parse_frame_row(id, row);
        if (frame.ok()) entries.push_back(frame->entry);
        return Status();
      }));
  return entries;
}

Result<FoundResults> Catalogue::results(StreamId id, uint32_t measure, RowOffset from) {
  FoundResults found;
  HARTLEY_TRY(database_->run(
      "SELECT body, last_start FROM results WHERE stream = ? AND measure = ? AND last_start >= ? "
      "ORDER BY last_start LIMIT 1",
      {key(id), uint64_t{measure}, from.value}, [&](const Row& row) {
        Result<ResultBlock> block = parse_results_row(id, measure, row);
        if (block.ok() && block->last_start() >= from) {
          found.block = std::make_shared<const ResultBlock>(*std::move(block));
        } else {
          const RowOffset last = std::clamp(RowOffset(row.number(1)), from, RowOffset::max());
          found.gap = {from, last + 1,
                       block.ok()
                           ? error(Code::kDamaged, "{}: the index of results is out of order",
                                   database_->path())
                           : block.status()};
        }
        return Status();
      }));
  return found;
}

}  // namespace hartley
