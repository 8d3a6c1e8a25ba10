#include "daemon/store/local_store.h"

#include <algorithm>
#include <future>

#include "daemon/log.h"
#include "daemon/store/event_items.h"
#include "daemon/store/notebook.h"
#include "daemon/store/recovery.h"
#include "daemon/store/snapshot.h"
#include "daemon/store/summaries.h"
#include "daemon/store/upkeep.h"
#include "daemon/store/work_queue.h"

namespace hartley {
namespace {

// A batch keeps a file open for each stream that has a frame in it.
constexpr size_t kMostBatchWrites = 256;
constexpr size_t kMostBatchTails = 16384;
// With this many streams to a commit, syncs and their wake-ups at the disk's own pace would take
// more of a core than the rows do.
constexpr size_t kManyTails = 32;
constexpr std::chrono::milliseconds kBusyCommitInterval{4};
constexpr size_t kListedFrames = 128;
// Frames past this many that wait for the index are left to be found without it.
constexpr size_t kMostUnindexed = 65536;
// Past this many, they wait without their summaries.
constexpr size_t kMostUnindexedSummaries = 2 * kMostBatchWrites;

struct Write {
  enum class Kind : uint8_t { kSave, kRemove, kNotes, kExpiry, kFrame, kResults, kEvents, kTask };

  Kind kind;
  StreamId id;
  Store::Done done;  // For a task, the task.
  StreamRecord record;
  SharedBytes frame;
  std::vector<SharedResults> results;
  Summary summary;
  Notes notes;
  std::vector<EventBlock> events;
  Bytes progress;

  Status status;
  IndexedFrame indexed;
};

struct Unindexed {
  StreamId id;
  IndexedFrame frame;
  Summary summary;
};

// Rows to keep; or else word that those before `framed` need keeping no longer; or else a task.
struct JournalWrite {
  StreamId id;
  RowOffset framed;
  Tail tail;
  Store::Done done;
};

// Runs `task` on the queue's thread, as the callback of an item that writes nothing, and waits.
template <typename Item>
Status run_on(WorkQueue<Item>& queue, Item item, const std::function<Status()>& task) {
  const auto promise = std::make_shared<std::promise<Status>>();
  item.done = [promise, &task](const Status&) { promise->set_value(task()); };
  queue.push(std::move(item));
  return promise->get_future().get();
}

// A failure that lasts is logged once.
void report(const Status& status, Status& last) {
  if (!status.ok() && last.ok()) log::error("{}", status.message());
  last = status;
}

// The journal has a thread of its own, so that an ack never waits behind frames.
class LocalStore final : public Store {
 public:
  explicit LocalStore(std::unique_ptr<DataFolder> folder) : folder_(std::move(folder)) {}

  ~LocalStore() override {
    if (!writes_) return;
    writes_->stop();
    journal_writes_->stop();
    folder_->state.in_use = !complete_;
    folder_->state.is_suspect = folder_->state.is_suspect || has_seen_damage_;
    folder_->put_state();
    report(folder_->commit_ledger(), upkeep_failure_);
  }

  Status open() {
    HARTLEY_ASSIGN(Ledger::Contents known, folder_->ledger.read());
    for (const auto& [id, notes] : std::exchange(known.notes, {})) notebook_.put(id, notes);
    HARTLEY_ASSIGN(Recovered recovered, recover(*folder_, std::move(known)));
    streams_ = std::move(recovered.streams);
    journal_ = std::move(recovered.journal);
    era_ = folder_->state.era;
    HARTLEY_TRY(upkeep_.resume(streams_));
    journal_writes_.emplace("journal", kMostBatchTails,
                            [this](auto& batch) { write_journal(batch); });
    writes_.emplace(
        "store", kMostBatchWrites, [this](auto& batch) { write(batch); },
        [this](bool is_quiet) { return tend(is_quiet); });
    return {};
  }

  bool is_durable() const override { return true; }
  uint64_t era(StreamId) const override { return era_; }
  void mark_complete() override { complete_ = true; }
  std::vector<StoredStream> take_streams() override { return std::move(streams_); }

