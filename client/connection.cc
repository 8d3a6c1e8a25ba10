#include "connection.h"

#include <grpc/grpc.h>
#include <grpcpp/channel.h>
#include <grpcpp/create_channel.h>

#include <thread>

#include "kernels/core/error.h"
#include "kernels/core/text.h"
#include "proto/convert.h"

namespace hartley {
namespace {

constexpr std::chrono::milliseconds kRetryPause{100};

std::shared_ptr<grpc::Channel> open_channel(const std::string& server) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(128 << 20);
  // Otherwise all the clients of a process would share one connection, and its speed.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 15'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return grpc::CreateCustomChannel(server, grpc::InsecureChannelCredentials(), arguments);
}

// Between calls gRPC looks at a channel only every 5 s, so it may not know that the daemon has
// gone, or that it is back.
void catch_up(grpc::Channel& channel) {
  const auto now = std::chrono::system_clock::now;
  if (channel.GetState(false) == GRPC_CHANNEL_READY)
    channel.WaitForStateChange(GRPC_CHANNEL_READY, now() + std::chrono::milliseconds(1));
  if (channel.GetState(false) != GRPC_CHANNEL_TRANSIENT_FAILURE) return;
  grpc::experimental::ChannelResetConnectionBackoff(&channel);
  channel.WaitForConnected(now() + kRetryPause);
}

}  // namespace

Connection::Connection(ClientOptions options) : options_(std::move(options)) {
  // Never undone: gRPC's last shutdown waits up to 10 s for a poller once any write has blocked.
  grpc_init();
  for (const std::string& server : options_.servers) {
    channels_.push_back(open_channel(server));
    stubs_.push_back(v1::HartleyService::NewStub(channels_.back()));
  }
}

Status Connection::on_any(const std::function<Outcome(Stub&)>& attempt) {
  Status status(Code::kUsage, "no server is named");
  for (size_t tried = 0; tried < stubs_.size(); ++tried) {
    size_t index = current_;
    const auto give_up = std::chrono::steady_clock::now() + options_.retry_for;
    while (true) {
      catch_up(*channels_[index]);
      const Outcome outcome = attempt(*stubs_[index]);
      status = outcome.status;
      if (!outcome.busy || std::chrono::steady_clock::now() >= give_up) break;
      std::this_thread::sleep_for(kRetryPause);
    }
    if (status.code() != Code::kUnavailable) break;
    current_.compare_exchange_strong(index, (index + 1) % stubs_.size());
  }
  return status;
}

Outcome Connection::outcome_of(const grpc::Status& status,
                               const grpc::ClientContext& context) const {
  if (status.ok()) return {};
  const auto& trailers = context.GetServerTrailingMetadata();
  if (const auto code = trailers.find(kErrorTrailer); code != trailers.end()) {
    v1::Error failure;
    failure.set_code(static_cast<v1::ErrorCode>(
        parse_count({code->second.data(), code->second.size()}).value_or(0) & 0xFF));
    failure.set_message(status.error_message());
    return from_proto(failure);
  }
  const std::string server = printable(options_.servers[current_]);
  // gRPC puts the cause last, behind its own account of the attempt.
  const std::string& whole = status.error_message();
  const std::string cause = printable(trim(std::string_view(whole).substr(whole.rfind(':') + 1)));
  switch (status.error_code()) {
    case grpc::RESOURCE_EXHAUSTED:
      if (whole.find("larger than") == std::string::npos) {
        return {
            error(
                Code::kUnavailable,
                "the daemon at {} is short of buffers or threads; try again, or raise grpc.buffers",
                server),
            true};
      }
      return error(Code::kLimit, "the daemon at {} refused the call: {}", server, printable(whole));
    case grpc::UNIMPLEMENTED:
      return error(Code::kUnsupported,
                   "the server at {} does not have this call; is it hartley, and up to date?",
                   server);
    default:
      return error(Code::kUnavailable,
                   "cannot reach the daemon at {}: {}; start 'hartley serve', or name its gRPC "
                   "address with --server",
                   server, cause);
  }
}

Status Connection::with_retries(const std::function<Outcome(Stub&, bool&)>& attempt,
                                const std::function<bool(std::chrono::milliseconds)>& pause) {
  using Steady = std::chrono::steady_clock;
  for (Steady::time_point give_up;;) {
    bool worked = false;
    Status status = on_any([&](Stub& stub) { return attempt(stub, worked); });
    if (worked) give_up = Steady::now() + options_.retry_for;
    if (status.code() != Code::kUnavailable || Steady::now() >= give_up || !pause(kRetryPause))
      return status;
  }
}

Status check_utf8(std::string_view text) {
  return is_utf8(text) ? Status() : error(Code::kUsage, "{} is not UTF-8", quoted_text(text));
}

Status check_utf8(const Labels& labels) {
  for (const auto& [key, value] : labels) HARTLEY_TRY(check_utf8(fmt::format("{}={}", key, value)));
  return {};
}

Status check_utf8(const Measures& measures) {
  for (const std::string& spec : measures.specs) HARTLEY_TRY(check_utf8(spec));
  HARTLEY_TRY(check_utf8(measures.window));
  return check_utf8(measures.hop);
}

Status check_utf8(const StreamSpec& spec) {
  HARTLEY_TRY(check_utf8(spec.description.name));
  for (const Channel& channel : spec.description.channels) {
    HARTLEY_TRY(check_utf8(channel.name));
    HARTLEY_TRY(check_utf8(channel.unit));
  }
  HARTLEY_TRY(check_utf8(spec.description.labels));
  HARTLEY_TRY(check_utf8(spec.codec));
  return check_utf8(spec.measures);
}

}  // namespace hartley
