#include "daemon/http/api.h"

#include "daemon/http/json.h"
#include "daemon/node.h"

namespace hartley {
namespace {

struct ApiRoute {
  const char* path;
  std::string_view parameters;
  Result<HttpServer::Reply> (*serve)(const Call&, const Arguments&);
  HttpServer::Kind kind = HttpServer::Kind::kApi;
  // In place of `serve`, for an upload.
  Result<HttpServer::Reply> (*take)(const Call&, const Arguments&, std::string_view) = nullptr;
};

constexpr std::array<ApiRoute, 11> kApiRoutes = {{
    {"query", "stream label* from to channel* samples measure* try* window hop points step",
     reply_query},
    {"rows", "stream from to channel* format skip_gaps", reply_rows},
    {"events", "stream from to rule before limit", reply_events},
    {"annotations", "stream from to text limit", reply_annotations},
    {"streams", "match label* firing order skip limit", reply_streams},
    {"stream", "stream channel*", reply_stream},
    {"alerts", "match label* limit each", reply_alerts},
    {"status", "", reply_status},
    {"design", "stream from to codec channel at", reply_design},
    {"design/file",
     "name codec channel at input_format dtype channels image columns axis rate start timezone "
     "separator decimal header_line skip_lines missing* time time_unit dates encoding "
     "skip_bad_lines",
     nullptr, HttpServer::Kind::kUpload, reply_design_file},
    {"codec", "stream codec", reply_set_codec, HttpServer::Kind::kChange},
}};

unsigned http_status_of(Code code) {
  switch (code) {
    case Code::kUsage:
    case Code::kInvalid:
    case Code::kLimit:
    case Code::kGap:
    case Code::kUnsupported:
      return 400;
    case Code::kUnauthenticated:
      return 401;
    case Code::kDenied:
      return 403;
    case Code::kNotFound:
      return 404;
    case Code::kUnavailable:
      return 503;
    default:
      return 500;
  }
}

Result<HttpServer::Reply> answer_route(const ApiRoute& route, const Call& call,
                                       std::string_view query, std::string_view body = {}) {
  HARTLEY_ASSIGN(const Arguments arguments, Arguments::parse(query, route.parameters));
  const auto here = [&] {
    return route.take != nullptr ? route.take(call, arguments, body) : route.serve(call, arguments);
  };
  HARTLEY_ASSIGN(HttpServer::Reply reply,
                 call.services().cluster == nullptr
                     ? here()
                     : reply_in_cluster(call, route.path, query, arguments, here));
  if (reply.body.size() <= kMostReplyBytes) return reply;
  return error(Code::kLimit, "the reply would be over {}; ask for less",
               format_size(kMostReplyBytes));
}

Result<HttpServer::Reply> serve_api(const ApiRoute& route, Node* node,
                                    const HttpServer::Request& request) {
  HARTLEY_TRY(request.caller.check());
  if (node == nullptr) return error(Code::kUnavailable, "the daemon is starting");
  const auto check = [&] {
    HARTLEY_TRY(request.check());
    HARTLEY_TRY(request.caller.check());
    return node->registry().check_serving();
  };
  HARTLEY_TRY(check());
  return answer_route(route, {node->registry(), node->alerts(), request.caller, check},
                      request.query, request.body);
}

}  // namespace

void add_api_routes(std::function<Node*()> node, HttpServer::Routes& routes) {
  for (const ApiRoute& route : kApiRoutes) {
    const auto serve = [&route, node](const HttpServer::Request& request) {
      Result<HttpServer::Reply> reply = serve_api(route, node(), request);
      if (reply.ok()) return *std::move(reply);
      return json_reply(json_text({{"error", reply.status().message()}}),
                        http_status_of(reply.status().code()));
    };
    routes[std::string("/api/v1/") + route.path] = {serve, route.kind};
  }
}

Result<std::string> serve_relayed_route(const Call& call, std::string_view target) {
  const size_t mark = target.find('?');
  for (const ApiRoute& route : kApiRoutes) {
    if (mark == std::string_view::npos || target.substr(0, mark) != route.path) continue;
    HARTLEY_ASSIGN(const HttpServer::Reply reply,
                   answer_route(route, call, target.substr(mark + 1)));
    return reply.type + "\n" + reply.body;
  }
  return error(Code::kUnsupported, "a daemon lacks the route {}", quoted_text(target));
}

Result<StreamPtr> named_stream(const Call& call, const Arguments& arguments) {
  if (arguments.text("stream").empty())
    return error(Code::kUsage, "the parameter stream is missing");
  return call.find(Right::kRead, arguments.text("stream"));
}

}  // namespace hartley