  void save(StreamRecord record, Done done) override {
    folder_->holdings.add(record.id);
    writes_->push({Write::Kind::kSave, record.id, std::move(done), std::move(record)});
  }
  void remove(StreamId id, Done done) override {
    writes_->push({Write::Kind::kRemove, id, std::move(done)});
  }
  void append_rows(StreamId id, Tail tail, Done done) override {
    journal_writes_->push({id, {}, std::move(tail), std::move(done)});
  }
  void append_frame(StreamId id, SharedBytes frame, Summary summary, Done done) override {
    writes_->push(
        {Write::Kind::kFrame, id, std::move(done), {}, std::move(frame), {}, std::move(summary)});
  }
  void append_results(StreamId id, std::vector<SharedResults> results, Done done) override {
    writes_->push({Write::Kind::kResults, id, std::move(done), {}, {}, std::move(results)});
  }
  void append_events(StreamId id, std::vector<EventBlock> events, Bytes progress,
                     Done done) override {
    writes_->push({.kind = Write::Kind::kEvents,
                   .id = id,
                   .done = std::move(done),
                   .events = std::move(events),
                   .progress = std::move(progress)});
  }
  void put_notes(StreamId id, Notes notes, Done done) override {
    writes_->push({.kind = Write::Kind::kNotes,
                   .id = id,
                   .done = std::move(done),
                   .notes = std::move(notes)});
  }

  void keep_rows(StreamId id, Needed needed) override {
    folder_->holdings.with(id, [&](Holding& holding) { holding.needed = needed; });
  }
  void skip_windows(StreamId id, uint32_t measure, Absence windows) override {
    folder_->holdings.with(id, [&](Holding& holding) { holding.skip(measure, windows); });
    writes_->push({Write::Kind::kExpiry, id, [](const Status&) {}});
  }

  std::optional<Absence> absence(StreamId id, SeriesId series, RowOffset from) const override {
    return folder_->holdings.with(
        id, [&](const Holding& holding) { return holding.expiry.of(series).next(from); });
  }
  Usage usage(StreamId id) const override {
    return folder_->holdings.with(id, [](const Holding& holding) { return holding.usage(); });
  }
  Notes notes(StreamId id, std::string_view prefix) const override {
    return notebook_.find(id, prefix);
  }

  Result<std::vector<FrameEntry>> list_frames(StreamId id, RowOffset from) override {
    return folder_->list_frames(id, from, kListedFrames);
  }
  RowOffset skip_frames(StreamId id, RowOffset from, TimeRange wanted) override {
    return folder_->skip_frames(id, from, wanted);
  }
  Result<SharedBytes> read_frame(StreamId id, const FrameEntry& entry,
                                 std::span<const uint32_t> channels) override {
    HARTLEY_ASSIGN(Bytes frame, folder_->read_frame(id, entry, channels));
    return std::make_shared<const Bytes>(std::move(frame));
  }

  Result<FoundResults> read_results(StreamId id, uint32_t measure, RowOffset from) override {
    const RowOffset end = folder_->holdings.end_of(id, measure).end;
    HARTLEY_ASSIGN(std::optional<StoredResults> stored, look_up([&](Catalogue& catalogue) {
                     return catalogue.results(id, measure, from);
                   }));
    const auto holes = folder_->holdings.with(id, [&](const Holding& holding) {
      return holding.expiry.of(measure).present(from, stored ? stored->before.end : end);
    });
    if (!holes.empty()) {
      has_seen_damage_ = true;
      return FoundResults{.gap = Gap{holes[0].first, holes[0].second,
                                     error(Code::kDamaged,
                                           "they are missing from {} or fail their checksum; the "
                                           "next start computes them again if it has the rows",
                                           folder_->path(DataFolder::kCatalogue))}};
    }
    if (!stored) return FoundResults();
    return FoundResults{std::make_shared<const ResultBlock>(std::move(stored->block))};
  }

