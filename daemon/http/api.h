// The routes under /api/v1, which docs/http.md describes.
#pragma once

#include "daemon/call.h"
#include "daemon/http/arguments.h"
#include "daemon/http/server.h"

namespace hartley {

constexpr size_t kMostReplyBytes = size_t{32} << 20;

// `node` gives null until the daemon is ready.
class Node;
void add_api_routes(std::function<Node*()> node, HttpServer::Routes& routes);

// The gRPC method by which one daemon of a cluster has another answer a route. Its request is what
// follows /api/v1/, and its reply the type, a line break and the body.
constexpr const char* kRelayedRoute = "/hartley.cluster.Peer/Get";
Result<std::string> serve_relayed_route(const Call& call, std::string_view target);
// In api_cluster.cc.
Result<HttpServer::Reply> reply_in_cluster(const Call& call, std::string_view name,
                                           std::string_view query, const Arguments& arguments,
                                           const std::function<Result<HttpServer::Reply>()>& here);

// In api_streams.cc.
Result<HttpServer::Reply> reply_streams(const Call& call, const Arguments& arguments);
Result<HttpServer::Reply> reply_stream(const Call& call, const Arguments& arguments);
Result<HttpServer::Reply> reply_alerts(const Call& call, const Arguments& arguments);
Result<HttpServer::Reply> reply_status(const Call& call, const Arguments& arguments);
// How many a reply may have.
Result<uint64_t> listed_alerts(const Arguments& arguments);
// In api_history.cc.
Result<HttpServer::Reply> reply_query(const Call& call, const Arguments& arguments);
Result<HttpServer::Reply> reply_rows(const Call& call, const Arguments& arguments);
Result<HttpServer::Reply> reply_events(const Call& call, const Arguments& arguments);
Result<HttpServer::Reply> reply_annotations(const Call& call, const Arguments& arguments);
// In api_design.cc.
Result<HttpServer::Reply> reply_design(const Call& call, const Arguments& arguments);
Result<HttpServer::Reply> reply_design_file(const Call& call, const Arguments& arguments,
                                            std::string_view body);
Result<HttpServer::Reply> reply_set_codec(const Call& call, const Arguments& arguments);

// The one that the parameter `stream` names, if it may be read.
Result<StreamPtr> named_stream(const Call& call, const Arguments& arguments);
// The rows between the parameters `from` and `to`.
Result<RowRange> range_in(const Call& call, const Arguments& arguments, const Stream& stream);
// Those that the parameters `channel` name. With no such parameter, none.
Result<std::vector<uint32_t>> named_channels(const Description& description,
                                             const Arguments& arguments);
inline HttpServer::Reply json_reply(std::string text, unsigned status = 200) {
  return {status, std::move(text), "application/json"};
}

}  // namespace hartley
