#include "daemon/http/server.h"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <list>

#include "daemon/executor.h"
#include "daemon/http/influx.h"
#include "daemon/http/json.h"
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
// Two more than the designs and tried measures, which are slow, can hold.
constexpr unsigned kApiThreads = 6;
// Writes mostly wait for the store.
constexpr unsigned kWriteThreads = 16;
constexpr size_t kMostApiRequests = 128;  // And as many writes.
// The bodies of all writes may take as much as this many of the largest, and so may all uploads.
constexpr size_t kBodiesHeld = 2;
constexpr size_t kPieceBytes = size_t{16} << 10;
// A chunk's own header and trailers count too, which the parser would let grow without end.
constexpr size_t kMostBufferedBytes = size_t{64} << 10;
constexpr size_t kMostDiscardedBytes = size_t{128} << 20;
constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
// So that its client hears why, before the connection is closed.
constexpr std::chrono::seconds kApiTimeout{25};
// A page that held hostile text could still run no script of its own, and reach no other site.
constexpr const char* kContentPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

struct Workers {
  Executor* threads = nullptr;
  size_t requests = 0;
  size_t body_bytes = 0;
};

struct Shared {
  const Config& config;
  const Gate& gate;
  const HttpServer::Routes routes;
  std::list<tcp::socket*> sockets;  // The oldest first.
  std::atomic<size_t> unsent_bytes = 0;
  std::atomic<bool> is_stopping = false;
  Workers api;
  Workers writes;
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
    workers().body_bytes -= body_.size();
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
  using Kind = HttpServer::Kind;

  template <typename Stream>
  void read(Stream& stream) {
    // A body is judged once its route is known.
    parser_.body_limit(UINT64_MAX);
    http::async_read_header(
        stream, buffer_, parser_,
        [self = shared_from_this(), &stream](const error_code& failure, size_t) {
          if (failure != http::error::end_of_stream && self->socket_.is_open())
            self->answer(stream, failure);
        });
  }

  template <typename Name>
  std::string_view header(Name name) const {
    const auto value = request_[name];
    return {value.data(), value.size()};
  }

  std::string_view target() const { return {request_.target().data(), request_.target().size()}; }
  std::string_view path() const { return target().substr(0, target().find('?')); }
  std::string_view query() const {
    return target().substr(std::min(path().size() + 1, target().size()));
  }
  Kind kind() const { return route_ == nullptr ? Kind::kWhole : route_->kind; }
  bool takes_body() const { return kind() == Kind::kWrite || kind() == Kind::kUpload; }
  bool is_post() const { return takes_body() || kind() == Kind::kChange; }
  bool is_api() const { return kind() == Kind::kApi || (is_post() && kind() != Kind::kWrite); }
  Workers& workers() const { return kind() == Kind::kWrite ? shared_.writes : shared_.api; }
  size_t most_body_bytes() const {
    return kind() == Kind::kUpload ? HttpServer::kMostUploadBytes : shared_.config.max_message;
  }
  Caller caller() const {
    const std::string_view given = header(http::field::authorization);
    return kind() == Kind::kWrite ? shared_.gate.caller(influx_authorization(given, query()))
                                  : shared_.gate.caller(given);
  }

  template <typename Stream>
  void answer(Stream& stream, const error_code& failure) {
    const auto found = shared_.routes.find(path());
    if (found != shared_.routes.end()) route_ = &found->second;
    if (std::optional<HttpServer::Reply> refused = refusal(failure))
      return reply(stream, *std::move(refused));
    if (!takes_body()) return serve(stream);
    if (!equal_but_case(header(http::field::expect), "100-continue")) return read_body(stream);
    asio::async_write(stream, asio::buffer(kContinue.data(), kContinue.size()),
                      [self = shared_from_this(), &stream](const error_code& unsent, size_t) {
                        if (!unsent) self->read_body(stream);
                      });
  }

