#include "daemon/http/server.h"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "daemon/config.h"

namespace hartley {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::chrono::seconds kRequestTimeout{30};
constexpr std::chrono::milliseconds kAcceptPause{100};

// One request and its reply.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(tcp::socket socket, const HttpServer::Routes& routes)
      : socket_(std::move(socket)),
        deadline_(socket_.get_executor(), kRequestTimeout),
        routes_(routes) {}

  void start() {
    deadline_.async_wait([weak = weak_from_this()](error_code ignored) {
      if (const auto self = weak.lock()) self->socket_.close(ignored);
    });
    http::async_read(socket_, buffer_, request_,
                     [self = shared_from_this()](const error_code& failure, size_t) {
                       if (failure != http::error::end_of_stream) self->reply(self->route(failure));
                     });
  }

 private:
  HttpServer::Reply route(const error_code& failure) const {
    if (failure) return {400, "the request is not valid HTTP, is too long, or has a body\n"};
    const std::string_view target(request_.target().data(), request_.target().size());
    const auto found = routes_.find(target.substr(0, target.find('?')));
    if (found == routes_.end()) {
      std::string known = "no such page; there are";
      for (const auto& [path, handler] : routes_) known += " " + path;
      return {404, known + "\n"};
    }
    if (request_.method() != http::verb::get && request_.method() != http::verb::head)
      return {405, "use GET\n"};
    return found->second();
  }

  void reply(HttpServer::Reply reply) {
    response_.result(reply.status);
    response_.set(http::field::content_type, reply.type);
    response_.set(http::field::allow, "GET, HEAD");
    response_.keep_alive(false);
    response_.content_length(reply.body.size());
    if (request_.method() != http::verb::head) response_.body() = std::move(reply.body);
    http::async_write(socket_, response_, [self = shared_from_this()](error_code ignored, size_t) {
      self->socket_.shutdown(tcp::socket::shutdown_send, ignored);
    });
  }

  tcp::socket socket_;
  asio::steady_timer deadline_;
  const HttpServer::Routes& routes_;
  boost::beast::flat_buffer buffer_;
  http::request<http::empty_body> request_;
  http::response<http::string_body> response_;
};

class Server final : public HttpServer {
 public:
  Server(const std::string& address, const HostPort& parts, Routes routes)
      : routes_(std::move(routes)),
        acceptor_(context_,
                  *tcp::resolver(context_).resolve(parts.host, std::to_string(parts.port)).begin()),
        address_(fmt::format("{}:{}", address.substr(0, address.rfind(':')),
                             acceptor_.local_endpoint().port())) {
    accept();
    thread_ = std::thread([this] { context_.run(); });
    pthread_setname_np(thread_.native_handle(), "http");
  }

  ~Server() override {
    context_.stop();
    thread_.join();
  }

  std::string address() const override { return address_; }

 private:
  void accept() {
    acceptor_.async_accept([this](const error_code& failure, tcp::socket socket) {
      if (!failure) std::make_shared<Exchange>(std::move(socket), routes_)->start();
      // A failure, such as having no descriptor left, would otherwise repeat at full speed.
      pause_.expires_after(failure ? kAcceptPause : Duration());
      pause_.async_wait([this](const error_code&) { accept(); });
    });
  }

  const Routes routes_;
  asio::io_context context_;
  tcp::acceptor acceptor_;
  asio::steady_timer pause_{context_};
  const std::string address_;
  std::thread thread_;
};

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::start(const std::string& address, Routes routes) {
  HARTLEY_ASSIGN(const HostPort parts, parse_host_port(address));
  try {
    return {std::make_unique<Server>(address, parts, std::move(routes))};
  } catch (const boost::system::system_error& failure) {
    return error(Code::kIo, "cannot listen on {}: {}; choose another address with --http",
                 printable(address), failure.code().message());
  }
}

}  // namespace hartley
