#include "daemon/store/recovery.h"

#include <algorithm>

#include "daemon/log.h"
#include "daemon/store/event_items.h"
#include "daemon/store/reindex.h"
#include "daemon/store/segment_recovery.h"
#include "kernels/codec/frame_cpu.h"

namespace hartley {
namespace {

// Segments stay open until they are synced.
constexpr size_t kMostOpenSegments = 256;

class Recovery {
 public:
  Recovery(DataFolder& folder, Ledger::Contents known)
      : folder_(folder), known_(std::move(known)) {}

  Result<Recovered> run() {
    folder_.reserve.give_up();
    for (const char* name : {"ledger", "segments", "journal"})
      HARTLEY_TRY(folder_.files.make_folder(folder_.path(name)));
    HARTLEY_TRY(folder_.files.sync_folder(folder_.options.folder));
    HARTLEY_TRY(check_for_orphans());
    HARTLEY_TRY(begin_use());
    HARTLEY_TRY(
        folder_.with_catalogue([this](Catalogue& catalogue) { return read_index(catalogue); }));
    HARTLEY_TRY(read_journal());
    for (const auto& [id, record] : known_.records)
      HARTLEY_TRY(recover_rows(record).at("recovering stream " + record.description.name));
    if (const size_t count = framed_streams_ + kept_tails_.size(); count > 0)
      log::info("recovered the last rows of {} streams from the journal", count);
    HARTLEY_TRY(sync_segments());
    HARTLEY_TRY(folder_.files.sync_folder(folder_.path("segments")));
    HARTLEY_TRY(write_index());
    HARTLEY_ASSIGN(auto streams, settle_results());
    HARTLEY_TRY(folder_.ledger.commit());
    HARTLEY_ASSIGN(Journal journal, open_journal(streams));
    for (StoredStream& stream : streams) {
      if (auto kept = kept_tails_.extract(stream.record.id)) stream.tail = std::move(kept.mapped());
    }
    return Recovered{std::move(streams), std::move(journal)};
  }

 private:
  // These mean that both copies of the ledger have lost a stream. Going on would hide that, and
  // drop the stream's rows from the journal.
  Status check_for_orphans() {
    const auto refuse = [&](const std::string& path) {
      return error(Code::kDamaged,
                   "{} belongs to no stream in {}; restore that folder, or run 'hartley check "
                   "--data-dir {} --repair'",
                   path, folder_.path("ledger"), folder_.options.folder);
    };
    HARTLEY_ASSIGN(with_folders_, folder_.segments.streams());
    for (const StreamId id : with_folders_) {
      if (!known_.records.contains(id) && !known_.deleted.contains(id))
        return refuse(folder_.segments.folder_of(id));
    }
    HARTLEY_ASSIGN(const auto parts, folder_.files.list(folder_.path("journal")));
    return known_.state || parts.empty() ? Status() : refuse(folder_.path("journal"));
  }

  Status begin_use() {
    for (const std::string& damage : known_.damage)
      log::error("{}; the other copy of the ledger replaces it", damage);
    const int64_t wall = folder_.options.wall_clock();
    StoreState& state = folder_.state =
        known_.state.value_or(StoreState{.clock = Duration(wall), .wall = wall});
    was_clean_ = !std::exchange(state.in_use, true);
    if (!was_clean_) state.era = random_number();
    HARTLEY_ASSIGN(const bool has_catalogue,
                   folder_.files.exists(folder_.path(DataFolder::kCatalogue)));
    if (!has_catalogue && !known_.records.empty()) {
      log::error("the catalogue is missing; rebuilding it from the segments");
      state.is_suspect = true;
    }
    folder_.start_clock();
    folder_.put_state();
    HARTLEY_TRY(folder_.ledger.commit());
    for (const StreamId id : known_.deleted) {
      HARTLEY_TRY(folder_.segments.remove_folder(id));
      folder_.ledger.forget(id);
    }
    return {};
  }