  // It takes memory only as bytes arrive, so a length that is merely claimed keeps nobody out.
  template <typename Stream>
  void read_body(Stream& stream) {
    if (parser_.is_done()) return serve(stream);
    piece_.resize(kPieceBytes);
    buffer_.reserve(kPieceBytes);
    request_.body() = {piece_.data(), piece_.size(), true};
    http::async_read_some(stream, buffer_, parser_,
                          [self = shared_from_this(), &stream](const error_code& failure, size_t) {
                            if (!self->socket_.is_open()) return;
                            if (auto refused = self->keep_piece(failure))
                              return self->reply(stream, *std::move(refused));
                            self->read_body(stream);
                          });
  }

  std::optional<HttpServer::Reply> keep_piece(const error_code& failure) {
    if (failure && failure != http::error::need_buffer)
      return refuse(400, "the body is cut short or is not valid HTTP: " + failure.message());
    const size_t size = piece_.size() - request_.body().size;
    if (body_.size() + size > most_body_bytes()) return too_large();
    if (workers().body_bytes + size > kBodiesHeld * most_body_bytes()) return crowded();
    body_.append(piece_, 0, size);
    workers().body_bytes += size;
    return std::nullopt;
  }

  template <typename Stream>
  void serve(Stream& stream) {
    const bool is_write = kind() == Kind::kWrite;
    const Instant late = deadline_.expiry() - kRequestTimeout + kApiTimeout;
    HttpServer::Request request{std::string(query()),
                                caller(),
                                [&shared = shared_, is_write, late] {
                                  if (shared.is_stopping)
                                    return error(Code::kUnavailable, "the daemon is shutting down");
                                  if (Instant::clock::now() < late) return Status();
                                  return error(is_write ? Code::kUnavailable : Code::kLimit,
                                               "it takes over {} s; {}", kApiTimeout.count(),
                                               is_write ? "try again" : "ask for less");
                                },
                                body_,
                                std::string(header(http::field::content_encoding)),
                                std::string(header("Idempotency-Key"))};
    if (!is_api() && !is_write) return reply(stream, route_->serve(request));
    if (workers().requests >= kMostApiRequests) return reply(stream, is_write ? crowded() : busy());
    ++workers().requests;
    workers().threads->post([self = shared_from_this(), &stream,
                             request = std::move(request)]() mutable {
      HttpServer::Reply made = self->is_backed_up() ? self->busy() : self->route_->serve(request);
      // The exchange must end on the server's own thread.
      const auto executor = self->deadline_.get_executor();
      asio::post(executor, [self = std::move(self), &stream, made = std::move(made)]() mutable {
        --self->workers().requests;
        self->reply(stream, std::move(made));
      });
    });
  }

