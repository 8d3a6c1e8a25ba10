#include "daemon/store/record_log.h"

#include <algorithm>

namespace hartley {
namespace {

constexpr std::string_view kMarker = "\xF8HTJ";
constexpr size_t kLengthAt = 4;
constexpr size_t kSyncedAt = 8;
constexpr size_t kIdAt = 12;
constexpr size_t kNumberAt = 20;
constexpr size_t kBodyChecksumAt = 28;
constexpr size_t kHeadChecksumAt = 32;
// Correcting takes thousands of checksums, and a file with more damage than this is past it.
constexpr size_t kMostCorrections = 64;

using Head = std::array<uint8_t, kRecordHeadBytes>;

// With the position in it, a record that is among another's samples does not pass for one.
uint32_t head_checksum(ByteView head, uint64_t position) {
  return crc32c(head.first(kHeadChecksumAt), static_cast<uint32_t>(position));
}

bool is_sound(ByteView head, uint64_t position) {
  return text_of(head).starts_with(kMarker) &&
         load<uint32_t>(&head[kLengthAt]) >= kRecordHeadBytes &&
         head_checksum(head, position) == load<uint32_t>(&head[kHeadChecksumAt]);
}

// The head is all that can name the rows of a damaged record, so it is worth the search.
bool correct(Head& head, uint64_t position) {
  for (uint8_t& byte : head) {
    for (int step = 0; step < 256; ++step, ++byte) {
      if (is_sound(head, position)) return true;
    }
  }
  return false;
}

}  // namespace

void write_head(std::span<uint8_t> record, uint64_t position, const RecordHead& head) {
  std::ranges::copy(kMarker, record.begin());
  store(static_cast<uint32_t>(record.size()), &record[kLengthAt]);
  store(static_cast<uint32_t>(head.synced), &record[kSyncedAt]);
  store(head.id, &record[kIdAt]);
  store(head.number, &record[kNumberAt]);
  store(crc32c(record.subspan(kRecordHeadBytes)), &record[kBodyChecksumAt]);
  store(head_checksum(record, position), &record[kHeadChecksumAt]);
}

std::optional<std::pair<RecordHead, size_t>> parse_head(ByteView head, uint64_t position) {
  if (head.size() < kRecordHeadBytes || !is_sound(head, position)) return std::nullopt;
  return {{{load<uint32_t>(&head[kSyncedAt]), load<StreamId>(&head[kIdAt]),
            load<uint64_t>(&head[kNumberAt])},
           load<uint32_t>(&head[kLengthAt])}};
}

std::optional<ByteView> body_of(ByteView head, ByteView record) {
  if (record.size() < kRecordHeadBytes) return std::nullopt;
  const ByteView body = record.subspan(kRecordHeadBytes);
  return crc32c(body) == load<uint32_t>(&head[kBodyChecksumAt]) ? std::optional(body)
                                                                : std::nullopt;
}

LogScan scan_log(ByteView file) {
  LogScan found;
  bool is_in_step = true;
  for (size_t at = 0; at < file.size();) {
    Head head{};
    const bool fits = file.size() - at >= head.size();
    if (fits) std::copy_n(&file[at], head.size(), head.begin());
    if (!is_sound(head, at)) {
      if (!fits || !is_in_step || found.unreadable.size() > kMostCorrections ||
          !correct(head, at)) {
        if (std::exchange(is_in_step, false)) found.unreadable.push_back(at);
        at = text_of(file).find(kMarker, at + 1);
        continue;
      }
      found.corrected.push_back(at);
    }
    is_in_step = true;
    const auto [fields, length] = parse_head(head, at).value();
    const auto body =
        length <= file.size() - at ? body_of(head, file.subspan(at, length)) : std::nullopt;
    found.records.push_back({at, fields, body});
    found.synced = std::max<size_t>(found.synced, fields.synced);
    if (!body) found.unreadable.push_back(at);
    at += length;
  }
  return found;
}

}  // namespace hartley
