#pragma once

#include <functional>
#include <memory>

#include "daemon/access/gate.h"

namespace hartley {

// GET and HEAD on fixed paths, on a thread of its own.
class HttpServer {
 public:
  struct Reply {
    unsigned status = 200;
    std::string body;
    std::string type = "text/plain; charset=utf-8";
  };
  struct Route {
    std::function<Reply()> serve;
    // Anyone may ask. Other routes need a client's certificate, if any is trusted, and the right to
    // read every stream.
    bool is_probe = false;
  };
  using Routes = std::map<std::string, Route, std::less<>>;

  static Result<std::unique_ptr<HttpServer>> start(const Config& config, const Gate& gate,
                                                   Routes routes);
  virtual ~HttpServer() = default;

  // With the port that was chosen, if it was 0.
  virtual std::string address() const = 0;
};

}  // namespace hartley
