#include "daemon/store/recovery.h"

#include <algorithm>

#include "daemon/log.h"
#include "daemon/store/journal.h"
#include "kernels/codec/frame_cpu.h"

namespace hartley {
namespace {

// Segments stay open until they are synced.
constexpr size_t kMostOpenSegments = 256;

using Index = std::vector<std::pair<StreamId, IndexedFrame>>;

Status frame_tails(const StreamRecord& record, std::vector<Tail>& tails, Segments& segments,
                   Index& index) {
  const Description& description = record.description;
  HARTLEY_ASSIGN(const Codec codec, parse_codec(record.codec));
  Scratch scratch;
  Tail frame;
  const auto write_frame = [&]() -> Status {
    const RowBlock rows = std::exchange(frame.rows, {});
    if (rows.rows == 0) return {};
    FrameInput input = frame_input(description, codec.chain, rows);
    input.header.bookmark = frame.bookmark;
    HARTLEY_ASSIGN(const IndexedFrame written,
                   segments.append(record.id, encode_frame(input, scratch), true));
    index.emplace_back(record.id, written);
    return {};
  };

  std::ranges::sort(tails, {}, [](const Tail& tail) { return tail.rows.first; });
  RowOffset end = segments.extent(record.id).end;
  for (const auto& [rows, bookmark] : tails) {
    if (rows.end() <= end) continue;
    if (rows.samples.size() != rows.rows * description.row_bytes() ||
        rows.times.size() != (description.timestamped() ? rows.rows : 0)) {
      return error(Code::kDamaged, "the journal's rows at {} have another shape than the stream",
                   rows.first);
    }
    if (rows.first > end) {
      log::error("stream {}: rows {} to {} are lost to damage", description.name, end, rows.first);
    }
    if (rows.first > end || frame.rows.rows + rows.rows > rows_per_frame(description))
      HARTLEY_TRY(write_frame());
    extend(frame.rows, slice(rows, std::max(end, rows.first), rows.end()));
    frame.bookmark = bookmark;
    end = rows.end();
  }
  return write_frame();
}

}  // namespace

Result<std::vector<StoredStream>> recover(FileSystem& files, const std::string& journal_folder,
                                          Catalogue& catalogue, Segments& segments) {
  HARTLEY_ASSIGN(std::vector<StreamRecord> records, catalogue.streams());
  Index index;
  std::map<StreamId, RowOffset> framed;
  for (const StreamRecord& record : records) {
    segments.describe(record.id, record.description);
    HARTLEY_ASSIGN(const auto last, catalogue.last_frame(record.id));
    HARTLEY_ASSIGN(const auto found, segments.recover(record.id, last));
    for (const IndexedFrame& frame : found) index.emplace_back(record.id, frame);
    framed[record.id] = segments.extent(record.id).end;
  }

  HARTLEY_ASSIGN(Journal::Contents journal, Journal::read(files, journal_folder, [&](StreamId id) {
                   return framed.contains(id) ? framed[id] : RowOffset::max();
                 }));
  for (const std::string& place : journal.damage) log::error("the journal is damaged in {}", place);
  size_t touched = 0;
  for (const StreamRecord& record : records) {
    auto tails = journal.tails.extract(record.id);
    if (!tails) continue;
    HARTLEY_TRY(frame_tails(record, tails.mapped(), segments, index)
                    .at("recovering stream " + record.description.name));
    if (++touched % kMostOpenSegments == 0) segments.sync();
  }
  segments.sync();
  if (touched > 0) log::info("recovered the last rows of {} streams from the journal", touched);

  std::vector<StoredStream> streams;
  for (StreamRecord& record : records) {
    HARTLEY_TRY(segments.status(record.id));
    const Extent extent = segments.extent(record.id);
    HARTLEY_ASSIGN(LastWindows last_windows, catalogue.trim_results(record, extent.end));
    streams.push_back({std::move(record), extent, std::move(last_windows)});
  }
  HARTLEY_TRY(catalogue.transaction(Catalogue::Sync::kNow, [&] {
    for (const auto& [id, frame] : index) HARTLEY_TRY(catalogue.put_frame(id, frame));
    return Status();
  }));
  return streams;
}

}  // namespace hartley