  Status read_index(Catalogue& catalogue) {
    if (folder_.state.is_suspect) HARTLEY_TRY(catalogue.verify());
    for (const auto& [id, record] : known_.records) {
      HARTLEY_ASSIGN(const auto last, catalogue.last_frame(id));
      const Expiry& expiry = known_.expiries[id];
      SegmentEvidence& evidence = evidence_[id] = {expiry.extent};
      if (!last) continue;
      if (last->extent.end > evidence.extent.end) evidence.extent = last->extent;
      // Retention and repairs move frames.
      if (!folder_.state.is_suspect && !expiry.of(kSamples).next(last->entry.first))
        evidence.placed = last->entry;
    }
    return {};
  }

  Status read_journal() {
    HARTLEY_ASSIGN(journal_,
                   Journal::read(folder_.files, folder_.path("journal"), [&](StreamId id) {
                     const auto found = evidence_.find(id);
                     return found == evidence_.end() ? RowOffset::max() : found->second.extent.end;
                   }));
    keeps_tails_ = journal_.tails.size() > folder_.options.most_framed_streams &&
                   journal_.damage.empty() && !folder_.state.is_suspect;
    if (journal_.is_missing && !was_clean_ && !known_.records.empty())
      log::error("{} {}", folder_.path("journal"), Journal::kMissing);
    std::set<std::string> copied;
    for (const Journal::Damage& damage : journal_.damage) {
      log::error("{} is damaged at byte {}{}", damage.path, damage.position,
                 damage.is_corrected ? ", which has been put right" : "");
      if (damage.rows) {
        RowOffset& end = acknowledged_[damage.rows->first];
        end = std::max(end, damage.rows->second);
      }
      if (damage.is_corrected || !copied.insert(damage.path).second) continue;
      HARTLEY_ASSIGN(const Bytes bytes, folder_.files.read_all(damage.path));
      HARTLEY_ASSIGN(const std::string aside, folder_.aside("journal.log"));
      HARTLEY_TRY(folder_.files.replace(aside, [&](const auto& append) { return append(bytes); }));
    }
    return {};
  }

  Status recover_rows(const StreamRecord& record) {
    const StreamId id = record.id;
    std::vector<Tail> tails = std::move(journal_.tails[id]);
    std::ranges::sort(tails, {}, [](const Tail& tail) { return tail.rows.first; });
    SegmentEvidence& evidence = evidence_[id];
    // Rows go to the journal only when all before them are durable.
    evidence.was_durable = [&](RowOffset row) {
      const auto next =
          std::ranges::find_if(tails, [&](const Tail& t) { return t.rows.end() > row; });
      return next == tails.end() ? was_clean_ : next->rows.first > row;
    };
    folder_.segments.describe(id, record.description);
    HARTLEY_ASSIGN(const auto found, recover_segments(folder_, record, evidence));
    Expiry& expiry = known_.expiries[id];
    if (expiry.of(kSamples).past_expired(RowOffset()) < evidence.extent.end &&
        !std::ranges::binary_search(with_folders_, id)) {
      log::error("stream '{}': {} is missing; reads report the rows that were there",
                 record.description.name, folder_.segments.folder_of(id));
    }
    RowOffset end = evidence.extent.end;
    for (const IndexedFrame& frame : found) {
      note_lost(record, std::exchange(end, frame.entry.end), frame.entry.first);
      index_.emplace_back(id, frame);
    }
    Extent extent = folder_.segments.end(id).extent;
    HARTLEY_TRY(check_shapes(record.description, tails));
    if (!keeps_tails_ || !keep_tails(record, tails, extent.end))
      HARTLEY_TRY(frame_tails(record, tails, extent));
    // The offsets of rows that were acknowledged are never given to others.
    if (const RowOffset last = acknowledged_[id]; last > extent.end) {
      HARTLEY_TRY(sync_segments());
      note_lost(record, std::exchange(extent.end, last), last);
      folder_.segments.set_end(id, {extent});
    }
    folder_.holdings.remove(id);
    folder_.holdings.add(id, {.extent = extent, .expiry = std::move(expiry)});
    return {};
  }

