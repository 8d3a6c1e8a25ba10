#pragma once

#include <functional>
#include <memory>

#include "hartley/types.h"

namespace hartley {

// GET and HEAD on fixed paths, on a thread of its own.
class HttpServer {
 public:
  struct Reply {
    unsigned status = 200;
    std::string body;
    std::string type = "text/plain; charset=utf-8";
  };
  using Routes = std::map<std::string, std::function<Reply()>, std::less<>>;

  static Result<std::unique_ptr<HttpServer>> start(const std::string& address, Routes routes);
  virtual ~HttpServer() = default;

  // With the port that was chosen, if it was 0.
  virtual std::string address() const = 0;
};

}  // namespace hartley