  Summary read_summary(StreamId id, SeriesId series, uint32_t level, RowOffset from,
                       RowOffset end) override {
    Result<Summary> found = look_up([&](Catalogue& catalogue) {
      return find_summary(catalogue, id, series, level, from, end);
    });
    return found.ok() ? *std::move(found) : Summary();
  }
  Result<std::optional<EventBlock>> read_events(StreamId id, uint64_t count, Way way) override {
    HARTLEY_ASSIGN(std::optional<StoredEvents> stored, look_up([&](Catalogue& catalogue) {
                     return (way == Way::kLater ? find_events_after : find_events_before)(
                         catalogue, id, count);
                   }));
    return stored ? std::optional(std::move(stored->block)) : std::nullopt;
  }
  Result<Bytes> read_progress(StreamId id) override {
    return look_up([&](Catalogue& catalogue) { return find_progress(catalogue, id); });
  }

  Status back_up(const BackupSink& sink) override {
    const std::unique_lock turn(backup_mutex_, std::try_to_lock);
    if (!turn) return error(Code::kLimit, "another backup is under way; wait for it to end");
    std::optional<Snapshot> snapshot;
    // Rows leave the journal only at the word of the store's thread, so none is in neither place.
    Status status = on_store_thread([&]() -> Status {
      std::vector<FileCopy> journal;
      HARTLEY_TRY(run_on(*journal_writes_, {}, [&]() -> Status {
        HARTLEY_ASSIGN(journal, journal_->snapshot());
        return {};
      }));
      HARTLEY_ASSIGN(snapshot, Snapshot::take(*folder_, std::move(journal)));
      return {};
    });
    if (snapshot) status = copy(*snapshot, sink);
    snapshot.reset();
    std::ignore = on_store_thread([this] {
      Snapshot::thaw(*folder_);
      return Status();
    });
    return status;
  }

 private:
  Status on_store_thread(const std::function<Status()>& task) {
    return run_on(*writes_, {Write::Kind::kTask}, task);
  }

  // Where the catalogue is damaged, the store's thread salvages it and looks again.
  template <typename Find>
  std::invoke_result_t<Find, Catalogue&> look_up(Find find) {
    std::invoke_result_t<Find, Catalogue&> found = Status();
    const auto read = [&](Catalogue& catalogue) { return (found = find(catalogue)).status(); };
    Status status = folder_->read_catalogue(read);
    if (status.code() == Code::kDamaged)
      status = on_store_thread([&] { return folder_->with_catalogue(read); });
    HARTLEY_TRY(status);
    return found;
  }

  Status copy(const Snapshot& snapshot, const BackupSink& sink) {
    Status status = snapshot.copy_records_to(sink);
    if (status.ok())
      status = on_store_thread([this] { return Snapshot::thaw_catalogue(*folder_); });
    if (status.ok()) status = snapshot.copy_segments_to(sink);
    return on_store_thread([&] {
      if (folder_->is_frozen) return status;
      return error(Code::kIo,
                   "the backup was given up: the store failed a write, and may need to free space");
    });
  }

  // Space may have to be freed, and a recording matters more than a copy of it.
  void give_up_backup() {
    if (folder_->is_frozen) Snapshot::thaw(*folder_);
  }

  void write_journal(std::vector<JournalWrite>& batch) {
    const auto start = std::chrono::steady_clock::now();
    for (const JournalWrite& item : batch) {
      if (item.tail.rows.rows > 0) journal_->add(item.id, item.tail);
      if (!item.done) journal_->release(item.id, item.framed);
    }
    const Status status = journal_->commit();
    if (status.code() == Code::kIo)
      writes_->push({Write::Kind::kTask, {}, [this](const Status&) { give_up_backup(); }});
    for (const JournalWrite& item : batch) {
      if (item.done) item.done(status);
    }
    report(journal_->trim([this](std::string path) { removals_.push(std::move(path)); }),
           trim_failure_);
    if (batch.size() >= kManyTails) std::this_thread::sleep_until(start + kBusyCommitInterval);
  }

  void write(std::vector<Write>& batch) {
    write_ledger(batch);
    write_frames(batch);
    write_catalogue(batch);
    for (const Write& item : batch) {
      if (item.status.code() == Code::kIo) give_up_backup();
      item.done(item.status);
      // After the callback, so that the stream journals none of these rows behind their release.
      if (item.status.ok() &&
          (item.kind == Write::Kind::kFrame || item.kind == Write::Kind::kRemove)) {
        journal_writes_->push({item.id, item.frame ? item.indexed.entry.end : RowOffset::max()});
      }
    }
  }