  void note_lost(const StreamRecord& record, RowOffset first, RowOffset end) {
    if (first >= end) return;
    Absences& absent = known_.expiries[record.id].series[kSamples];
    for (const auto& [from, to] : absent.present(first, end)) {
      log::error("stream '{}': rows {} to {} are lost to damage", record.description.name, from,
                 to);
      absent.add({from, to, true});
      with_losses_.insert(record.id);
    }
  }

  static Status check_shapes(const Description& description, const std::vector<Tail>& tails) {
    for (const auto& [rows, bookmark] : tails) {
      if (rows.samples.size() == rows.rows * description.row_bytes() &&
          rows.times.size() == (description.timestamped() ? rows.rows : 0))
        continue;
      return error(Code::kDamaged, "the journal's rows at {} have another shape than the stream",
                   rows.first);
    }
    return {};
  }

  // Returns false if they have a hole, or would fill a frame.
  bool keep_tails(const StreamRecord& record, const std::vector<Tail>& tails, RowOffset framed) {
    Tail joined{{framed}};
    for (const auto& [rows, bookmark] : tails) {
      if (rows.end() <= joined.rows.end()) continue;
      if (rows.first > joined.rows.end() ||
          rows.end() - framed >= rows_per_frame(record.description))
        return false;
      extend(joined.rows, slice(rows, joined.rows.end(), rows.end()));
      joined.bookmark = bookmark;
    }
    if (joined.rows.rows > 0) kept_tails_[record.id] = std::move(joined);
    return true;
  }

  Result<Journal> open_journal(const std::vector<StoredStream>& streams) {
    const std::string path = folder_.path("journal");
    const uint64_t file_bytes = folder_.options.journal_file_bytes;
    if (kept_tails_.empty()) return Journal::start(folder_.files, path, file_bytes);
    HARTLEY_ASSIGN(Journal journal,
                   Journal::resume(folder_.files, path, file_bytes, std::move(journal_)));
    for (const StoredStream& stream : streams) journal.release(stream.record.id, stream.extent.end);
    return journal;
  }

  Status frame_tails(const StreamRecord& record, const std::vector<Tail>& tails, Extent& extent) {
    if (std::ranges::none_of(tails, [&](const Tail& t) { return t.rows.end() > extent.end; }))
      return {};
    const Description& description = record.description;
    HARTLEY_ASSIGN(const Codec codec, parse_codec(record.codec));
    Tail frame;
    const auto write_frame = [&]() -> Status {
      const RowBlock rows = std::exchange(frame.rows, {});
      if (rows.rows == 0) return {};
      // The measures may not have seen these rows.
      FrameInput input = frame_input(description, codec.chain.lossless(), rows);
      input.header.bookmark = frame.bookmark;
      HARTLEY_ASSIGN(
          const IndexedFrame written,
          folder_.segments.append(record.id, encode_frame(input, scratch_), folder_.now(), true));
      index_.emplace_back(record.id, written);
      extent = written.extent;
      return {};
    };

    RowOffset end = extent.end;
    for (const auto& [rows, bookmark] : tails) {
      if (rows.end() <= end) continue;
      note_lost(record, end, rows.first);
      if (rows.first > end) HARTLEY_TRY(write_frame());
      // A lossy stream's record may fill several frames.
      for (end = std::max(end, rows.first); end < rows.end(); end = frame.rows.end()) {
        const RowOffset stop = std::min(rows.end(), end + rows_per_frame(description));
        if (frame.rows.rows + (stop - end) > rows_per_frame(description))
          HARTLEY_TRY(write_frame());
        extend(frame.rows, slice(rows, end, stop));
        if (!bookmark || bookmark->end <= stop) frame.bookmark = bookmark;
      }
    }
    HARTLEY_TRY(write_frame());
    return ++framed_streams_ % kMostOpenSegments == 0 ? sync_segments() : Status();
  }

