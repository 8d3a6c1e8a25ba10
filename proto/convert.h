// Between the messages of hartley.v1 and the data model.
#pragma once

#include <functional>

#include "hartley/stream.h"
#include "hartley/v1/service.pb.h"

namespace hartley {

// The trailer that carries a failed call's Code, which is finer than gRPC's.
constexpr const char* kErrorTrailer = "hartley-error";

void to_proto(const Status& status, v1::Error& out);
void to_proto(const Measures& measures, v1::Measures& out);
void to_proto(const StreamSpec& spec, v1::StreamSpec& out);
void to_proto(const StreamUpdate& update, v1::UpdateStreamRequest& out);
void to_proto(const StreamInfo& info, v1::Stream& out);
void to_proto(const Description& description, v1::FileDescription& out);
void to_proto(const Position& position, v1::Position& out);
void to_proto(const RowBlock& block, v1::Rows& out);
void to_proto(const Gap& gap, v1::Gap& out);
Gap from_proto(const v1::Gap& message);
void to_proto(const Hold& hold, v1::Hold& out);
Hold from_proto(const v1::Hold& message);

void to_proto(const ResultBlock& block, v1::ResultBlock& out);

Status from_proto(const v1::Error& message);
Measures from_proto(const v1::Measures& message);
Result<StreamSpec> from_proto(const std::string& name, const v1::StreamSpec& message);
StreamUpdate from_proto(const v1::UpdateStreamRequest& message);
Result<StreamInfo> from_proto(const v1::Stream& message);
Result<Description> from_proto(const v1::FileDescription& message);
Position from_proto(const v1::Position& message);
Result<RowBlock> from_proto(const v1::Rows& message, const Description& description);
Result<ResultBlock> from_proto(const v1::ResultBlock& message);

// Gives `each` the block in parts that any client or daemon takes as one message.
Status in_messages(const RowBlock& block, const Description& description,
                   const std::function<Status(const RowBlock&)>& each);

// For v1::Rows and v1::Chunk.
template <typename Message>
void put_marks(const Marks& marks, Message& out) {
  for (const Anchor& anchor : marks.anchors) {
    v1::Anchor& added = *out.add_anchors();
    added.set_offset(anchor.offset.value);
    added.set_time(anchor.time);
  }
  for (const RowOffset offset : marks.breaks) out.add_breaks(offset.value);
}

template <typename Message>
Marks marks_of(const Message& message) {
  Marks marks;
  for (const v1::Anchor& anchor : message.anchors())
    marks.anchors.push_back({RowOffset(anchor.offset()), anchor.time()});
  for (const uint64_t offset : message.breaks()) marks.breaks.emplace_back(offset);
  return marks;
}

}  // namespace hartley
