#include "daemon/store/local_store.h"

#include <algorithm>

#include "daemon/log.h"
#include "daemon/store/journal.h"
#include "daemon/store/recovery.h"
#include "daemon/store/work_queue.h"

namespace hartley {
namespace {

// A batch keeps a file open for each stream that has a frame in it.
constexpr size_t kMostBatchWrites = 256;
constexpr size_t kMostBatchTails = 16384;
// A store that is never idle still purges deleted streams, a step after this many batches.
constexpr uint64_t kBatchesPerPurge = 16;
// Small blocks of results are joined up to this size.
constexpr size_t kResultRowBytes = size_t{256} << 10;

struct Write {
  enum class Kind : uint8_t { kSave, kRemove, kFrame, kResults };

  Kind kind;
  StreamId id;
  Store::Done done;
  StreamRecord record;
  SharedBytes frame;
  std::vector<SharedResults> results;

  Status status;
  IndexedFrame indexed;
};

// Rows to keep, or else word that those before `framed` need keeping no longer.
struct JournalWrite {
  StreamId id;
  RowOffset framed;
  Tail tail;
  Store::Done done;
};

// The journal has a thread of its own, so that an ack never waits behind frames.
class LocalStore final : public Store {
 public:
  explicit LocalStore(LocalStoreOptions options)
      : options_(std::move(options)),
        segments_(*options_.files, path("segments"), options_.segment_bytes) {}

  ~LocalStore() override {
    if (!writes_) return;
    writes_->stop();
    journal_writes_->stop();
    if (complete_) report(writer_->end_use());
  }

  Status open() {
    FileSystem& files = *options_.files;
    HARTLEY_TRY(files.make_folder(options_.folder));
    auto lock = files.open(path("lock"), FileSystem::Mode::kLock);
    if (lock.status().code() == Code::kExists) {
      return error(Code::kExists,
                   "the data folder {} is locked: another hartley is using it; stop that one or "
                   "choose another --data-dir",
                   options_.folder);
    }
    HARTLEY_ASSIGN(lock_, std::move(lock));
    HARTLEY_TRY(files.make_folder(path("segments")));
    HARTLEY_TRY(files.make_folder(path("journal")));
    HARTLEY_ASSIGN(writer_, Catalogue::open(path("catalogue.sqlite")));
    HARTLEY_TRY(files.sync_folder(options_.folder));
    // The parent may be closed to us, in which case we did not create the folder in it.
    static_cast<void>(files.sync_folder(path("..")));

    HARTLEY_ASSIGN(purging_, writer_->deleted_streams());
    for (const StreamId id : purging_) HARTLEY_TRY(segments_.remove(id));
    HARTLEY_ASSIGN(era_, writer_->begin_use());
    HARTLEY_ASSIGN(streams_, recover(files, path("journal"), *writer_, segments_));
    HARTLEY_TRY(check_for_orphans());
    HARTLEY_ASSIGN(journal_, Journal::start(files, path("journal"), options_.journal_file_bytes));
    HARTLEY_ASSIGN(reader_, Catalogue::open(path("catalogue.sqlite")));
    journal_writes_.emplace(
        "journal", kMostBatchTails, [this](auto& batch) { write_journal(batch); },
        [this] {
          journal_->seal();
          return false;
        });
    writes_.emplace(
        "store", kMostBatchWrites, [this](auto& batch) { write(batch); },
        [this] { return tidy(); });
    return {};
  }

  bool is_durable() const override { return true; }
  uint64_t era() const override { return era_; }
  void mark_complete() override { complete_ = true; }
  std::vector<StoredStream> take_streams() override { return std::move(streams_); }

  void save(StreamRecord record, Done done) override {
    writes_->push({Write::Kind::kSave, record.id, std::move(done), std::move(record)});
  }
  void remove(StreamId id, Done done) override {
    writes_->push({Write::Kind::kRemove, id, std::move(done)});
  }
  void append_rows(StreamId id, Tail tail, Done done) override {
    journal_writes_->push({id, {}, std::move(tail), std::move(done)});
  }
  void append_frame(StreamId id, SharedBytes frame, Done done) override {
    writes_->push({Write::Kind::kFrame, id, std::move(done), {}, std::move(frame)});
  }
  void append_results(StreamId id, std::vector<SharedResults> results, Done done) override {
    writes_->push({Write::Kind::kResults, id, std::move(done), {}, {}, std::move(results)});
  }

  Result<std::vector<FrameEntry>> list_frames(StreamId id, RowOffset from, size_t most) override {
    const std::lock_guard lock(reader_mutex_);
    return reader_->frames(id, from, most);
  }
  Result<SharedBytes> read_frame(StreamId id, const FrameEntry& entry) override {
    HARTLEY_ASSIGN(Bytes frame, segments_.read(id, entry));
    return std::make_shared<const Bytes>(std::move(frame));
  }
  Result<FoundResults> read_results(StreamId id, uint32_t measure, RowOffset from) override {
    const std::lock_guard lock(reader_mutex_);
    return reader_->results(id, measure, from);
  }

 private:
  std::string path(std::string_view name) const {
    return fmt::format("{}/{}", options_.folder, name);
  }

  static void report(const Status& status) {
    if (!status.ok()) log::error("{}", status.message());
  }

