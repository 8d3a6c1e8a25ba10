#include "daemon/store/memory_store.h"

#include <mutex>

#include "kernels/core/error.h"

namespace hartley {
namespace {

// What holding an item costs besides its bytes.
constexpr size_t kOverheadBytes = 256;

class MemoryStore final : public Store {
 public:
  MemoryStore(Executor& callbacks, size_t most_bytes)
      : callbacks_(callbacks), most_bytes_(most_bytes) {}

  bool is_durable() const override { return false; }
  uint64_t era() const override { return era_; }
  void mark_complete() override {}
  std::vector<StoredStream> take_streams() override { return {}; }

  void save(StreamRecord record, Done done) override {
    const std::lock_guard lock(mutex_);
    kept_from_.try_emplace(record.id);
    finish(std::move(done), {});
  }
  void remove(StreamId id, Done done) override {
    const std::lock_guard lock(mutex_);
    kept_from_.erase(id);
    finish(std::move(done), {});
  }
  void append_rows(StreamId, Tail, Done done) override { finish(std::move(done), {}); }

  void append_frame(StreamId id, SharedBytes frame, Done done) override {
    const Result<FrameView> view = parse_frame(*frame);
    if (view.ok()) {
      const FrameHeader& header = view->header;
      hold({id, kSamples, RowOffset(header.end().value - 1)},
           {frame->capacity(), frame, FrameEntry::of(header, {}, 0, frame->size())});
    }
    finish(std::move(done), view.status());
  }

  void append_results(StreamId id, std::vector<SharedResults> results, Done done) override {
    for (const SharedResults& block : results) {
      hold({id, block->measure, block->last_start()},
           {.bytes = bytes_in(*block), .results = block});
    }
    finish(std::move(done), {});
  }

  void keep_rows(StreamId, Needed) override {}
  void skip_windows(StreamId, uint32_t, Absence) override {}

  std::optional<Absence> absence(StreamId id, SeriesId series, RowOffset from) const override {
    const std::lock_guard lock(mutex_);
    const auto stream = kept_from_.find(id);
    if (stream == kept_from_.end() || !stream->second.contains(series)) return std::nullopt;
    const RowOffset kept = stream->second.at(series);
    return from < kept ? std::optional(Absence{RowOffset(), kept}) : std::nullopt;
  }
  Usage usage(StreamId id) const override {
    return {absence(id, kSamples, RowOffset()).value_or(Absence()).end};
  }

  Result<std::vector<FrameEntry>> list_frames(StreamId id, RowOffset from) override {
    const Item item = find({id, kSamples, from});
    return item.frame ? std::vector{item.entry} : std::vector<FrameEntry>();
  }

  RowOffset skip_frames(StreamId, RowOffset from, TimeRange) override { return from; }

  Result<SharedBytes> read_frame(StreamId id, const FrameEntry& entry,
                                 std::span<const uint32_t>) override {
    const Item item = find({id, kSamples, entry.first});
    if (item.frame && item.entry.first == entry.first) return item.frame;
    return error(Code::kNotFound, "they have expired");
  }

  Result<FoundResults> read_results(StreamId id, uint32_t measure, RowOffset from) override {
    return FoundResults{find({id, measure, from}).results};
  }

  Status back_up(const BackupSink&) override {
    return error(Code::kUnsupported, "there is nothing to back up: store.backend is none");
  }

 private:
  // The stream, the series, and the last row or the start of the last window.
  using Key = std::tuple<StreamId, uint32_t, RowOffset>;
  struct Item {
    size_t bytes = 0;
    SharedBytes frame;
    FrameEntry entry;
    SharedResults results;
  };

  void finish(Done done, Status status) {
    callbacks_.post([done = std::move(done), status = std::move(status)] { done(status); });
  }

  void hold(const Key& key, Item item) {
    std::vector<Item> expired;  // Freed once the lock is released.
    const std::lock_guard lock(mutex_);
    bytes_ += item.bytes + kOverheadBytes;
    order_.push_back(items_.emplace(key, std::move(item)).first);
    for (; bytes_ > most_bytes_; order_.pop_front()) {
      const auto& [id, measure, last] = order_.front()->first;
      if (kept_from_.contains(id)) kept_from_[id][measure] = last + 1;
      bytes_ -= order_.front()->second.bytes + kOverheadBytes;
      expired.push_back(std::move(items_.extract(order_.front()).mapped()));
    }
  }

  Item find(const Key& key) {
    const std::lock_guard lock(mutex_);
    const auto found = items_.lower_bound(key);
    if (found == items_.end()) return {};
    const auto& [id, measure, last] = found->first;
    return id == std::get<StreamId>(key) && measure == std::get<uint32_t>(key) ? found->second
                                                                               : Item();
  }

  Executor& callbacks_;
  const size_t most_bytes_;
  const uint64_t era_ = random_number();

  mutable std::mutex mutex_;
  // Guarded by mutex_.
  std::map<Key, Item> items_;
  std::deque<std::map<Key, Item>::iterator> order_;
  std::map<StreamId, std::map<uint32_t, RowOffset>> kept_from_;  // By series.
  size_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<Store> open_memory_store(Executor& callbacks, size_t most_bytes) {
  return std::make_unique<MemoryStore>(callbacks, most_bytes);
}

}  // namespace hartley
