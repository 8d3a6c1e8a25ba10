#pragma once

#include <functional>
#include <memory>

#include "daemon/access/gate.h"

namespace hartley {

// Serves fixed paths, on a thread of its own.
class HttpServer {
 public:
  static constexpr size_t kMostUploadBytes = size_t{16} << 20;

  struct Reply {
    unsigned status = 200;
    std::string body;
    std::string type = "text/plain; charset=utf-8";
    std::map<std::string, std::string> headers;
  };
  struct Request {
    std::string query;  // What follows the ?.
    Caller caller;
    // Fails once it has taken too long, or the server is stopping.
    std::function<Status()> check;
    // For a write or an upload.
    std::string_view body;
    std::string encoding;
    std::string idempotency_key;
  };
  // All but a probe need a client's certificate, if any is trusted.
  enum class Kind : uint8_t {
    kProbe,
    kPage,
    kWhole,   // It needs the right to read every stream.
    kApi,     // It sees to the rights itself, and runs on other threads, where it may block.
    kChange,  // Likewise, for a POST with no body.
    kUpload,  // Likewise, for a POST of a file, with a token that may read some stream.
    kWrite    // Likewise, for a POST from an Influx client whose token may write some stream.
  };
  struct Route {
    std::function<Reply(const Request&)> serve;
    Kind kind = Kind::kWhole;
  };
  using Routes = std::map<std::string, Route, std::less<>>;

  static Result<std::unique_ptr<HttpServer>> start(const Config& config, const Gate& gate,
                                                   Routes routes);
  virtual ~HttpServer() = default;

  // With the port that was chosen, if it was 0.
  virtual std::string address() const = 0;
};

}  // namespace hartley
