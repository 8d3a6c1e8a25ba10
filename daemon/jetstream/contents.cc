#include "daemon/jetstream/contents.h"

#include <algorithm>

#include "kernels/core/error.h"

namespace hartley {
namespace {

bool is_of_shard(Change change) {
  return change == Change::kClock || change == Change::kWaste || change == Change::kEra ||
         change == Change::kRemoval;
}

bool is_of_series(Change change) {
  return change == Change::kItems || change == Change::kPage || change == Change::kSkip ||
         change == Change::kExpiry;
}

Tail tail_from(const Tail& tail, RowOffset first) {
  if (tail.rows.rows == 0 || first <= tail.rows.first) return tail;
  return {slice(tail.rows, first, tail.rows.end()), tail.bookmark};
}

}  // namespace

Status Contents::apply(ByteView changes, const std::function<void(StreamId, SeriesId)>& on_grown) {
  for (ByteReader all(changes); all.more();) {
    const uint64_t tag = all.varint();
    ByteReader reader(all.sized());
    if (!all.ok()) return error(Code::kDamaged, "its changes are malformed");
    if (tag >= kFirstOptionalTag) continue;
    const auto change = static_cast<Change>(tag);
    if (change < Change::kClock || change > Change::kSpent)
      return error(Code::kUnsupported, "change {} is unknown to this version; upgrade hartley",
                   tag);
    const auto id = reader.fixed<StreamId>();
    const auto series = static_cast<SeriesId>(is_of_series(change) ? reader.varint() : 0);

    std::unique_lock lock(mutex_);
    if (change == Change::kRecord && streams_.try_emplace(id).second) holdings_.add(id);
    const auto kept = streams_.find(id);
    if (is_of_shard(change)) {
      HARTLEY_TRY(apply_to_shard(change, id, reader));
    } else if (kept == streams_.end()) {
      // Its data was on its way when the stream was deleted.
      if (is_of_series(change)) HARTLEY_TRY(apply_to_shard(Change::kRemoval, id, reader));
      continue;
    } else if (is_of_series(change)) {
      HARTLEY_TRY(apply_to_series(change, id, kept->second, series, reader));
    } else {
      HARTLEY_TRY(apply_to_stream(change, id, kept->second, reader));
    }
    lock.unlock();
    HARTLEY_TRY(expect_end(reader, "a change"));
    if (on_grown && (change == Change::kItems || change == Change::kPage)) on_grown(id, series);
  }
  return {};
}

Status Contents::apply_to_shard(Change change, StreamId id, ByteReader& reader) {
  if (change == Change::kClock) {
    clock_ = {Duration(reader.fixed<int64_t>()), reader.fixed<int64_t>(), reader.varint()};
  } else if (change == Change::kWaste) {
    discard({reader.varint(), reader.varint()});
  } else if (change == Change::kEra) {
    era_ = reader.fixed<uint64_t>();
  } else {
    streams_.erase(id);
    holdings_.remove(id);
    notebook_.remove(id);
    changed_.insert(id);
    waste_.streams.insert(id);
    removed_at_[id] = clock_.data_end;
  }
  return {};
}

Status Contents::apply_to_stream(Change change, StreamId id, Kept& kept, ByteReader& reader) {
  switch (change) {
    case Change::kRecord:
      kept.record = values_of<uint8_t>(reader.sized());
      changed_.insert(id);
      return {};
    case Change::kRows:
      return add_rows(id, kept, reader.sized());
    case Change::kNotes: {
      Notes notes;
      for (uint64_t left = reader.varint(); left > 0 && reader.ok(); --left) {
        const std::string name = reader.text();
        notes[name] = values_of<uint8_t>(reader.sized());
      }
      notebook_.put(id, notes);
      return {};
    }
    case Change::kProgress:
      kept.progress = values_of<uint8_t>(reader.sized());
      return {};
    case Change::kExtent: {
      const Extent extent = read_extent(reader);
      const RowOffset marked(reader.varint());
      holdings_.with(id, [&](Holding& holding) {
        holding.extent = extent;
        if (marked > RowOffset()) holding.expiry.bookmark = {marked, reader.text()};
      });
      const RowBlock& rows = kept.tail.rows;
      if (rows.end() <= extent.end) kept.tail = {};
      // A lossy stream's tail is many frames long, too long to copy for each of them.
      if (rows.rows > 0 && extent.end > rows.first + rows.rows / 2)
        kept.tail = tail_from(kept.tail, extent.end);
      return {};
    }
    case Change::kAbsences: {
      HARTLEY_ASSIGN(Expiry expiry, parse_expiry(reader.sized()));
      holdings_.with(id, [&](Holding& holding) { holding.expiry = std::move(expiry); });
      return {};
    }
    default: {
      std::set<uint64_t>& positions = kept.spent[reader.varint()];
      for (uint64_t left = reader.varint(); left > 0 && reader.ok(); --left)
        positions.insert(reader.varint());
      return {};
    }
  }
}

Status Contents::add_rows(StreamId id, Kept& kept, ByteView serialized) {
  HARTLEY_ASSIGN(Tail more, parse_tail(serialized));
  RowBlock& rows = kept.tail.rows;
  const RowOffset end = rows.rows > 0 ? rows.end() : holdings_.end_of(id, kSamples).end;
  if (more.rows.end() <= end) return {};
  if (more.rows.first > end)
    return error(Code::kDamaged, "rows from {} follow those up to {}", more.rows.first, end);
  if (more.rows.first < end) more.rows = slice(more.rows, end, more.rows.end());
  rows.rows > 0 ? extend(rows, more.rows) : void(rows = std::move(more.rows));
  if (more.bookmark) kept.tail.bookmark = std::move(more.bookmark);
  return {};
}

Status Contents::apply_to_series(Change change, StreamId id, Kept& kept, SeriesId series,
                                 ByteReader& reader) {
  if (change == Change::kSkip) {
    const Absence windows{RowOffset(reader.varint()), RowOffset(reader.varint()),
                          reader.varint() != 0, reader.fixed<TimeRange>()};
    holdings_.with(id, [&](Holding& holding) { holding.skip(series, windows); });
    return {};
  }
  Bytes& top = kept.tops[series];
  if (change == Change::kItems) {
    const SeriesEnd end{RowOffset(reader.varint()), reader.varint()};
    ByteWriter(top).raw(reader.sized());
    if (series != kSamples)
      holdings_.with(id, [&](Holding& holding) { holding.results[series] = end; });
    return {};
  }
  if (change == Change::kPage) {
    const IndexEntry page = read_entry(reader);
    HARTLEY_ASSIGN(IndexEntries entries, parse_entries(top));
    std::erase_if(entries, [&](const IndexEntry& entry) {
      return entry.end > page.first && entry.end <= page.end;
    });
    entries.insert(std::ranges::upper_bound(entries, page.end, {}, &IndexEntry::end), page);
    top = serialize(entries);
    return drop_expired(id, series, top);
  }
  const RowOffset from(reader.varint());
  const IndexEntry item = read_entry(reader);
  mark_expired(id, series, from, item);
  for (uint64_t left = reader.varint(); left > 0 && reader.ok(); --left) discard(read_pack(reader));
  std::set<uint64_t>& spent = kept.spent[item.pack.first];
  spent.insert(item.position);
  if (spent.size() == item.pack.items) {
    discard(item.pack);
    kept.spent.erase(item.pack.first);
  }
  return drop_expired(id, series, top);
}

void Contents::mark_expired(StreamId id, SeriesId series, RowOffset from, const IndexEntry& item) {
  holdings_.with(id, [&](Holding& holding) {
    if (!has_expired(item, holding.expiry.of(series))) note_expired(holding, series, from, item);
  });
}

Status Contents::drop_expired(StreamId id, SeriesId series, Bytes& top) {
  const Absences absent = holdings_.absences(id, series);
  HARTLEY_ASSIGN(IndexEntries entries, parse_entries(top));
  std::erase_if(entries, [&](const IndexEntry& entry) {
    if (!has_expired(entry, absent)) return false;
    if (entry.level > 0) discard(entry.pack);
    return true;
  });
  top = serialize(entries);
  return {};
}

Changes Contents::snapshot() const {
  const std::lock_guard lock(mutex_);
  Changes all;
  all.clock(clock_);
  all.era(era_);
  for (const auto& [first, end] : waste_.ranges) all.waste(first, end);
  for (const StreamId id : waste_.streams) all.removal(id);
  for (const auto& [id, kept] : streams_) {
    const Holding holding = holdings_.with(id, [](const Holding& own) { return own; });
    all.record(id, kept.record);
    all.absences(id, holding.expiry);
    all.extent(id, holding.extent, std::nullopt);
    for (const auto& [series, top] : kept.tops) all.items(id, series, holding.end_of(series), top);
    for (const auto& [pack, positions] : kept.spent) all.spent(id, pack, positions);
    if (kept.tail.rows.rows > 0) all.rows(id, tail_from(kept.tail, holding.extent.end));
    all.progress(id, kept.progress);
    all.notes(id, notebook_.find(id, ""));
  }
  return all;
}

Result<std::vector<StoredStream>> Contents::streams() const {
  const std::lock_guard lock(mutex_);
  std::vector<StoredStream> all;
  for (const auto& [id, kept] : streams_) {
    StoredStream& stream = all.emplace_back();
    HARTLEY_ASSIGN(stream.record, parse_stream_record(kept.record));
    holdings_.with(id, [&](const Holding& holding) {
      stream.extent = holding.extent;
      for (const auto& [series, end] : holding.results) {
        if (series != kEvents) stream.last_windows[series] = RowOffset(end.end.value - 1);
      }
    });
    stream.tail = tail_from(kept.tail, stream.extent.end);
  }
  return all;
}

ShardClock Contents::clock() const {
  const std::lock_guard lock(mutex_);
  return clock_;
}

IndexEntries Contents::top_of(StreamId id, SeriesId series) const {
  const std::lock_guard lock(mutex_);
  const auto kept = streams_.find(id);
  if (kept == streams_.end() || !kept->second.tops.contains(series)) return {};
  Result<IndexEntries> entries = parse_entries(kept->second.tops.at(series));
  return entries.ok() ? *std::move(entries) : IndexEntries();
}

Bytes Contents::progress(StreamId id) const {
  const std::lock_guard lock(mutex_);
  return streams_.contains(id) ? streams_.at(id).progress : Bytes();
}

std::map<StreamId, Bytes> Contents::take_changed_records() {
  const std::lock_guard lock(mutex_);
  std::map<StreamId, Bytes> records;
  for (const StreamId id : std::exchange(changed_, {}))
    records[id] = streams_.contains(id) ? streams_.at(id).record : Bytes();
  return records;
}

bool Contents::expire(StreamId id, SeriesId series, RowOffset from, const IndexEntry& item) {
  const std::lock_guard lock(mutex_);
  if (changed_.contains(id)) return false;
  mark_expired(id, series, from, item);
  return true;
}

Contents::Waste Contents::waste(size_t most) const {
  const std::lock_guard lock(mutex_);
  Waste some;
  size_t messages = 0;
  for (auto range = waste_.ranges.begin(); range != waste_.ranges.end() && messages < most;
       ++range) {
    const uint64_t end = std::min<uint64_t>(range->second, range->first + (most - messages));
    some.ranges[range->first] = end;
    messages += end - range->first;
  }
  for (auto id = waste_.streams.begin(); id != waste_.streams.end() && messages++ < most; ++id)
    some.streams.insert(*id);
  return some;
}

void Contents::note_removed(const Waste& waste, uint64_t data_end) {
  const std::lock_guard lock(mutex_);
  for (const auto& [first, end] : waste.ranges) {
    const uint64_t whole_end = waste_.ranges.extract(first).mapped();
    if (end < whole_end) waste_.ranges[end] = whole_end;
  }
  for (const StreamId id : waste.streams) {
    if (removed_at_.at(id) > data_end) continue;
    waste_.streams.erase(id);
    removed_at_.erase(id);
  }
}

}  // namespace hartley
