#include "daemon/rpc/one_off.h"
#include "engine/file_codec.h"
#include "kernels/core/error.h"
#include "proto/convert.h"

namespace hartley {
namespace {

class Decompress {
 public:
  explicit Decompress(const DecompressExchange& exchange) : exchange_(exchange) {}

  Status run(Engine& engine, const Ration& ration) {
    HARTLEY_ASSIGN(more_, exchange_.receive(request_));
    const bool skip_gaps = request_.options().skip_gaps();
    Input input("the input", [this](uint8_t* out, size_t most) { return pull(out, most); });
    HARTLEY_ASSIGN(HtyReader reader, HtyReader::open(input));
    v1::DecompressResponse response;
    to_proto(reader.description(), *response.mutable_description());
    HARTLEY_TRY(exchange_.send(response));

    const auto send_rows = [&](const RowBlock& block) {
      return in_messages(block, reader.description(), [&](const RowBlock& part) {
        response.Clear();
        to_proto(part, *response.mutable_rows());
        return exchange_.send(response);
      });
    };
    const auto send_gap = [&](const Gap& gap) {
      if (!skip_gaps)
        return gap.cause.at(fmt::format("rows {} to {} cannot be read", gap.first, gap.end));
      to_proto(gap, *response.mutable_gap());
      return exchange_.send(response);
    };
    return decode_file(
        engine, reader,
        {send_rows, send_gap, [](const Status& damage, RowOffset) { return damage; }, skip_gaps},
        ration);
  }

 private:
  Result<size_t> pull(uint8_t* out, size_t most) {
    while (more_ && taken_ == request_.data().size()) {
      HARTLEY_ASSIGN(more_, exchange_.receive(request_));
      if (more_ && request_.has_options())
        return error(Code::kUsage, "only the first message may have options");
      taken_ = 0;
    }
    if (!more_) return size_t{0};
    const size_t count = request_.data().copy(reinterpret_cast<char*>(out), most, taken_);
    taken_ += count;
    return count;
  }

  const DecompressExchange& exchange_;
  v1::DecompressRequest request_;
  size_t taken_ = 0;  // Of the request's data.
  bool more_ = true;
};

}  // namespace

Status serve_decompress(const OneOff& call, const DecompressExchange& exchange) {
  return Decompress(exchange).run(call.engine(), call.ration);
}

}  // namespace hartley