  Status sync_segments() {
    const auto failures = folder_.segments.sync();
    return failures.empty() ? Status() : failures.begin()->second;
  }

  Status write_index() {
    HARTLEY_TRY(folder_.with_catalogue([&](Catalogue& catalogue) {
      return catalogue.transaction(Catalogue::Sync::kNow, [&] {
        for (const auto& [id, frame] : index_) {
          HARTLEY_TRY(catalogue.put_frame(id, frame));
          if (!folder_.state.is_suspect)
            HARTLEY_TRY(summarize_stored(folder_, catalogue, known_.records.at(id), frame.entry));
        }
        return Status();
      });
    }));
    for (const StreamId id : with_losses_) folder_.put_expiry(id);
    return {};
  }

  Result<std::vector<StoredStream>> settle_results() {
    std::vector<StoredStream> streams;
    // Damage that shows here makes the catalogue suspect, and so takes another round.
    do {
      if (folder_.state.is_suspect) {
        for (const auto& [id, record] : known_.records) HARTLEY_TRY(reindex(folder_, record));
        HARTLEY_TRY(folder_.sync_catalogue());
        folder_.state.is_suspect = false;
        folder_.put_state();
      }
      streams.clear();
      for (const auto& [id, record] : known_.records) {
        HARTLEY_ASSIGN(streams.emplace_back(), with_results(record));
      }
    } while (folder_.state.is_suspect);
    return streams;
  }

  Result<StoredStream> with_results(const StreamRecord& record) {
    StoredStream stream{record, folder_.segments.end(record.id).extent};
    const auto tail = kept_tails_.find(record.id);
    const RowOffset durable =
        tail == kept_tails_.end() ? stream.extent.end : tail->second.rows.end();
    for (const MeasureRecord& measure : record.measures) {
      SeriesEnd end;
      HARTLEY_TRY(folder_.with_catalogue([&](Catalogue& catalogue) -> Status {
        HARTLEY_ASSIGN(end, catalogue.trim_results(record.id, measure.id, durable));
        return {};
      }));
      end = settle_end(record.id, measure.id, end);
      if (end.end > RowOffset()) stream.last_windows[measure.id] = RowOffset(end.end.value - 1);
    }
    HARTLEY_TRY(folder_.with_catalogue([&](Catalogue& catalogue) -> Status {
      HARTLEY_ASSIGN(const auto last,
                     find_events_before(catalogue, record.id, RowOffset::max().value));
      settle_end(record.id, kEvents, last ? last->after() : SeriesEnd());
      return {};
    }));
    return stream;
  }

  // All that the catalogue had of it may have expired.
  SeriesEnd settle_end(StreamId id, SeriesId series, SeriesEnd found) {
    return folder_.holdings.with(id, [&](Holding& holding) {
      const SeriesEnd expired = holding.expiry.of(series).reached;
      return holding.results[series] = expired.end > found.end ? expired : found;
    });
  }

  DataFolder& folder_;
  Ledger::Contents known_;
  bool was_clean_ = false;
  std::vector<StreamId> with_folders_;
  std::unordered_map<StreamId, SegmentEvidence> evidence_;
  Journal::Contents journal_;
  std::map<StreamId, RowOffset> acknowledged_;  // The ends of damaged records.
  std::vector<std::pair<StreamId, IndexedFrame>> index_;
  std::set<StreamId> with_losses_;
  size_t framed_streams_ = 0;
  bool keeps_tails_ = false;
  std::map<StreamId, Tail> kept_tails_;
  Scratch scratch_;
};

}  // namespace

Result<Recovered> recover(DataFolder& folder, Ledger::Contents known) {
  return Recovery(folder, std::move(known)).run();
}

}  // namespace hartley
