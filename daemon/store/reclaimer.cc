#include "daemon/store/reclaimer.h"

#include <algorithm>

#include "formats/hty.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

constexpr size_t kStepStreams = 16;
constexpr size_t kStepErasures = 16;
// The oldest segment is rewritten once its expired frames come to this part of what is kept.
constexpr uint64_t kSlackDivisor = 4;

// SQLite needs room to delete, so a file of zeros stands by to be given up on a full disk.
constexpr const char* kReserve = "reserve";
constexpr uint64_t kReserveDivisor = 4;
constexpr uint64_t kReserveStep = uint64_t{256} << 10;
constexpr uint64_t kMostReserveBytes = uint64_t{16} << 20;
constexpr std::chrono::seconds kReservePause{10};

}  // namespace

Status Reclaimer::resume(const std::vector<StoredStream>& streams) {
  for (const StoredStream& stream : streams) {
    folder_.holdings.with(stream.record.id, [&](const Holding& holding) {
      for (const auto& [series, absent] : holding.expiry.series) {
        if (absent.bytes > 0) add(stream.record.id, series, RowOffset());
      }
    });
  }
  if (const auto reserve = folder_.files.open(folder_.path(kReserve), FileSystem::Mode::kRead);
      reserve.ok()) {
    HARTLEY_ASSIGN(reserve_bytes_, (*reserve)->size());
  }
  return folder_.with_catalogue([&](Catalogue& catalogue) -> Status {
    HARTLEY_ASSIGN(const auto ids, catalogue.streams());
    for (const StreamId id : ids) {
      if (!folder_.holdings.contains(id)) deleted_.insert(id);
    }
    return {};
  });
}

void Reclaimer::add(StreamId id, SeriesId series, RowOffset first) {
  series_.insert({id, series});
  if (series != kSamples) return;
  if (const auto spared = spared_.extract(id)) first = std::min(first, spared.mapped());
  RowOffset& from = segments_.try_emplace(id, first).first->second;
  from = std::min(from, first);
}

void Reclaimer::add_deleted(StreamId id) {
  segments_.erase(id);
  spared_.erase(id);
  folders_.insert(id);
  deleted_.insert(id);
  if (!folder_.is_frozen) std::ignore = remove_folders();
}

Result<bool> Reclaimer::step(bool is_quiet) {
  // Each goes on if another fails, since it may make the room that the other lacks.
  const Status removed = remove_folders();
  const Status freed = free_segments();
  HARTLEY_TRY(folder_.ledger.commit());
  HARTLEY_ASSIGN(const bool more, free_catalogue(is_quiet));
  if (more) return true;
  HARTLEY_TRY(removed);
  HARTLEY_TRY(freed);
  return !segments_.empty();
}

Status Reclaimer::remove_folders() {
  for (; !folders_.empty(); folders_.erase(folders_.begin())) {
    HARTLEY_TRY(folder_.segments.remove_folder(*folders_.begin()));
    // While its folder is there, the stream must stay known as deleted.
    folder_.ledger.forget(*folders_.begin());
  }
  return {};
}

Status Reclaimer::free_segments() {
  Status failure;
  size_t done = 0;
  for (auto due = segments_.begin(); due != segments_.end() && done < kStepStreams;) {
    const auto spared = free_segments(due->first, due->second);
    if (!spared.ok()) failure = spared.status();
    if (!spared.ok() || !folder_.ledger.is_committed()) {
      ++due;
      continue;
    }
    if (*spared) spared_[due->first] = **spared;
    due = segments_.erase(due);
    ++done;
  }
  return failure;
}

Result<std::optional<RowOffset>> Reclaimer::free_segments(StreamId id, RowOffset from) {
  const Absences absent = folder_.holdings.absences(id, kSamples);
  const Segments::End end = folder_.segments.end(id);
  // Until the ledger has it, only the last segment tells where the stream ends.
  const bool is_recorded = folder_.ledger.is_committed();
  HARTLEY_ASSIGN(auto names, folder_.segments.list(id));
  std::erase_if(names, [&](RowOffset name) { return name >= end.extent.end; });
  names.push_back(end.extent.end);
  std::optional<RowOffset> spared;
  Status failure;
  for (size_t i = 0; i + 1 < names.size() && names[i] < absent.reached.end; ++i) {
    const RowOffset name = names[i];
    const RowOffset stop = names[i + 1];
    const bool is_whole = absent.past_expired(name) >= stop;
    const bool is_touched = std::ranges::any_of(absent.ranges, [&](const Absence& range) {
      return !range.is_lost && range.first < stop && range.end > name;
    });
    if (stop <= from || !is_touched || (!is_recorded && (!is_whole || stop == names.back())))
      continue;
    if (absent.reached.end < stop) {
      HARTLEY_ASSIGN(const auto next, folder_.list_frames(id, absent.reached.end, 1));
      const uint64_t kept = folder_.holdings.with(
          id, [](const Holding& holding) { return holding.bytes_of(kSamples); });
      if (!next.empty() && next[0].position <= kept / kSlackDivisor) {
        spared = name;
        break;
      }
    }
    std::vector<FrameEntry> live;
    if (!is_whole) {
      HARTLEY_ASSIGN(live, folder_.segments.scan(id, name));
      std::erase_if(live, [&](const FrameEntry& entry) {
        return entry.segment != name || absent.past_expired(entry.first) >= entry.end;
      });
    }
    if (name == end.segment) folder_.segments.set_end(id, {end.extent});
    if (const Status rewritten = rewrite(id, name, live); !rewritten.ok()) failure = rewritten;
  }
  HARTLEY_TRY(failure);
  return spared;
}

