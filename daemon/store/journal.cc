#include "daemon/store/journal.h"

#include <algorithm>

#include "daemon/store/record_log.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

constexpr std::string_view kExtension = ".log";
// Older files than these are worth copying forward.
constexpr size_t kRecentParts = 4;
// A step of copying moves as much as the last commit did, or else this, so acks never wait long.
constexpr uint64_t kLeastStepBytes = uint64_t{256} << 10;
// Streams that end their frames in turn leave files of every age, a third of them live in all.
// Those empty soon enough by themselves.
constexpr uint64_t kMostBytesPerLive = 4;
// A step reads this many times as much as it may copy.
constexpr uint64_t kReadsPerCopy = 4;
// Less than any frame holds.
constexpr size_t kMostJoinedBytes = kFrameBytes / 2;

// Bytes that cannot be read are damage if they were ever synced, and otherwise a torn end: then no
// record behind them was acknowledged, however intact it is.
LogScan scan(ByteView bytes, bool is_last) {
  LogScan found = scan_log(bytes);
  // All of an earlier file was synced, but for its seal.
  if (!is_last && bytes.size() > kRecordHeadBytes)
    found.synced = std::max(found.synced, bytes.size() - kRecordHeadBytes);
  const auto torn = std::ranges::lower_bound(found.unreadable, found.synced);
  if (torn != found.unreadable.end()) {
    std::erase_if(found.records,
                  [&](const LoggedRecord& record) { return record.position >= *torn; });
    found.unreadable.erase(torn, found.unreadable.end());
  }
  std::erase_if(found.corrected, [&](size_t position) { return position >= found.synced; });
  std::erase_if(found.records,
                [](const LoggedRecord& record) { return record.body && record.body->empty(); });
  return found;
}

Result<std::vector<std::string>> list_parts(FileSystem& files, const std::string& folder) {
  HARTLEY_ASSIGN(std::vector<std::string> paths, files.list(folder));
  std::erase_if(paths, [](const std::string& name) { return !name.ends_with(kExtension); });
  for (std::string& name : paths) name = fmt::format("{}/{}", folder, name);
  return paths;
}

uint64_t number_of(const std::string& path) {
  const std::string_view name = std::string_view(path).substr(path.rfind('/') + 1);
  return parse_count(name.substr(0, name.find('.'))).value_or(1);
}

void add_tail(std::vector<Tail>& tails, Tail tail) {
  const auto bytes_in = [](const Tail& one) {
    return one.rows.samples.size() + bytes_of(one.rows.times).size();
  };
  if (tails.empty() || tails.back().rows.end() != tail.rows.first ||
      bytes_in(tails.back()) + bytes_in(tail) > kMostJoinedBytes)
    return tails.push_back(std::move(tail));
  extend(tails.back().rows, tail.rows);
  tails.back().bookmark = std::move(tail.bookmark);
}

}  // namespace

void Journal::Part::add(StreamId id, RowOffset end, size_t bytes) {
  Share& share = shares[id];
  share.end = std::max(share.end, end);
  share.bytes += bytes;
  live_bytes += bytes;
}

Result<Journal::Contents> Journal::read(FileSystem& files, const std::string& folder,
                                        const std::function<RowOffset(StreamId)>& framed) {
  Contents contents;
  HARTLEY_ASSIGN(const auto paths, list_parts(files, folder));
  contents.is_missing = paths.empty();
  for (const std::string& path : paths) {
    HARTLEY_ASSIGN(const Bytes bytes, files.read_all(path));
    const LogScan found = scan(bytes, path == paths.back());
    for (const size_t at : found.corrected) contents.damage.push_back({path, at, {}, true});
    for (const size_t at : found.unreadable) {
      Damage& damage = contents.damage.emplace_back(Damage{path, at});
      const auto record = std::ranges::lower_bound(found.records, at, {}, &LoggedRecord::position);
      if (record != found.records.end() && record->position == at)
        damage.rows = {record->head.id, std::min(RowOffset(record->head.number), RowOffset::max())};
    }
    Part& part = contents.parts.emplace_back(Part{number_of(path)});
    contents.synced = found.synced;
    for (const auto& [position, head, body] : found.records) {
      if (!body) continue;
      part.size = position + kRecordHeadBytes + body->size();
      if (RowOffset(head.number) <= framed(head.id)) continue;
      part.add(head.id, RowOffset(head.number), part.size - position);
      Result<Tail> tail = parse_tail(*body);
      if (!tail.ok()) return tail.status().at(path);
      add_tail(contents.tails[head.id], *std::move(tail));
    }
  }
  return contents;
}

