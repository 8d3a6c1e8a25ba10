#include "kernels/codec/marks.h"

#include <utility>

#include "kernels/core/error.h"

namespace hartley {
namespace {

enum Tag : uint8_t { kAnchors = 4, kBreaks = 5, kBookmark = kFirstOptionalTag };

}  // namespace

void write_marks(ByteWriter& writer, RowOffset first, const Marks& marks,
                 const std::optional<Bookmark>& bookmark) {
  if (!marks.anchors.empty()) {
    writer.section(kAnchors, [&](ByteWriter& body) {
      RowOffset previous;
      for (const Anchor& anchor : marks.anchors) {
        body.varint(anchor.offset - std::exchange(previous, anchor.offset));
        body.fixed(anchor.time);
      }
    });
  }
  if (!marks.breaks.empty()) {
    writer.section(kBreaks, [&](ByteWriter& body) {
      RowOffset previous = first;
      for (const RowOffset offset : marks.breaks) {
        body.varint(offset - std::exchange(previous, offset));
      }
    });
  }
  if (bookmark) {
    writer.section(kBookmark, [&](ByteWriter& body) {
      body.varint(bookmark->end.value);
      body.text(bookmark->value);
    });
  }
}

Status parse_mark_section(uint64_t tag, ByteView body, RowOffset first, RowOffset end, Marks& marks,
                          std::optional<Bookmark>& bookmark, size_t most_marks) {
  const auto too_many = [&] {
    return error(Code::kLimit, "the frame has over {} marks of a kind", most_marks);
  };
  ByteReader reader(body);
  const auto next = [&](RowOffset previous, bool is_first) {
    const uint64_t step = reader.varint();
    if (step >= end - previous || (step == 0 && !is_first)) reader.fail();
    return previous + step;
  };
  if (tag == kAnchors) {
    marks.anchors.clear();
    for (RowOffset offset; reader.more();) {
      if (marks.anchors.size() == most_marks) return too_many();
      offset = next(offset, marks.anchors.empty());
      marks.anchors.push_back({offset, reader.fixed<int64_t>()});
    }
  } else if (tag == kBreaks) {
    marks.breaks.clear();
    for (RowOffset offset = first; reader.more();) {
      if (marks.breaks.size() == most_marks) return too_many();
      offset = next(offset, marks.breaks.empty());
      marks.breaks.push_back(offset);
    }
  } else if (tag == kBookmark) {
    bookmark = Bookmark{RowOffset(reader.varint()), reader.text()};
  } else if (tag < kFirstOptionalTag) {
    return error(Code::kUnsupported, "section {} is unknown to this version; upgrade hartley", tag);
  }
  return reader.ok() ? Status()
                     : error(Code::kDamaged, "the frame's header has marks outside its rows");
}

}  // namespace hartley
