#include "daemon/store/records.h"

#include <sys/random.h>

#include "formats/description.h"
#include "formats/time_text.h"
#include "kernels/codec/marks.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

// A section of a stream's record, for each measure that is a backfill.
constexpr uint8_t kBackfillTag = 1;
// One for each lossy range, and one for each measure that was taken again over lossy frames.
constexpr uint8_t kLossyTag = kFirstOptionalTag;
constexpr uint8_t kRedoneTag = kFirstOptionalTag + 1;

// 0 is absent, and so the others are one more.
void write_keep(ByteWriter& writer, const Keep& keep) {
  writer.varint(keep.age ? static_cast<uint64_t>(keep.age->count()) + 1 : 0);
  writer.varint(keep.bytes ? *keep.bytes + 1 : 0);
}

Keep read_keep(ByteReader& reader) {
  Keep keep;
  if (const uint64_t age = reader.varint(); age > 0) keep.age = Duration(age - 1);
  if (const uint64_t bytes = reader.varint(); bytes > 0) keep.bytes = bytes - 1;
  return keep;
}

bool is_record_section(uint8_t tag) {
  return tag == kBackfillTag || tag == kLossyTag || tag == kRedoneTag;
}

// Returns whether it is sound.
bool read_record_section(uint64_t tag, ByteView bytes, StreamRecord& record) {
  ByteReader body(bytes);
  const auto row = [&] { return RowOffset(body.varint()); };
  if (tag == kLossyTag) {
    record.lossy.push_back({row(), row(), body.text()});
    return body.ok();
  }
  const uint64_t id = body.varint();
  if (id >= record.measures.size()) return false;
  MeasureRecord& measure = record.measures[id];
  if (tag == kBackfillTag) {
    measure.is_backfill = true;
  } else {
    measure.redone_first = row();
    measure.redone_end = row();
  }
  return body.ok();
}

}  // namespace

Status expect_end(ByteReader& reader, std::string_view what) {
  while (reader.more()) {
    if (const uint64_t tag = reader.varint(); tag < kFirstOptionalTag) {
      return error(Code::kUnsupported,
                   "section {} of {} is unknown to this version; upgrade hartley", tag, what);
    }
    reader.sized();
  }
  return reader.ok() ? Status() : error(Code::kDamaged, "{} is malformed", what);
}

std::string to_string(StreamId id) { return fmt::format("{:016x}", static_cast<uint64_t>(id)); }

uint64_t random_number() {
  uint64_t number = 0;
  HARTLEY_CHECK(getentropy(&number, sizeof number) == 0);
  return number;
}

void Extent::add(const FrameHeader& header, size_t frame_bytes) {
  end = header.end();
  if (!header.marks.breaks.empty()) last_break = header.marks.breaks.back();
  if (!header.marks.anchors.empty()) last_anchor = header.marks.anchors.back();
  if (header.times.least < latest) {
    setback = std::max(setback,
                       static_cast<uint64_t>(latest) - static_cast<uint64_t>(header.times.least));
  }
  latest = std::max(latest, header.times.greatest);
  raw_bytes += header.raw_bytes();
  stored_bytes += frame_bytes;
  last_stored = wall_time();
}

void write_extent(ByteWriter& writer, const Extent& extent) {
  for (const uint64_t number :
       {extent.end.value, extent.last_break.value, extent.raw_bytes, extent.stored_bytes})
    writer.varint(number);
  writer.fixed(extent.last_stored);
  writer.varint(extent.last_anchor ? extent.last_anchor->offset.value + 1 : 0);
  if (extent.last_anchor) writer.fixed(extent.last_anchor->time);
  writer.fixed(extent.latest);
  writer.varint(extent.setback);
}

Extent read_extent(ByteReader& reader) {
  Extent extent{RowOffset(reader.varint()), RowOffset(reader.varint()), reader.varint(),
                reader.varint(), reader.fixed<int64_t>()};
  if (const uint64_t after = reader.varint(); after > 0)
    extent.last_anchor = {RowOffset(after - 1), reader.fixed<int64_t>()};
  extent.latest = reader.fixed<int64_t>();
  extent.setback = reader.varint();
  return extent;
}

Bytes serialize(const StreamRecord& record) {
  Bytes description;
  ByteWriter inner(description);
  write_description(inner, record.description);
  Bytes bytes;
  ByteWriter writer(bytes);
  writer.fixed(record.id);
  writer.sized(description);
  writer.text(record.codec);
  writer.text(record.writer_token);
  writer.fixed(record.created);
  writer.varint(record.measures.size());
  for (const MeasureRecord& measure : record.measures) {
    writer.text(measure.spec);
    for (const RowOffset row :
         {measure.first, measure.born, measure.next, measure.seen, measure.stored, measure.stop})
      writer.varint(row.value);
  }
  const auto& [samples, results, events] = record.retention;
  for (const Keep& keep : {samples, results, events}) write_keep(writer, keep);
  writer.varint(record.holds.size());
  for (const Hold& hold : record.holds) {
    writer.text(hold.name);
    writer.varint(hold.first.value);
    writer.varint(hold.end.value);
  }
  for (const MeasureRecord& measure : record.measures) {
    if (measure.is_backfill)
      writer.section(kBackfillTag, [&](ByteWriter& id) { id.varint(measure.id); });
  }
  for (const LossyRange& range : record.lossy) {
    writer.section(kLossyTag, [&](ByteWriter& body) {
      body.varint(range.first.value);
      body.varint(range.end.value);
      body.text(range.bound);
    });
  }
  for (const MeasureRecord& measure : record.measures) {
    if (measure.redone_first >= measure.redone_end) continue;
    writer.section(kRedoneTag, [&](ByteWriter& body) {
      body.varint(measure.id);
      body.varint(measure.redone_first.value);
      body.varint(measure.redone_end.value);
    });
  }
  return bytes;
}

