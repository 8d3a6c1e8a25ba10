#include "daemon/http/server.h"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <list>

#include "daemon/http/origin.h"

namespace hartley {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::chrono::seconds kRequestTimeout{30};
constexpr std::chrono::milliseconds kAcceptPause{100};
// A connection past this many takes the place of the oldest, so that idle ones keep no probe out.
constexpr size_t kMostConnections = 256;
// Of replies that their clients have yet to take.
constexpr size_t kMostUnsentBytes = size_t{32} << 20;

struct Shared {
  const Config& config;
  const Gate& gate;
  const HttpServer::Routes routes;
  std::list<tcp::socket*> sockets;  // The oldest first.
  size_t unsent_bytes = 0;
};

// One request and its reply.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(tcp::socket socket, Shared& shared)
      : socket_(std::move(socket)),
        deadline_(socket_.get_executor(), kRequestTimeout),
        shared_(shared),
        tls_(shared.gate.tls()) {
    shared_.sockets.push_back(&socket_);
  }
  ~Exchange() {
    shared_.sockets.remove(&socket_);
    shared_.unsent_bytes -= response_.body().size();
  }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  void start() {
    deadline_.async_wait([weak = weak_from_this()](error_code ignored) {
      if (const auto self = weak.lock()) self->socket_.close(ignored);
    });
    if (!tls_) return read(socket_);
    SSL_CTX_up_ref(tls_->context.get());
    secure_.emplace(socket_, context_.emplace(tls_->context.get()))
        .async_handshake(asio::ssl::stream_base::server,
                         [self = shared_from_this()](const error_code& failure) {
                           if (!failure) self->read(*self->secure_);
                         });
  }

 private:
  template <typename Stream>
  void read(Stream& stream) {
    http::async_read(stream, buffer_, request_,
                     [self = shared_from_this(), &stream](const error_code& failure, size_t) {
                       if (failure != http::error::end_of_stream && self->socket_.is_open())
                         self->reply(stream, self->route(failure));
                     });
  }

  std::string_view header(http::field name) const {
    const auto value = request_[name];
    return {value.data(), value.size()};
  }

  HttpServer::Reply route(const error_code& failure) {
    if (failure || request_.count(http::field::host) > 1)
      return {400, "the request is not valid HTTP, is too long, or has a body\n"};
    Status allowed = check_host_and_origin(header(http::field::host), header(http::field::origin),
                                           shared_.config, tls_.get());
    const std::string_view target(request_.target().data(), request_.target().size());
    const auto found = shared_.routes.find(target.substr(0, target.find('?')));
    const bool is_probe = found != shared_.routes.end() && found->second.is_probe;
    if (allowed.ok() && !is_probe) allowed = check_caller();
    if (!allowed.ok())
      return {allowed.code() == Code::kUnauthenticated ? 401U : 403U, allowed.message() + "\n"};
    if (found == shared_.routes.end()) {
      std::string known = "no such page; there are";
      for (const auto& [path, handler] : shared_.routes) known += " " + path;
      return {404, known + "\n"};
    }
    if (request_.method() != http::verb::get && request_.method() != http::verb::head)
      return {405, "use GET\n"};
    if (!is_probe && shared_.unsent_bytes > kMostUnsentBytes)
      return {503, "other clients have yet to take their replies; try again\n"};
    return found->second.serve();
  }

  Status check_caller() {
    // One that is presented and not trusted has failed the handshake.
    if (tls_ && tls_->is_mutual() && SSL_get0_peer_certificate(secure_->native_handle()) == nullptr)
      return error(Code::kDenied, "this page needs a client certificate");
    return shared_.gate.caller(header(http::field::authorization)).may_all(Right::kRead);
  }

  template <typename Stream>
  void reply(Stream& stream, HttpServer::Reply reply) {
    response_.result(reply.status);
    response_.set(http::field::content_type, reply.type);
    response_.set("X-Content-Type-Options", "nosniff");
    response_.set(http::field::allow, "GET, HEAD");
    if (reply.status == 401) response_.set(http::field::www_authenticate, "Bearer");
    response_.keep_alive(false);
    response_.content_length(reply.body.size());
    if (request_.method() != http::verb::head) response_.body() = std::move(reply.body);
    shared_.unsent_bytes += response_.body().size();
    http::async_write(stream, response_, [self = shared_from_this()](error_code failure, size_t) {
      if (self->secure_ && !failure)
        return self->secure_->async_shutdown([self](const error_code&) {});
      self->socket_.shutdown(tcp::socket::shutdown_send, failure);
    });
  }

  tcp::socket socket_;
  asio::steady_timer deadline_;
  Shared& shared_;
  const std::shared_ptr<const Tls> tls_;
  std::optional<asio::ssl::context> context_;
  std::optional<asio::ssl::stream<tcp::socket&>> secure_;
  boost::beast::flat_buffer buffer_;
  http::request<http::empty_body> request_;
  http::response<http::string_body> response_;
};

class Server final : public HttpServer {
 public:
  Server(const Config& config, const Gate& gate, const HostPort& parts, Routes routes)
      : shared_{config, gate, std::move(routes)},
        acceptor_(context_,
                  *tcp::resolver(context_).resolve(parts.host, std::to_string(parts.port)).begin()),
        address_(fmt::format("{}:{}", config.http.substr(0, config.http.rfind(':')),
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
      if (!failure) std::make_shared<Exchange>(std::move(socket), shared_)->start();
      if (error_code ignored; shared_.sockets.size() > kMostConnections) {
        shared_.sockets.front()->close(ignored);
        shared_.sockets.pop_front();
      }
      // A failure, such as having no descriptor left, would otherwise repeat at full speed.
      pause_.expires_after(failure ? kAcceptPause : Duration());
      pause_.async_wait([this](const error_code&) { accept(); });
    });
  }

  Shared shared_;
  asio::io_context context_;
  tcp::acceptor acceptor_;
  asio::steady_timer pause_{context_};
  const std::string address_;
  std::thread thread_;
};

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::start(const Config& config, const Gate& gate,
                                                      Routes routes) {
  HARTLEY_ASSIGN(const HostPort parts, parse_host_port(config.http));
  try {
    return {std::make_unique<Server>(config, gate, parts, std::move(routes))};
  } catch (const boost::system::system_error& failure) {
    return error(Code::kIo, "cannot listen on {}: {}; choose another address with --http",
                 printable(config.http), failure.code().message());
  }
}

}  // namespace hartley
