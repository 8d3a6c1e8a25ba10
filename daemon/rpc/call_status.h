#pragma once

#include <grpcpp/server_context.h>

#include "daemon/access/gate.h"
#include "daemon/metrics.h"
#include "proto/convert.h"

namespace hartley {

inline Caller caller_of(const grpc::ServerContextBase& context, const Gate& gate) {
  const auto found = context.client_metadata().find("authorization");
  if (found == context.client_metadata().end()) return gate.caller("");
  return gate.caller({found->second.data(), found->second.size()});
}

// Ends a call: counts the error, and puts its own code in a trailer beside the nearest of gRPC's.
inline grpc::Status call_status(const Status& status, grpc::ServerContext& context,
                                Metrics& metrics) {
  using Grpc = grpc::StatusCode;
  constexpr std::array kCodes = {Grpc::OK,
                                 Grpc::INVALID_ARGUMENT,
                                 Grpc::INVALID_ARGUMENT,
                                 Grpc::NOT_FOUND,
                                 Grpc::ALREADY_EXISTS,
                                 Grpc::FAILED_PRECONDITION,
                                 Grpc::OUT_OF_RANGE,
                                 Grpc::FAILED_PRECONDITION,
                                 Grpc::ABORTED,
                                 Grpc::RESOURCE_EXHAUSTED,
                                 Grpc::DATA_LOSS,
                                 Grpc::UNIMPLEMENTED,
                                 Grpc::INTERNAL,
                                 Grpc::UNAVAILABLE,
                                 Grpc::CANCELLED,
                                 Grpc::UNAUTHENTICATED,
                                 Grpc::PERMISSION_DENIED};
  static_assert(kCodes.size() == static_cast<size_t>(Code::kDenied) + 1);
  // Clients drop a call whose trailers pass 8 KiB, and escaping can triple a message.
  constexpr size_t kLongestMessage = 2000;
  if (status.ok()) return grpc::Status::OK;
  if (status.code() != Code::kCancelled) metrics.count_error(status.code());
  context.AddTrailingMetadata(kErrorTrailer, std::to_string(static_cast<int>(status.code())));
  return {kCodes.at(static_cast<size_t>(status.code())),
          printable(status.message().substr(0, kLongestMessage))};
}

}  // namespace hartley