// Each run of live frames but one at the start becomes a segment of its own, the last first, so
// that at every moment a row is in the last segment that is not named after it.
Status Reclaimer::rewrite(StreamId id, RowOffset name, const std::vector<FrameEntry>& live) {
  FileSystem& files = folder_.files;
  const std::string path = folder_.segments.path_of(id, name);
  for (size_t end = live.size(), first = end; end > 0; end = first) {
    for (--first; first > 0 && live[first - 1].end == live[first].first;) --first;
    const uint64_t stop = live[end - 1].position + live[end - 1].bytes;
    HARTLEY_ASSIGN(const auto old, files.open(path, FileSystem::Mode::kWrite));
    if (live[first].first == name) return old->truncate(stop);
    const Bytes header = hty_header(folder_.segments.description(id), Ending::kOpen);
    HARTLEY_TRY(files.replace(folder_.segments.path_of(id, live[first].first),
                              [&](const FileSystem::Append& append) {
                                HARTLEY_TRY(append(header));
                                return old->read_pieces(live[first].position, stop, append);
                              }));
    // If this fails, reads find the frames without the index.
    std::ignore = folder_.with_catalogue([&](Catalogue& catalogue) {
      return catalogue.transaction(Catalogue::Sync::kLater, [&]() -> Status {
        HARTLEY_ASSIGN(auto frames, catalogue.frames(id, live[first].first, end - first));
        for (IndexedFrame& frame : frames) {
          if (frame.entry.segment != name || frame.entry.end > live[end - 1].end) continue;
          frame.entry.segment = live[first].first;
          frame.entry.position += header.size() - live[first].position;
          HARTLEY_TRY(catalogue.put_frame(id, frame));
        }
        return {};
      });
    });
  }
  return files.remove(path);
}

Status Reclaimer::erase_rows(Catalogue& catalogue) {
  // A transaction that fails undoes it all, so nothing is struck off until it has passed.
  auto deleted = deleted_.begin();
  auto series = series_.begin();
  HARTLEY_TRY(catalogue.transaction(Catalogue::Sync::kLater, [&]() -> Status {
    for (size_t steps = 0; steps < kStepErasures; ++steps) {
      bool any = false;
      if (deleted != deleted_.end()) {
        HARTLEY_ASSIGN(any, catalogue.erase(*deleted));
        if (!any) ++deleted;
      } else if (series != series_.end()) {
        const auto [id, which] = *series;
        for (const Absence& range : folder_.holdings.absences(id, which).ranges) {
          if (any || range.is_lost) continue;
          HARTLEY_ASSIGN(any, catalogue.erase(id, which, range.first, range.end));
        }
        if (!any) ++series;
      }
    }
    return {};
  }));
  deleted_.erase(deleted_.begin(), deleted);
  series_.erase(series_.begin(), series);
  must_shrink_ = true;
  return {};
}

Result<bool> Reclaimer::free_catalogue(bool is_quiet) {
  const auto attempt = [&]() -> Result<bool> {
    if (!deleted_.empty() || !series_.empty()) {
      HARTLEY_TRY(folder_.with_catalogue([this](Catalogue& c) { return erase_rows(c); }));
      return true;
    }
    if (!must_shrink_ && !(may_shrink_ && is_quiet)) return false;
    may_shrink_ = false;
    HARTLEY_ASSIGN(must_shrink_, folder_.shrink_catalogue());
    return must_shrink_;
  };
  Result<bool> more = attempt();
  if (more.status().code() == Code::kIo &&
      (must_shrink_ || !deleted_.empty() || !series_.empty())) {
    if (folder_.files.remove(folder_.path(kReserve)).ok()) reserve_bytes_ = 0;
    reserve_due_ = folder_.now() + kReservePause;
    std::ignore = folder_.shrink_catalogue();
    more = attempt();
  }
  if (more.ok() && !*more && folder_.now() >= reserve_due_ && !size_reserve().ok())
    reserve_due_ = folder_.now() + kReservePause;
  return more;
}

Status Reclaimer::size_reserve() {
  uint64_t wanted = 0;
  HARTLEY_TRY(folder_.with_catalogue([&](Catalogue& catalogue) -> Status {
    HARTLEY_ASSIGN(const uint64_t size, catalogue.size());
    wanted = std::min(size / kReserveDivisor / kReserveStep * kReserveStep, kMostReserveBytes);
    return {};
  }));
  if (wanted == reserve_bytes_) return {};
  HARTLEY_ASSIGN(const auto file,
                 folder_.files.open(folder_.path(kReserve), FileSystem::Mode::kWrite));
  for (const Bytes zeros(kReserveStep); reserve_bytes_ < wanted; reserve_bytes_ += kReserveStep)
    HARTLEY_TRY(file->write(reserve_bytes_, zeros));
  return file->truncate(reserve_bytes_ = wanted);
}

}  // namespace hartley
