#include "daemon/rpc/request_source.h"
#include "engine/file_codec.h"
#include "kernels/core/error.h"

namespace hartley {

Status serve_compress(const OneOff& call, const CompressExchange& exchange) {
  RequestSource source(exchange);
  HARTLEY_ASSIGN(const v1::StreamSpec spec, source.open());
  if (spec.measures().ByteSizeLong() > 0)
    return error(Code::kUsage, "a file has no measures; leave them out of the description");
  HARTLEY_ASSIGN(const Codec codec,
                 spec.codec().empty() ? Codec() : parse_codec(spec.codec(), source.description()));
  v1::CompressResponse response;
  Output output("the replies", [&](ByteView bytes) {
    for (size_t at = 0; at < bytes.size(); at += kFrameBytes) {
      response.mutable_data()->assign(text_of(bytes).substr(at, kFrameBytes));
      HARTLEY_TRY(exchange.send(response));
    }
    return Status();
  });
  return encode_file(call.engine(), source, codec.chain, output, call.ration).status();
}

}  // namespace hartley
