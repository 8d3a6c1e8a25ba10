#include <algorithm>

#include "daemon/log.h"
#include "daemon/store/check.h"
#include "daemon/store/journal.h"
#include "daemon/store/recovery.h"
#include "daemon/store/reindex.h"
#include "daemon/store/segment_reader.h"
#include "formats/description.h"
#include "formats/hty.h"

namespace hartley {
namespace {

Status move_aside(DataFolder& folder, const std::string& path, std::string_view name) {
  HARTLEY_ASSIGN(const std::string aside, folder.aside(name));
  HARTLEY_TRY(folder.files.rename(path, aside));
  log::warn("moved {} to {}", path, aside);
  return folder.files.sync_folder(folder.path("damaged"));
}

Result<std::optional<Description>> latest_description(DataFolder& folder, StreamId id) {
  HARTLEY_ASSIGN(const auto names, folder.segments.list(id));
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    HARTLEY_ASSIGN(SegmentReader reader,
                   SegmentReader::open(folder.files, folder.segments.path_of(id, *name)));
    HARTLEY_TRY(reader.next().status());
    if (reader.description()) return reader.description();
  }
  return {std::nullopt};
}

Result<std::vector<LossyRange>> ranges_of_lossy_frames(DataFolder& folder, StreamId id) {
  std::vector<LossyRange> ranges;
  HARTLEY_ASSIGN(const auto names, folder.segments.list(id));
  for (const RowOffset name : names) {
    HARTLEY_ASSIGN(SegmentReader reader,
                   SegmentReader::open(folder.files, folder.segments.path_of(id, name)));
    while (true) {
      HARTLEY_ASSIGN(const auto piece, reader.next());
      if (!piece) break;
      const FrameHeader header = piece->header.value_or(FrameHeader());
      if (!header.loss.any() || (!ranges.empty() && header.first < ranges.back().end)) continue;
      if (ranges.empty() || ranges.back().bound != header.loss.text())
        ranges.push_back({header.first, {}, header.loss.text()});
      ranges.back().end = header.end();
    }
  }
  return ranges;
}

// Makes streams of the folders that the ledger has lost.
Status adopt_orphans(DataFolder& folder, Ledger::Contents& known) {
  HARTLEY_ASSIGN(const auto ids, folder.segments.streams());
  for (const StreamId id : ids) {
    if (known.records.contains(id) || known.deleted.contains(id)) continue;
    HARTLEY_ASSIGN(std::optional<Description> description, latest_description(folder, id));
    if (!description) {
      HARTLEY_TRY(move_aside(folder, folder.segments.folder_of(id), to_string(id)));
      continue;
    }
    const bool is_taken = std::ranges::any_of(known.records, [&](const auto& entry) {
      return entry.second.description.name == description->name;
    });
    if (is_taken || !check_stream_name(description->name).ok())
      description->name = "recovered/" + to_string(id);
    // Its results are of measures that are no longer known, and new ones would get their ids.
    HARTLEY_TRY(folder.with_catalogue([&](Catalogue& catalogue) -> Status {
      for (bool more = true; more;) {
        HARTLEY_ASSIGN(more, catalogue.erase(id));
      }
      return folder.sync_catalogue();
    }));
    known.records[id] = {id, *description, Codec().spec, {}, "", folder.options.wall_clock()};
    // The configuration's retention must not take what the lost holds kept.
    known.records[id].holds = {{"recovered"}};
    HARTLEY_ASSIGN(known.records[id].lossy, ranges_of_lossy_frames(folder, id));
    folder.ledger.put(known.records[id]);
    log::warn(
        "stream '{}' is back from its segments, without its measures, results, holds and "
        "retention; the hold 'recovered' keeps all its rows until it is deleted",
        description->name);
  }
  return {};
}

// With no ledger at all, the journal may have streams that nothing describes.
Status keep_journal(DataFolder& folder) {
  HARTLEY_ASSIGN(const auto names, folder.files.list(folder.path("journal")));
  for (const std::string& name : names) {
    HARTLEY_ASSIGN(const Bytes bytes, folder.files.read_all(folder.path("journal/" + name)));
    if (bytes.empty()) continue;
    HARTLEY_ASSIGN(const std::string aside, folder.aside("journal-" + name));
    HARTLEY_TRY(folder.files.replace(aside, [&](const auto& append) { return append(bytes); }));
    log::warn("streams that had no segment yet cannot be recovered; their rows are in {}", aside);
  }
  return {};
}

Status mend_segment(DataFolder& folder, const StreamRecord& record, RowOffset name) {
  const std::string path = folder.segments.path_of(record.id, name);
  HARTLEY_ASSIGN(SegmentReader reader, SegmentReader::open(folder.files, path));
  std::vector<std::pair<uint64_t, uint64_t>> intact;
  bool is_damaged = false;
  while (true) {
    HARTLEY_ASSIGN(const auto piece, reader.next());
    if (!piece) break;
    is_damaged = is_damaged || !piece->damage.ok();
    if (piece->damage.ok()) intact.emplace_back(piece->position, piece->end);
  }
  if (!is_damaged) return {};
  HARTLEY_ASSIGN(const std::string aside,
                 folder.aside(to_string(record.id) + "-" + Segments::name_of(name)));
  HARTLEY_TRY(folder.files.replace(aside, [&](const FileSystem::Append& append) {
    return reader.file().read_pieces(0, reader.size(), append);
  }));
  log::warn("rewriting {}; it is kept as it was in {}", path, aside);
  return folder.files.replace(path, [&](const FileSystem::Append& append) {
    HARTLEY_TRY(append(hty_header(record.description, Ending::kOpen)));
    for (const auto& [position, end] : intact)
      HARTLEY_TRY(reader.file().read_pieces(position, end, append));
    return Status();
  });
}

}  // namespace

