#include "daemon/ingest/intake.h"
#include "daemon/rpc/codec_calls.h"
#include "engine/file_codec.h"
#include "formats/description.h"
#include "kernels/core/error.h"
#include "proto/convert.h"

namespace hartley {
namespace {

// The rows of a call's requests.
class RequestSource final : public Source {
 public:
  explicit RequestSource(const CompressExchange& exchange) : exchange_(exchange) {}

  // Takes the description from the first request, and returns the codec that it names.
  Result<Codec> open() {
    HARTLEY_ASSIGN(const bool any, exchange_.receive(request_));
    if (!any || !request_.has_description())
      return error(Code::kUsage, "the first message must have the description of the rows");
    HARTLEY_ASSIGN(description_, from_proto(request_.description()));
    HARTLEY_TRY(check_description(description_));
    if (!description_.name.empty()) HARTLEY_TRY(check_stream_name(description_.name));
    const v1::StreamSpec& spec = request_.description().spec();
    if (spec.measures().ByteSizeLong() > 0)
      return error(Code::kUsage, "a file has no measures; leave them out of the description");
    return spec.codec().empty() ? Codec() : parse_codec(spec.codec());
  }

  Result<RowBlock> next() override {
    while (true) {
      HARTLEY_ASSIGN(RowBlock block, block_of(request_.rows()));
      request_.clear_rows();
      if (block.rows > 0) return block;
      HARTLEY_ASSIGN(const bool more, exchange_.receive(request_));
      if (!more) return RowBlock();
      if (request_.has_description())
        return error(Code::kUsage, "only the first message may have a description");
    }
  }

 private:
  Result<RowBlock> block_of(const v1::Rows& message) {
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

  Status check_sequel(RowOffset first, const std::optional<Anchor>& earlier) const {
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

  const CompressExchange& exchange_;
  v1::CompressRequest request_;
  std::optional<RowOffset> end_;
  std::optional<Anchor> in_force_;
};

}  // namespace

Status serve_compress(Engine& engine, const Ration& ration, const CompressExchange& exchange) {
  RequestSource source(exchange);
  HARTLEY_ASSIGN(const Codec codec, source.open());
  v1::CompressResponse response;
  Output output("the replies", [&](ByteView bytes) {
    for (size_t at = 0; at < bytes.size(); at += kFrameBytes) {
      response.mutable_data()->assign(text_of(bytes).substr(at, kFrameBytes));
      HARTLEY_TRY(exchange.send(response));
    }
    return Status();
  });
  return encode_file(engine, source, codec.chain, output, ration).status();
}

}  // namespace hartley