Result<Journal> Journal::start(FileSystem& files, std::string folder, uint64_t file_bytes) {
  HARTLEY_ASSIGN(const auto paths, list_parts(files, folder));
  Journal journal(files, std::move(folder), file_bytes);
  // The last is emptied last, so that its torn end is never taken for damage. It stays, so that a
  // journal with no file is known to have lost one.
  const uint64_t number = paths.empty() ? 1 : number_of(paths.back());
  for (const std::string& path : paths) {
    if (path != journal.path_of(number)) HARTLEY_TRY(files.remove(path));
  }
  HARTLEY_TRY(journal.begin_part(number));
  return journal;
}

Result<Journal> Journal::resume(FileSystem& files, std::string folder, uint64_t file_bytes,
                                Contents contents) {
  Journal journal(files, std::move(folder), file_bytes);
  journal.parts_ = std::move(contents.parts);
  const Part& last = journal.parts_.back();
  HARTLEY_ASSIGN(journal.file_, files.open(journal.path_of(last.number), FileSystem::Mode::kWrite));
  // What was found may be in the page cache alone and, after a failed sync, no longer dirty.
  HARTLEY_TRY(journal.file_->write_again(std::min(contents.synced, last.size), last.size));
  journal.synced_ = last.size;
  HARTLEY_TRY(journal.cut_back());
  journal.seal();
  return journal;
}

std::string Journal::name_of(uint64_t number) {
  return fmt::format("{:012}{}", number, kExtension);
}

Status Journal::begin_part(uint64_t number) {
  HARTLEY_ASSIGN(auto file, files_->open(path_of(number), FileSystem::Mode::kWrite));
  // From here on the file before it is not the last, and so may not get a torn end.
  if (!parts_.empty()) parts_.back().size = synced_;
  parts_.push_back({number});
  file_ = std::move(file);
  synced_ = 0;
  return cut_back();
}

Status Journal::cut_back() {
  has_leftovers_ = true;
  // Synced, so that old records cannot show up behind a torn new one and pass it off as damage.
  HARTLEY_TRY(file_->truncate(synced_));
  HARTLEY_TRY(file_->sync());
  HARTLEY_TRY(files_->sync_folder(folder_));
  has_leftovers_ = false;
  return {};
}

void Journal::add(StreamId id, const Tail& tail) {
  const size_t start = unwritten_.size();
  unwritten_.resize(start + kRecordHeadBytes);
  serialize(tail, unwritten_);
  const std::span<uint8_t> record = std::span(unwritten_).subspan(start);
  write_head(record, synced_ + start, {synced_, id, tail.rows.end().value});
  parts_.back().add(id, tail.rows.end(), record.size());
}

void Journal::release(StreamId id, RowOffset framed) {
  for (Part& part : parts_) {
    const auto share = part.shares.find(id);
    if (share == part.shares.end()) continue;
    share->second.framed = framed;
    if (framed < share->second.end) continue;
    part.live_bytes -= share->second.bytes;
    part.shares.erase(share);
  }
}

Status Journal::commit() {
  if (unwritten_.empty()) return {};
  last_commit_bytes_ = unwritten_.size();
  const Status written = write_out();
  unwritten_.clear();
  if (!written.ok()) std::ignore = cut_back();
  return written;
}

Status Journal::write_out() {
  if (has_leftovers_) HARTLEY_TRY(cut_back());
  HARTLEY_TRY(file_->write(synced_, unwritten_));
  HARTLEY_TRY(file_->sync());
  synced_ += unwritten_.size();
  seal();
  return {};
}

// Damage to a commit cannot pass for a torn end once a seal follows it. The next overwrites it.
void Journal::seal() {
  std::array<uint8_t, kRecordHeadBytes> head{};
  write_head(head, synced_, {synced_});
  std::ignore = file_->write(synced_, head);
}

