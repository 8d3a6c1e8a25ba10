#include "daemon/rpc/request_source.h"

#include "daemon/ingest/intake.h"
#include "formats/description.h"
#include "kernels/core/error.h"
#include "proto/convert.h"

namespace hartley {

Result<v1::StreamSpec> RequestSource::open() {
  HARTLEY_ASSIGN(const bool any, receive_(message_));
  if (!any || !message_.description)
    return error(Code::kUsage, "the first message must have the description of the rows");
  HARTLEY_ASSIGN(description_, from_proto(*message_.description));
  HARTLEY_TRY(check_description(description_));
  if (!description_.name.empty()) HARTLEY_TRY(check_stream_name(description_.name));
  return message_.description->spec();
}

Result<RowBlock> RequestSource::next() {
  while (true) {
    HARTLEY_ASSIGN(RowBlock block, block_of(message_.rows));
    message_.rows.Clear();
    if (block.rows > 0) return block;
    HARTLEY_ASSIGN(const bool more, receive_(message_));
    if (!more) return RowBlock();
    if (message_.description)
      return error(Code::kUsage, "only the first message may have a description");
  }
}

Result<RowBlock> RequestSource::block_of(const v1::Rows& message) {
  Chunk chunk{RowOffset(message.first_offset()), SpanList(bytes_of(message.samples())),
              SpanList(bytes_of(message.times())), marks_of(message)};
  // Rows bring the anchor that is in force at their start, which a chunk does not.
  std::vector<Anchor>& anchors = chunk.marks.anchors;
  std::optional<Anchor> earlier;
  if (description_.clock.kind == Clock::Kind::kRate && !anchors.empty() &&
      anchors.front().offset < chunk.first) {
    earlier = anchors.front();
    anchors.erase(anchors.begin());
  }
  HARTLEY_ASSIGN(const RowSpans rows, rows_of(chunk, description_));
  if (message.count() != 0 && message.count() != rows.rows) {
    return error(Code::kInvalid, "the rows at offset {} have the count {}, but samples for {}",
                 rows.first, message.count(), rows.rows);
  }
  if (rows.rows == 0) return RowBlock();
  HARTLEY_TRY(check_sequel(rows.first, earlier));
  if (earlier) anchors.insert(anchors.begin(), *earlier);
  if (!anchors.empty()) in_force_ = anchors.back();
  end_ = rows.end();
  return RowBlock{rows.first, rows.rows, values_of<uint8_t>(bytes_of(message.samples())),
                  values_of<int64_t>(bytes_of(message.times())), std::move(chunk.marks)};
}

Status RequestSource::check_sequel(RowOffset first, const std::optional<Anchor>& earlier) const {
  if (!end_) return {};
  if (first != *end_) {
    return error(Code::kGap,
                 "rows at offset {} follow those that end at {}; set first_offset to that end",
                 first, *end_);
  }
  if (!earlier || earlier == in_force_) return {};
  return error(Code::kInvalid,
               "the anchor at row {} is not the one in force at row {}; send it with the row "
               "that it marks",
               earlier->offset, first);
}

}  // namespace hartley
