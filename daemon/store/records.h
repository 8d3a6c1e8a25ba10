// What a store keeps besides frames, and its stored form.
#pragma once

#include <memory>

#include "hartley/stream.h"
#include "kernels/codec/frame.h"
#include "kernels/core/text.h"

namespace hartley {

// Random, and so never reused.
enum class StreamId : uint64_t {};
std::string to_string(StreamId id);
uint64_t random_number();

struct MeasureRecord {
  uint32_t id = 0;
  std::string spec;
  RowOffset first;  // Where its first window starts, unless a break comes first.
  RowOffset born;   // The stream's end when the measure was added.
  // As in a MeasureCursor. They hold if the stored results reach `stored`, and those may tell of
  // more.
  RowOffset next;
  RowOffset seen;
  RowOffset stored;
  RowOffset stop = RowOffset::max();  // The stream's end when the measure was dropped.
  // It is taken over stored rows, apart from the stream's pipeline. Its windows are those that
  // start from `born` and end by `stop`, and those that start before `next` are done.
  bool is_backfill = false;
  // The windows that start in this range lost their results to damage, and were measured again from
  // lossy frames.
  RowOffset redone_first = RowOffset::max();
  RowOffset redone_end;
};

struct StreamRecord {
  StreamId id{};
  Description description;
  std::string codec;
  std::vector<MeasureRecord> measures;  // A measure's id is its index.
  std::string writer_token;
  int64_t created = 0;
  Retention retention;            // Its own. The configuration fills in the rest.
  std::vector<Hold> holds;        // By name.
  std::vector<LossyRange> lossy;  // In order. The last has no end if the codec is lossy.
};

// The sum of all the frames that a stream has had.
struct Extent {
  RowOffset end;
  RowOffset last_break;
  uint64_t raw_bytes = 0;
  uint64_t stored_bytes = 0;
  int64_t last_stored = 0;  // By the wall clock.
  std::optional<Anchor> last_anchor;
  // The greatest time, and the furthest that a frame's least has been below the greatest before it.
  // Both only rise, so a seek can halve the index though times may step back.
  int64_t latest = TimeRange().greatest;
  uint64_t setback = 0;

  void add(const FrameHeader& header, size_t frame_bytes);
};

// Where a measure's last stored window starts, by the measure's id.
using LastWindows = std::map<uint32_t, RowOffset>;

// Rows that are not yet in a frame.
struct Tail {
  RowBlock rows;
  std::optional<Bookmark> bookmark;
};

struct StoredStream {
  StreamRecord record;
  Extent extent;
  LastWindows last_windows;
  Tail tail;  // Durable rows that follow the frames. A lossy stream's may fill several.

  RowOffset end() const { return extent.end + tail.rows.rows; }
};

struct FrameEntry {
  RowOffset first;
  RowOffset end;
  TimeRange times;
  // For the store alone.
  RowOffset segment;
  uint64_t position = 0;
  uint64_t bytes = 0;
  uint64_t raw_bytes = 0;
  Duration stamp{};            // When it was stored, by the store's clock.
  uint64_t earlier_bytes = 0;  // Of the stream's frames before it, or 0 if that is not known.
  RowOffset last_break;        // The stream's, up to this frame's end. Likewise.

  static FrameEntry of(const FrameHeader& header, RowOffset segment, uint64_t position,
                       uint64_t bytes) {
    return {header.first, header.end(), header.times, segment, position, bytes, header.raw_bytes()};
  }
};

using SharedResults = std::shared_ptr<const ResultBlock>;

// A block, or else the starts of windows whose results have been lost, or else nothing.
struct FoundResults {
  SharedResults block;
  std::optional<Gap> gap;
};

// Some of a stream's events, which the store does not look into.
struct EventBlock {
  uint64_t earlier = 0;  // How many the stream has had before these.
  uint64_t count = 0;
  // The rows that they are about.
  RowOffset first;
  RowOffset end;
  Bytes body;
};

// Small values by name, which cannot be worked out again.
using Notes = std::map<std::string, Bytes, std::less<>>;
// Those whose names start with this have a limit together. The others are few, and never refused.
constexpr std::string_view kAnnotationNotes = "annotations/";

// Skips the sections that a later version may put behind a record's fields.
Status expect_end(ByteReader& reader, std::string_view what);

void write_extent(ByteWriter& writer, const Extent& extent);
Extent read_extent(ByteReader& reader);

Bytes serialize(const StreamRecord& record);
Result<StreamRecord> parse_stream_record(ByteView bytes);

Bytes serialize(const ResultBlock& block);
Result<ResultBlock> parse_result_block(ByteView bytes);
size_t bytes_in(const ResultBlock& block);
// Whether the windows of `more` go on where those of `block` stop.
bool continues(const ResultBlock& block, const ResultBlock& more);
// Appends up to `most` windows of `more`, from window `skip`, to a block that is empty or that they
// continue.
void extend(ResultBlock& block, const ResultBlock& more, uint32_t skip = 0,
            uint32_t most = UINT32_MAX);
// The same results, with small blocks that continue one another made into one.
std::vector<ResultBlock> joined(std::span<const SharedResults> blocks);

void serialize(const Tail& tail, Bytes& out);
Result<Tail> parse_tail(ByteView bytes);

}  // namespace hartley
