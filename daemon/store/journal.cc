#include "daemon/store/journal.h"

#include <algorithm>

#include "kernels/core/error.h"

namespace hartley {
namespace {

// A record is the marker, a checksum of the rest, its length, how much of the file had been synced
// before it was written, the stream's id, and a tail. A seal has neither stream nor tail.
constexpr std::string_view kMarker = "\xF8HTJ";
constexpr size_t kChecksumAt = 4;
constexpr size_t kLengthAt = 8;
constexpr size_t kSyncedAt = 12;
constexpr size_t kIdAt = 16;
constexpr size_t kTailAt = 24;
constexpr std::string_view kExtension = ".log";
// Older files than these are worth copying forward.
constexpr size_t kRecentParts = 4;

// The record that starts here, or nothing if there is no whole and intact one.
ByteView record_at(ByteView bytes) {
  if (bytes.size() < kTailAt || !text_of(bytes).starts_with(kMarker)) return {};
  const size_t length = load<uint32_t>(&bytes[kLengthAt]);
  if (length < kTailAt || length > bytes.size()) return {};
  const ByteView record = bytes.first(length);
  return crc32c(record.subspan(kLengthAt)) == load<uint32_t>(&record[kChecksumAt]) ? record
                                                                                   : ByteView();
}

void write_head(std::span<uint8_t> record, uint64_t synced, StreamId id) {
  std::ranges::copy(kMarker, record.begin());
  store(static_cast<uint32_t>(record.size()), &record[kLengthAt]);
  store(static_cast<uint32_t>(synced), &record[kSyncedAt]);
  store(id, &record[kIdAt]);
  store(crc32c(record.subspan(kLengthAt)), &record[kChecksumAt]);
}

struct Scan {
  std::vector<ByteView> records;
  std::vector<size_t> damaged_at;
};

// Bytes that cannot be read are damage if they were ever synced, and otherwise a torn end: then no
// record behind them was acknowledged, however intact it is.
Scan scan(ByteView bytes, bool is_last) {
  Scan found;
  size_t synced = is_last ? 0 : bytes.size();
  for (size_t at = 0; at < bytes.size();) {
    if (const ByteView record = record_at(bytes.subspan(at)); !record.empty()) {
      if (record.size() > kTailAt) found.records.push_back(record);
      synced = std::max<size_t>(synced, load<uint32_t>(&record[kSyncedAt]));
      at += record.size();
    } else {
      found.damaged_at.push_back(at);
      at = text_of(bytes).find(kMarker, at + 1);
    }
  }
  const auto torn = std::ranges::lower_bound(found.damaged_at, synced);
  if (torn != found.damaged_at.end()) {
    std::erase_if(found.records, [&](ByteView record) { return record.data() > &bytes[*torn]; });
    found.damaged_at.erase(torn, found.damaged_at.end());
  }
  return found;
}

Result<Bytes> read_file(FileSystem& files, const std::string& path) {
  HARTLEY_ASSIGN(const auto file, files.open(path, FileSystem::Mode::kRead));
  return file->read_from(0);
}

Result<std::vector<std::string>> list_parts(FileSystem& files, const std::string& folder) {
  HARTLEY_ASSIGN(std::vector<std::string> paths, files.list(folder));
  std::erase_if(paths, [](const std::string& name) { return !name.ends_with(kExtension); });
  for (std::string& name : paths) name = fmt::format("{}/{}", folder, name);
  return paths;
}

}  // namespace

Result<Journal::Contents> Journal::read(FileSystem& files, const std::string& folder,
                                        const std::function<RowOffset(StreamId)>& framed) {
  Contents contents;
  HARTLEY_ASSIGN(const auto paths, list_parts(files, folder));
  for (const std::string& path : paths) {
    HARTLEY_ASSIGN(const Bytes bytes, read_file(files, path));
    const Scan found = scan(bytes, path == paths.back());
    if (!found.damaged_at.empty()) {
      const std::string aside = fmt::format("{}.{:08x}.damaged", path, crc32c(bytes));
      HARTLEY_ASSIGN(const auto copy, files.open(aside, FileSystem::Mode::kWrite));
      HARTLEY_TRY(copy->write(0, bytes));
      HARTLEY_TRY(copy->sync());
      for (const size_t at : found.damaged_at)
        contents.damage.push_back(fmt::format("{} at byte {}", aside, at));
    }
    for (const ByteView record : found.records) {
      const auto id = load<StreamId>(&record[kIdAt]);
      Result<Tail> tail = parse_tail(record.subspan(kTailAt));
      if (!tail.ok()) return tail.status().at(path);
      if (tail->rows.end() > framed(id)) contents.tails[id].push_back(*std::move(tail));
    }
  }
  return contents;
}

Result<Journal> Journal::start(FileSystem& files, std::string folder, uint64_t file_bytes) {
  HARTLEY_ASSIGN(const auto paths, list_parts(files, folder));
  // The last goes last, so that its torn end is never taken for damage.
  for (const std::string& path : paths) HARTLEY_TRY(files.remove(path));
  Journal journal(files, std::move(folder), file_bytes);
  HARTLEY_TRY(journal.begin_part());
  return journal;
}

std::string Journal::path_of(const Part& part) const {
  return fmt::format("{}/{:012}{}", folder_, part.number, kExtension);
}

Status Journal::begin_part() {
  parts_.push_back({parts_.empty() ? 1 : parts_.back().number + 1});
  HARTLEY_ASSIGN(file_, files_->open(path_of(parts_.back()), FileSystem::Mode::kWrite));
  synced_ = 0;
  return files_->sync_folder(folder_);
}

void Journal::add(StreamId id, const Tail& tail) {
  const size_t start = unwritten_.size();
  unwritten_.resize(start + kTailAt);
  serialize(tail, unwritten_);
  const std::span<uint8_t> record = std::span(unwritten_).subspan(start);
  write_head(record, synced_, id);

  Share& share = parts_.back().shares[id];
  share.end = std::max(share.end, tail.rows.end());
  share.bytes += record.size();
  parts_.back().live_bytes += record.size();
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
  if (failure_.ok()) failure_ = write_out();
  unwritten_.clear();
  return failure_;
}

Status Journal::write_out() {
  if (unwritten_.empty()) return {};
  HARTLEY_TRY(file_->write(synced_, unwritten_));
  HARTLEY_TRY(file_->sync());
  synced_ += unwritten_.size();
  return {};
}

void Journal::seal() {
  // The next commit overwrites it. A full file gets none, since it may be closed before that.
  if (!failure_.ok() || synced_ == 0 || synced_ >= file_bytes_) return;
  std::array<uint8_t, kTailAt> record{};
  write_head(record, synced_, StreamId());
  static_cast<void>(file_->write(synced_, record));
}

Status Journal::trim() {
  if (failure_.ok()) failure_ = trim_parts();
  return failure_;
}

Status Journal::trim_parts() {
  if (parts_.back().shares.empty() && synced_ > 0) {
    // Synced, so that old records cannot show up behind a torn new one and pass it off as damage.
    HARTLEY_TRY(file_->truncate(0));
    HARTLEY_TRY(file_->sync());
    synced_ = 0;
  }
  if (synced_ >= file_bytes_) {
    HARTLEY_TRY(begin_part());
    // Two at most, each under half live: the journal stays near twice its live size.
    for (int i = 0; i < 2 && parts_.size() > kRecentParts; ++i) {
      Part& emptiest = *std::ranges::min_element(
          parts_.begin(), parts_.end() - kRecentParts, {},
          [](const Part& part) { return part.shares.empty() ? UINT64_MAX : part.live_bytes; });
      if (!emptiest.shares.empty() && emptiest.live_bytes < file_bytes_ / 2)
        HARTLEY_TRY(copy_forward(emptiest));
    }
  }
  for (size_t i = parts_.size() - 1; i-- > 0;) {
    if (!parts_[i].shares.empty()) continue;
    HARTLEY_TRY(files_->remove(path_of(parts_[i])));
    parts_.erase(parts_.begin() + static_cast<ptrdiff_t>(i));
  }
  return {};
}

Status Journal::copy_forward(Part& part) {
  HARTLEY_ASSIGN(const Bytes bytes, read_file(*files_, path_of(part)));
  const Scan found = scan(bytes, false);
  // The rows of a damaged record are still in memory. The file stays until they are in frames.
  if (!found.damaged_at.empty()) return {};
  for (const ByteView record : found.records) {
    const auto share = part.shares.find(load<StreamId>(&record[kIdAt]));
    if (share == part.shares.end()) continue;
    HARTLEY_ASSIGN(const Tail tail, parse_tail(record.subspan(kTailAt)));
    if (tail.rows.end() > share->second.framed) add(share->first, tail);
  }
  HARTLEY_TRY(commit());
  part.shares.clear();
  return {};
}

}  // namespace hartley