  void write_ledger(std::vector<Write>& batch) {
    std::vector<Write*> written;
    for (Write& item : batch) {
      if (item.kind == Write::Kind::kSave) {
        folder_->ledger.put(item.record);
        folder_->segments.describe(item.id, item.record.description);
        upkeep_.follow(item.record);
      }
      if (item.kind == Write::Kind::kRemove) folder_->ledger.mark_deleted(item.id);
      if (item.kind == Write::Kind::kExpiry) folder_->put_expiry(item.id);
      if (item.kind == Write::Kind::kNotes) item.status = put_notes(item);
      if (item.kind <= Write::Kind::kExpiry && item.status.ok()) written.push_back(&item);
    }
    if (written.empty()) return;
    const Status status = folder_->commit_ledger();
    for (Write* item : written) {
      item->status = status;
      if (item->kind != Write::Kind::kRemove || !status.ok()) continue;
      upkeep_.drop(item->id);
      notebook_.remove(item->id);
    }
  }

  // The ledger keeps trying after a failure, so they show at once.
  Status put_notes(const Write& item) {
    if (item.id != StreamId() && !folder_->holdings.contains(item.id))
      return error(Code::kNotFound, "the stream has been deleted");
    HARTLEY_TRY(notebook_.check_room(item.id, item.notes));
    notebook_.put(item.id, item.notes);
    for (const auto& [name, value] : item.notes) folder_->ledger.put_note(item.id, name, value);
    return {};
  }

  // Results cannot be computed again once their rows are in a lossy frame.
  Status sync_results_before(ByteView frame) {
    if (!has_unsynced_results_) return {};
    const Result<FrameView> view = parse_frame(frame);
    if (!view.ok() || !view->header.loss.any()) return {};
    HARTLEY_TRY(folder_->sync_catalogue());
    has_unsynced_results_ = false;
    return {};
  }

  void write_frames(std::vector<Write>& batch) {
    const Duration now = folder_->now();
    for (Write& item : batch) {
      if (item.kind != Write::Kind::kFrame) continue;
      item.status = sync_results_before(*item.frame);
      if (!item.status.ok()) continue;
      const Result<IndexedFrame> indexed = folder_->segments.append(item.id, *item.frame, now);
      item.status = indexed.status();
      if (indexed.ok()) item.indexed = *indexed;
    }
    const auto failures = folder_->segments.sync();
    for (Write& item : batch) {
      if (item.kind != Write::Kind::kFrame || !item.status.ok()) continue;
      if (item.indexed.entry.end > folder_->segments.end(item.id).extent.end) {
        item.status = failures.at(item.id);
        continue;
      }
      upkeep_.note_written(item.frame->size());
      if (unindexed_.size() >= kMostUnindexedSummaries) item.summary = {};
      if (unindexed_.size() < kMostUnindexed)
        unindexed_.push_back({item.id, item.indexed, std::move(item.summary)});
      folder_->holdings.with(item.id,
                             [&](Holding& holding) { holding.extent = item.indexed.extent; });
    }
  }

  // Only events need a sync: recovery finds frames without it, and computes results again.
  void write_catalogue(std::vector<Write>& batch) {
    std::vector<Write*> written;
    auto sync = Catalogue::Sync::kLater;
    for (Write& item : batch) {
      const bool is_events = item.kind == Write::Kind::kEvents;
      if ((!is_events && item.kind != Write::Kind::kResults) ||
          !folder_->holdings.contains(item.id))
        continue;
      if (!item.events.empty() &&
          item.events[0].earlier != folder_->holdings.end_of(item.id, kEvents).end.value) {
        item.status = error(Code::kConflict, "the events do not follow those that are stored");
        continue;
      }
      written.push_back(&item);
      if (is_events) sync = Catalogue::Sync::kNow;
      if (!is_events) has_unsynced_results_ = true;
    }
    std::erase_if(unindexed_,
                  [&](const Unindexed& frame) { return !folder_->holdings.contains(frame.id); });
    if (unindexed_.empty() && written.empty()) return;
    ResultEnds ends;
    const Status status = folder_->with_catalogue([&](Catalogue& catalogue) {
      ends.clear();
      return catalogue.transaction(sync, [&] {
        for (const auto& [id, frame, summary] : unindexed_) {
          HARTLEY_TRY(catalogue.put_frame(id, frame));
          HARTLEY_TRY(put_frame_summary(catalogue, id, summary));
        }
        for (const Write* item : written) {
          HARTLEY_TRY(item->kind == Write::Kind::kEvents ? put_events(catalogue, *item, ends)
                                                         : put_results(catalogue, *item, ends));
        }
        return Status();
      });
    });
    for (Write* item : written) item->status = status;
    if (!status.ok()) return;
    unindexed_.clear();
    for (const auto& entry : ends) {
      folder_->holdings.with(entry.first.first, [&](Holding& holding) {
        holding.results[entry.first.second] = entry.second;
      });
    }
  }