  // A folder with no stream means that the catalogue has lost one. Going on would hide that, and
  // drop the stream's rows from the journal.
  Status check_for_orphans() {
    std::set<std::string> known;
    for (const StoredStream& stream : streams_) known.insert(to_string(stream.record.id));
    HARTLEY_ASSIGN(const auto names, options_.files->list(path("segments")));
    for (const std::string& name : names) {
      if (known.contains(name) || name.size() != to_string(StreamId()).size()) continue;
      return error(Code::kDamaged,
                   "{}/{} belongs to no stream in {}; restore that file, or copy the journal and "
                   "move that folder aside, and push its segments again",
                   path("segments"), name, path("catalogue.sqlite"));
    }
    return {};
  }

  void write_journal(std::vector<JournalWrite>& batch) {
    for (const JournalWrite& item : batch) {
      if (item.done) {
        journal_->add(item.id, item.tail);
      } else {
        journal_->release(item.id, item.framed);
      }
    }
    const Status status = journal_->commit();
    for (const JournalWrite& item : batch) {
      if (item.done) item.done(status);
    }
    if (status.ok()) report(journal_->trim());
  }

  void write(std::vector<Write>& batch) {
    commit(batch, Catalogue::Sync::kNow, Write::Kind::kSave, Write::Kind::kRemove);
    for (Write& item : batch) {
      if (!item.status.ok()) continue;
      if (item.kind == Write::Kind::kSave) segments_.describe(item.id, item.record.description);
      if (item.kind == Write::Kind::kRemove) {
        // While its folder is there, the stream must stay known as deleted.
        const Status removed = segments_.remove(item.id);
        report(removed);
        if (removed.ok()) purging_.push_back(item.id);
      }
      if (item.kind == Write::Kind::kFrame) {
        const Result<IndexedFrame> indexed = segments_.append(item.id, *item.frame);
        item.status = indexed.status();
        if (indexed.ok()) item.indexed = *indexed;
      }
    }
    segments_.sync();
    for (Write& item : batch) {
      if (item.status.ok() && item.kind != Write::Kind::kRemove)
        item.status = segments_.status(item.id);
    }
    // The index needs no sync of its own, since recovery rebuilds its end from the segments.
    commit(batch, Catalogue::Sync::kLater, Write::Kind::kFrame, Write::Kind::kResults);

    for (const Write& item : batch) {
      segments_.fail(item.id, item.status);
      item.done(item.status);
      // After the callback, so that the stream journals none of these rows behind their release.
      if (item.status.ok() &&
          (item.kind == Write::Kind::kFrame || item.kind == Write::Kind::kRemove)) {
        journal_writes_->push({item.id, item.frame ? item.indexed.entry.end : RowOffset::max()});
      }
    }
    if (!purging_.empty() && ++busy_batches_ % kBatchesPerPurge == 0) tidy();
  }

  // Records the writes of two kinds in one transaction.
  void commit(std::vector<Write>& batch, Catalogue::Sync sync, Write::Kind one, Write::Kind other) {
    const auto chosen = [&](const Write& item) {
      return item.status.ok() && (item.kind == one || item.kind == other);
    };
    if (std::ranges::none_of(batch, chosen)) return;
    const Status status = writer_->transaction(sync, [&] {
      for (const Write& item : batch) {
        if (chosen(item)) HARTLEY_TRY(record(item));
      }
      return Status();
    });
    for (Write& item : batch) {
      if (chosen(item)) item.status = status;
    }
  }

  Status record(const Write& item) {
    if (item.kind == Write::Kind::kSave) return writer_->put_stream(item.record);
    if (item.kind == Write::Kind::kRemove) return writer_->delete_stream(item.id);
    if (item.kind == Write::Kind::kFrame) return writer_->put_frame(item.id, item.indexed);
    ResultBlock joined;
    for (const SharedResults& block : item.results) {
      if (joined.windows > 0 &&
          (!continues(joined, *block) || bytes_in(joined) > kResultRowBytes)) {
        HARTLEY_TRY(writer_->put_results(item.id, std::exchange(joined, {})));
      }
      extend(joined, *block);
    }
    return joined.windows > 0 ? writer_->put_results(item.id, joined) : Status();
  }

  bool tidy() {
    if (purging_.empty()) {
      const std::lock_guard lock(reader_mutex_);
      report(writer_->shrink());
      return false;
    }
    const Result<bool> gone = writer_->purge(purging_.back());
    report(gone.status());
    if (gone.ok() && *gone) purging_.pop_back();
    return gone.ok();
  }

  const LocalStoreOptions options_;
  std::unique_ptr<File> lock_;
  uint64_t era_ = 0;
  std::vector<StoredStream> streams_;
  bool complete_ = false;

  // For the thread of writes_.
  Segments segments_;
  std::optional<Catalogue> writer_;
  std::vector<StreamId> purging_;
  uint64_t busy_batches_ = 0;
  // For the thread of journal_writes_.
  std::optional<Journal> journal_;

  std::mutex reader_mutex_;
  std::optional<Catalogue> reader_;  // Guarded by reader_mutex_.

  std::optional<WorkQueue<JournalWrite>> journal_writes_;
  std::optional<WorkQueue<Write>> writes_;
};

}  // namespace

Result<std::unique_ptr<Store>> open_local_store(LocalStoreOptions options) {
  auto store = std::make_unique<LocalStore>(std::move(options));
  HARTLEY_TRY(store->open());
  return {std::move(store)};
}

}  // namespace hartley
