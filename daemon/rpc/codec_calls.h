// The Compress and Decompress calls. Each has a thread, and a slow client slows only that.
#pragma once

#include "engine/offline.h"
#include "hartley/v1/service.pb.h"

namespace hartley {

// Both wait, and fail once the client has gone or the daemon is stopping.
template <typename Request, typename Response>
struct Exchange {
  // False after the last request.
  std::function<Result<bool>(Request&)> receive;
  std::function<Status(const Response&)> send;
};

using CompressExchange = Exchange<v1::CompressRequest, v1::CompressResponse>;
using DecompressExchange = Exchange<v1::DecompressRequest, v1::DecompressResponse>;

Status serve_compress(Engine& engine, const Ration& ration, const CompressExchange& exchange);
Status serve_decompress(Engine& engine, const Ration& ration, const DecompressExchange& exchange);

}  // namespace hartley