Status repair_folder(LocalStoreOptions options) {
  options.most_recomputed_bytes = UINT64_MAX;
  HARTLEY_TRY(check_is_data_folder(options));
  HARTLEY_ASSIGN(const auto locked, DataFolder::lock(options));
  DataFolder& folder = *locked;
  folder.reserve.give_up();
  HARTLEY_TRY(folder.files.make_folder(folder.path("ledger")));
  HARTLEY_ASSIGN(Ledger::Contents known, folder.ledger.read());
  if (!known.state) HARTLEY_TRY(keep_journal(folder));
  const int64_t wall = options.wall_clock();
  folder.state = known.state.value_or(StoreState{.clock = Duration(wall), .wall = wall});
  folder.state.is_suspect = true;
  folder.start_clock();
  HARTLEY_TRY(adopt_orphans(folder, known));
  known.state = folder.state;
  // This puts on record where each stream ends, before a damaged last frame is dropped.
  HARTLEY_ASSIGN(const Recovered recovered, recover(folder, std::move(known)));
  const std::vector<StoredStream>& streams = recovered.streams;

  folder.state.is_suspect = true;
  folder.put_state();
  HARTLEY_TRY(folder.ledger.commit());
  for (const StoredStream& stream : streams) {
    HARTLEY_ASSIGN(const auto names, folder.segments.list(stream.record.id));
    for (const RowOffset name : names) HARTLEY_TRY(mend_segment(folder, stream.record, name));
    HARTLEY_TRY(reindex(folder, stream.record));
    // The measures go on from the results that are left.
    StreamRecord record = stream.record;
    for (MeasureRecord& measure : record.measures) {
      if (folder.holdings.end_of(record.id, measure.id).end >= measure.stored) continue;
      measure = {measure.id,   measure.spec, measure.first, measure.born,       measure.first,
                 measure.born, {},           measure.stop,  measure.is_backfill};
      log::warn("stream '{}': the next start computes the missing results of {} again",
                record.description.name, measure.spec);
    }
    folder.ledger.put(record);
  }
  HARTLEY_TRY(folder.sync_catalogue());
  folder.state.is_suspect = folder.state.in_use = false;
  folder.put_state();
  return folder.ledger.commit();
}

}  // namespace hartley