  bool is_backed_up() const {
    return kind() != Kind::kProbe && kind() != Kind::kWrite &&
           shared_.unsent_bytes > kMostUnsentBytes;
  }
  HttpServer::Reply busy() const {
    const std::string text = "other clients have yet to take their replies; try again";
    if (kind() != Kind::kApi) return refuse(503, text);
    return {503, R"({"error":")" + text + "\"}\n", "application/json"};
  }
  HttpServer::Reply crowded() const {
    return refuse(503, fmt::format("too many other {} are under way; try again",
                                   kind() == Kind::kWrite ? "writes" : "uploads"));
  }
  HttpServer::Reply too_large() const {
    if (kind() == Kind::kUpload) {
      return refuse(413, fmt::format("the file is over {}; send less, or use 'hartley explore'",
                                     format_size(most_body_bytes())));
    }
    return refuse(413, fmt::format("the body is over {}; send fewer lines at a time, or raise "
                                   "grpc.max_message",
                                   format_size(shared_.config.max_message)));
  }
  HttpServer::Reply refuse(unsigned status, const std::string& why) const {
    if (is_api() && is_post()) return {status, json_text({{"error", why}}), "application/json"};
    return kind() == Kind::kWrite ? influx_error(status, why)
                                  : HttpServer::Reply{status, why + "\n"};
  }

  std::optional<HttpServer::Reply> refusal(const error_code& failure) {
    const bool is_write = kind() == Kind::kWrite;
    if (failure || request_.count(http::field::host) > 1)
      return refuse(400, "the request is not valid HTTP, or is too long");
    if (!takes_body() && !parser_.is_done())
      return refuse(400, "the request has a body, which only a write or an upload may");
    Status allowed = check_host_and_origin(header(http::field::host), header(http::field::origin),
                                           shared_.config, tls_.get());
    if (allowed.ok() && kind() != Kind::kProbe) allowed = check_certificate();
    if (allowed.ok() && kind() == Kind::kWhole) allowed = caller().may_all(Right::kRead);
    if (allowed.ok() && is_write) allowed = caller().may_some(Right::kWrite);
    if (allowed.ok() && kind() == Kind::kUpload) allowed = caller().may_some(Right::kRead);
    if (!allowed.ok())
      return refuse(allowed.code() == Code::kUnauthenticated ? 401 : 403, allowed.message());
    if (route_ == nullptr) {
      std::string known = "no such page; there are";
      for (const auto& [known_path, other] : shared_.routes) {
        if (other.kind != Kind::kPage || known_path == "/") known += " " + known_path;
      }
      return refuse(404, known);
    }
    const http::verb method = request_.method();
    if (is_post() && method != http::verb::post) return refuse(405, "use POST");
    if (!is_post() && method != http::verb::get && method != http::verb::head)
      return refuse(405, "use GET");
    if (parser_.content_length().value_or(0) > most_body_bytes()) return too_large();
    if (is_backed_up()) return busy();
    return std::nullopt;
  }

  // One that is presented and not trusted has failed the handshake.
  Status check_certificate() {
    if (tls_ && tls_->is_mutual() && SSL_get0_peer_certificate(secure_->native_handle()) == nullptr)
      return error(Code::kDenied, "this page needs a client certificate");
    return {};
  }

  template <typename Stream>
  void reply(Stream& stream, HttpServer::Reply reply) {
    workers().body_bytes -= std::exchange(body_, {}).size();
    response_.result(reply.status);
    for (const auto& [name, value] : reply.headers) response_.set(name, value);
    response_.set(http::field::content_type, reply.type);
    response_.set("X-Content-Type-Options", "nosniff");
    response_.set("Content-Security-Policy", kContentPolicy);
    response_.set(http::field::cache_control, "no-store");
    response_.set(http::field::allow, is_post() ? "POST" : "GET, HEAD");
    if (reply.status == 401) response_.set(http::field::www_authenticate, "Bearer");
    response_.keep_alive(false);
    if (reply.status != 204) response_.content_length(reply.body.size());
    if (request_.method() != http::verb::head) response_.body() = std::move(reply.body);
    shared_.unsent_bytes += response_.body().size();
    http::async_write(stream, response_, [self = shared_from_this()](error_code failure, size_t) {
      const bool has_more = !failure && self->takes_body() && !self->parser_.is_done();
      if (self->secure_ && !failure && !has_more)
        return self->secure_->async_shutdown([self](const error_code&) {});
      self->socket_.shutdown(tcp::socket::shutdown_send, failure);
      if (has_more) self->discard(kMostDiscardedBytes);
    });
  }

  // Closing on a client that is still sending would reset the connection, and lose it the reply.
  void discard(size_t most) {
    piece_.resize(kPieceBytes);
    socket_.async_read_some(asio::buffer(piece_), [self = shared_from_this(), most](
                                                      const error_code& failure, size_t size) {
      if (!failure && size < most) self->discard(most - size);
    });
  }

  tcp::socket socket_;
  asio::steady_timer deadline_;
  Shared& shared_;
  const std::shared_ptr<const Tls> tls_;
  std::optional<asio::ssl::context> context_;
  std::optional<asio::ssl::stream<tcp::socket&>> secure_;
  boost::beast::flat_buffer buffer_{kMostBufferedBytes};
  http::request_parser<http::buffer_body> parser_;
  http::request<http::buffer_body>& request_ = parser_.get();
  const HttpServer::Route* route_ = nullptr;  // Null if there is none.
  std::string piece_;
  std::string body_;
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
    shared_.api.threads = &api_threads_;
    shared_.writes.threads = &write_threads_;
    accept();
    thread_ = std::thread([this] { context_.run(); });
    pthread_setname_np(thread_.native_handle(), "http");
  }

  ~Server() override {
    shared_.is_stopping = true;
    api_threads_.stop();
    write_threads_.stop();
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
  Executor api_threads_{kApiThreads, "api"};
  Executor write_threads_{kWriteThreads, "write"};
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