  using ResultEnds = std::map<std::pair<StreamId, uint32_t>, SeriesEnd>;

  SeriesEnd& end_in(ResultEnds& ends, StreamId id, SeriesId series) const {
    return ends.try_emplace({id, series}, folder_->holdings.end_of(id, series)).first->second;
  }

  Status put_events(Catalogue& catalogue, const Write& item, ResultEnds& ends) {
    for (const EventBlock& block : item.events) {
      SeriesEnd& end = end_in(ends, item.id, kEvents);
      const StoredEvents stored{end.bytes, folder_->now(), block};
      HARTLEY_TRY(put_event_item(catalogue, item.id, stored));
      upkeep_.note_written(block.body.size());
      end = stored.after();
    }
    return put_progress(catalogue, item.id, item.progress);
  }

  Status put_results(Catalogue& catalogue, const Write& item, ResultEnds& ends) {
    for (const ResultBlock& block : joined(item.results)) {
      SeriesEnd& end = end_in(ends, item.id, block.measure);
      const RowOffset before = end.end;
      upkeep_.note_written(bytes_in(block));
      HARTLEY_ASSIGN(end, catalogue.put_results(item.id, end, folder_->now(), block));
      HARTLEY_TRY(summarize_results(catalogue, item.id, before, block));
    }
    return {};
  }

  bool tend(bool is_quiet) {
    if (has_seen_damage_ && !std::exchange(folder_->state.is_suspect, true)) folder_->put_state();
    const Result<bool> more = upkeep_.step(is_quiet);
    report(more.status().at("freeing space"), upkeep_failure_);
    return more.ok() && *more;
  }

  const std::unique_ptr<DataFolder> folder_;
  uint64_t era_ = 0;
  std::vector<StoredStream> streams_;
  bool complete_ = false;
  std::atomic<bool> has_seen_damage_ = false;
  std::mutex backup_mutex_;
  Notebook notebook_;

  // For the thread of writes_.
  Upkeep upkeep_{*folder_};
  std::vector<Unindexed> unindexed_;
  bool has_unsynced_results_ = true;  // A daemon that was killed may have left some.
  Status upkeep_failure_;
  // For the thread of journal_writes_.
  std::optional<Journal> journal_;
  Status trim_failure_;

  // Removing a file can take a disk 100 ms and more, which acks must not wait for.
  WorkQueue<std::string> removals_{
      "remover", 1, [this](const std::vector<std::string>& paths) {
        if (const Status removed = folder_->files.remove(paths[0]); !removed.ok())
          log::error("{}; the next start tries again", removed.message());
      }};
  std::optional<WorkQueue<JournalWrite>> journal_writes_;
  std::optional<WorkQueue<Write>> writes_;
};

}  // namespace

Result<std::unique_ptr<Store>> open_local_store(LocalStoreOptions options) {
  HARTLEY_TRY(options.files->make_folder(options.folder));
  // The parent may be closed to us, in which case we did not create the folder in it.
  std::ignore = options.files->sync_folder(options.folder + "/..");
  HARTLEY_ASSIGN(auto folder, DataFolder::lock(std::move(options)));
  auto store = std::make_unique<LocalStore>(std::move(folder));
  HARTLEY_TRY(store->open());
  return {std::move(store)};
}

}  // namespace hartley
