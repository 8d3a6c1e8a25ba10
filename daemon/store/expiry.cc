#include "daemon/store/expiry.h"

#include <algorithm>

#include "kernels/core/error.h"

namespace hartley {

Status Absence::cause() const {
  return is_lost ? error(Code::kDamaged, "the store has lost them to damage")
                 : error(Code::kNotFound, "they have expired");
}

void Absences::add(Absence absence) {
  if (absence.first >= absence.end) return;
  for (const Absence& old : ranges) {
    if (old.is_lost != absence.is_lost || old.first > absence.end || old.end < absence.first)
      continue;
    absence.first = std::min(absence.first, old.first);
    absence.end = std::max(absence.end, old.end);
    absence.times = {std::min(absence.times.least, old.times.least),
                     std::max(absence.times.greatest, old.times.greatest)};
  }
  remove(absence.first, absence.end);
  ranges.insert(std::ranges::upper_bound(ranges, absence.first, {}, &Absence::end), absence);
}

void Absences::remove(RowOffset first, RowOffset end) {
  for (const Absence& old : std::exchange(ranges, {})) {
    if (old.first < first)
      ranges.push_back({old.first, std::min(old.end, first), old.is_lost, old.times});
    if (old.end > end)
      ranges.push_back({std::max(old.first, end), old.end, old.is_lost, old.times});
  }
}

bool Absences::is_lost(RowOffset row) const {
  const std::optional<Absence> found = next(row);
  return found && found->is_lost && found->first <= row;
}

std::optional<Absence> Absences::next(RowOffset from) const {
  const auto found = std::ranges::upper_bound(ranges, from, {}, &Absence::end);
  return found == ranges.end() ? std::nullopt : std::optional(*found);
}

RowOffset Absences::past_expired(RowOffset from) const {
  const std::optional<Absence> found = next(from);
  return found && !found->is_lost && found->first <= from ? found->end : from;
}

std::vector<std::pair<RowOffset, RowOffset>> Absences::present(RowOffset first,
                                                               RowOffset end) const {
  std::vector<std::pair<RowOffset, RowOffset>> parts;
  while (first < end) {
    const Absence absent = next(first).value_or(Absence{end, end});
    if (absent.first > first) parts.emplace_back(first, std::min(absent.first, end));
    first = absent.end;
  }
  return parts;
}

const Absences& Expiry::of(SeriesId id) const {
  static const Absences none;
  const auto found = series.find(id);
  return found == series.end() ? none : found->second;
}

Bytes serialize(const Expiry& expiry) {
  Bytes bytes;
  ByteWriter writer(bytes);
  write_extent(writer, expiry.extent);
  writer.varint(expiry.bookmark ? expiry.bookmark->end.value : 0);
  if (expiry.bookmark) writer.text(expiry.bookmark->value);
  writer.varint(expiry.series.size());
  for (const auto& [id, absent] : expiry.series) {
    for (const uint64_t number :
         {uint64_t{id}, absent.bytes, absent.raw_bytes, absent.reached.end.value,
          absent.reached.bytes, uint64_t{absent.ranges.size()}})
      writer.varint(number);
    for (const Absence& range : absent.ranges) {
      for (const uint64_t number : {range.first.value, range.end.value, uint64_t{range.is_lost}})
        writer.varint(number);
      writer.fixed(range.times.least);
      writer.fixed(range.times.greatest);
    }
  }
  return bytes;
}

Result<Expiry> parse_expiry(ByteView bytes) {
  ByteReader reader(bytes);
  const auto row = [&] { return RowOffset(reader.varint()); };
  Expiry expiry{.extent = read_extent(reader)};
  if (const RowOffset end = row(); end > RowOffset()) expiry.bookmark = {end, reader.text()};
  for (uint64_t series = reader.varint(); series > 0 && reader.ok(); --series) {
    Absences& absent = expiry.series[static_cast<SeriesId>(reader.varint())];
    absent = {{}, reader.varint(), reader.varint(), {row(), reader.varint()}};
    for (uint64_t left = reader.varint(); left > 0 && reader.ok(); --left) {
      absent.ranges.push_back(
          {row(), row(), reader.varint() != 0, {reader.fixed<int64_t>(), reader.fixed<int64_t>()}});
    }
  }
  HARTLEY_TRY(expect_end(reader, "a record of expired rows"));
  return expiry;
}

}  // namespace hartley