Result<StreamRecord> parse_stream_record(ByteView bytes) {
  ByteReader reader(bytes);
  StreamRecord record{.id = reader.fixed<StreamId>()};
  HARTLEY_ASSIGN(record.description, parse_description(reader.sized()));
  record.codec = reader.text();
  record.writer_token = reader.text();
  record.created = reader.fixed<int64_t>();
  const uint64_t count = reader.varint();
  const auto row = [&] { return RowOffset(reader.varint()); };
  for (uint32_t id = 0; id < count && reader.ok(); ++id)
    record.measures.push_back({id, reader.text(), row(), row(), row(), row(), row(), row()});
  record.retention = {read_keep(reader), read_keep(reader), read_keep(reader)};
  for (uint64_t left = reader.varint(); left > 0 && reader.ok(); --left)
    record.holds.push_back({reader.text(), row(), row()});
  while (reader.more() && is_record_section(reader.rest()[0])) {
    const uint64_t tag = reader.varint();
    if (!read_record_section(tag, reader.sized(), record)) reader.fail();
  }
  HARTLEY_TRY(expect_end(reader, "a stream's record"));
  return record;
}

Bytes serialize(const ResultBlock& block) {
  Bytes bytes;
  bytes.reserve(bytes_in(block));
  ByteWriter writer(bytes);
  for (const uint64_t number :
       {uint64_t{block.measure}, block.first.value, block.window, block.hop,
        uint64_t{block.windows}, uint64_t{block.channels}, uint64_t{block.width}}) {
    writer.varint(number);
  }
  writer.sized(bytes_of(block.values));
  // Most results have no reason, so the list stops at the last that has.
  ByteView reasons = bytes_of(block.reasons);
  while (!reasons.empty() && reasons.back() == 0) reasons = reasons.first(reasons.size() - 1);
  writer.sized(reasons);
  writer.sized(bytes_of(block.times));
  return bytes;
}

Result<ResultBlock> parse_result_block(ByteView bytes) {
  ByteReader reader(bytes);
  const auto small = [&] { return static_cast<uint32_t>(reader.varint()); };
  ResultBlock block{small(), RowOffset(reader.varint()), reader.varint(), reader.varint(), small(),
                    small()};
  block.width = small();
  block.values = values_of<double>(reader.sized());
  block.reasons = values_of<Reason>(reader.sized());
  block.times = values_of<int64_t>(reader.sized());
  if (block.values.empty() || block.values.size() != block.windows * block.values_per_window() ||
      block.hop == 0 || (!block.times.empty() && block.times.size() != block.windows)) {
    reader.fail();
  }
  HARTLEY_TRY(expect_end(reader, "a block of results"));
  block.reasons.resize(block.values.size());
  return block;
}

size_t bytes_in(const ResultBlock& block) {
  return sizeof block + block.values.size() * (sizeof(double) + sizeof(Reason)) +
         block.times.size() * sizeof(int64_t);
}

bool continues(const ResultBlock& block, const ResultBlock& more) {
  return block.measure == more.measure && block.start_of(block.windows) == more.first;
}

void extend(ResultBlock& block, const ResultBlock& more, uint32_t skip, uint32_t most) {
  if (block.windows == 0) {
    block = {more.measure, more.start_of(skip), more.window, more.hop, 0, more.channels};
    block.width = more.width;
  }
  const uint32_t count = std::min(most, more.windows - skip);
  const auto append = [&](auto& to, const auto& from) {
    const size_t each = from.size() / more.windows;
    to.insert(to.end(), from.data() + skip * each, from.data() + (skip + count) * each);
  };
  append(block.values, more.values);
  append(block.reasons, more.reasons);
  append(block.times, more.times);
  block.windows += count;
  block.approximate = block.approximate || more.approximate;
}

std::vector<ResultBlock> joined(std::span<const SharedResults> blocks) {
  constexpr size_t kEnoughBytes = size_t{256} << 10;
  std::vector<ResultBlock> all;
  for (const SharedResults& block : blocks) {
    if (block->windows == 0) continue;
    if (all.empty() || !continues(all.back(), *block) || bytes_in(all.back()) > kEnoughBytes)
      all.emplace_back();
    extend(all.back(), *block);
  }
  return all;
}

void serialize(const Tail& tail, Bytes& out) {
  ByteWriter writer(out);
  writer.varint(tail.rows.first.value);
  writer.varint(tail.rows.rows);
  writer.sized(tail.rows.samples);
  writer.sized(bytes_of(tail.rows.times));
  write_marks(writer, tail.rows.first, tail.rows.marks, tail.bookmark);
}

Result<Tail> parse_tail(ByteView bytes) {
  ByteReader reader(bytes);
  Tail tail{{RowOffset(reader.varint()), reader.varint(), values_of<uint8_t>(reader.sized()),
             values_of<int64_t>(reader.sized())}};
  while (reader.more()) {
    const uint64_t tag = reader.varint();
    HARTLEY_TRY(parse_mark_section(tag, reader.sized(), tail.rows.first, tail.rows.end(),
                                   tail.rows.marks, tail.bookmark));
  }
  if (!reader.ok() || tail.rows.rows == 0)
    return error(Code::kDamaged, "a journal record is malformed");
  return tail;
}

}  // namespace hartley