Status Journal::trim(const std::function<void(std::string)>& remove) {
  if (parts_.back().shares.empty() && synced_ > 0) {
    synced_ = 0;
    has_leftovers_ = true;
  }
  if (has_leftovers_) HARTLEY_TRY(cut_back());
  if (synced_ >= file_bytes_) {
    HARTLEY_TRY(begin_part(parts_.back().number + 1));
    // Two at most, each mostly dead, are enough to keep up.
    copies_due_ = 2;
  }
  const Status copied = copy_forward();
  for (size_t i = parts_.size() - 1; i-- > 0;) {
    if (!parts_[i].shares.empty()) continue;
    remove(path_of(parts_[i].number));
    parts_.erase(parts_.begin() + static_cast<ptrdiff_t>(i));
  }
  return copied;
}

Status Journal::copy_forward() {
  if (copies_due_ == 0 || parts_.size() <= kRecentParts) return {};
  const auto cost = [](const Part& part) {
    if (part.shares.empty() || part.is_damaged) return UINT64_MAX;
    return part.copied > 0 ? 0 : part.live_bytes;
  };
  Part& cheapest = *std::ranges::min_element(parts_.begin(), parts_.end() - kRecentParts, {}, cost);
  uint64_t live = 0;
  for (const Part& part : parts_) live += part.live_bytes;
  const bool is_lean = (parts_.size() - kRecentParts) * file_bytes_ < kMostBytesPerLive * live;
  if (cost(cheapest) >= file_bytes_ / 2 || (is_lean && cheapest.copied == 0)) {
    copies_due_ = 0;
    return {};
  }
  Status status = copy_some(cheapest);
  unwritten_.clear();
  // Its rows are still in memory. The file stays until they are in frames.
  cheapest.is_damaged = status.code() == Code::kDamaged;
  if (cheapest.copied < cheapest.size) return status;
  cheapest.shares.clear();
  --copies_due_;
  return {};
}

Status Journal::copy_some(Part& part) {
  const std::string path = path_of(part.number);
  HARTLEY_ASSIGN(const auto file, files_->open(path, FileSystem::Mode::kRead));
  uint64_t at = part.copied;
  const auto damage = [&] { return error(Code::kDamaged, "{} is damaged at byte {}", path, at); };
  const uint64_t most = std::max(last_commit_bytes_, kLeastStepBytes);
  HARTLEY_ASSIGN(const Bytes block, file->read(at, std::min(kReadsPerCopy * most, part.size - at)));
  if (block.size() < kRecordHeadBytes && at < part.size) return damage();
  while (at - part.copied + kRecordHeadBytes <= block.size() && unwritten_.size() < most) {
    const ByteView start = ByteView(block).subspan(at - part.copied);
    const auto found = parse_head(start, at);
    if (!found) return damage();
    const auto& [head, length] = *found;
    const auto share = part.shares.find(head.id);
    if (share != part.shares.end() && RowOffset(head.number) > share->second.framed) {
      HARTLEY_ASSIGN(const Bytes apart, length > start.size() ? file->read(at, length) : Bytes());
      const auto body = body_of(start, length > start.size() ? apart : start.first(length));
      if (!body) return damage();
      HARTLEY_ASSIGN(const Tail tail, parse_tail(*body));
      add(head.id, tail);
    }
    at += length;
  }
  HARTLEY_TRY(commit());
  part.copied = at;
  return {};
}

Result<std::vector<FileCopy>> Journal::snapshot() const {
  std::vector<FileCopy> copies;
  for (const Part& part : parts_) {
    FileCopy& copy = copies.emplace_back(FileCopy{name_of(part.number)});
    if (&part == &parts_.back()) {
      HARTLEY_ASSIGN(copy.bytes, file_->read(0, synced_ + (has_leftovers_ ? 0 : kRecordHeadBytes)));
    } else {
      HARTLEY_ASSIGN(copy.file, files_->open(path_of(part.number), FileSystem::Mode::kRead));
      HARTLEY_ASSIGN(copy.size, copy.file->size());
    }
  }
  return copies;
}

}  // namespace hartley
