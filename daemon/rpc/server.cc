#include "daemon/rpc/server.h"

#include <grpc/grpc.h>
#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>

#include "daemon/listen.h"
#include "daemon/rpc/call_status.h"
#include "daemon/rpc/ingest_queue.h"
#include "daemon/rpc/one_off.h"
#include "daemon/rpc/readers.h"
#include "formats/description.h"
#include "hartley/v1/service.grpc.pb.h"

namespace hartley {
namespace {

using grpc::ServerContext;

constexpr uint32_t kMostPageStreams = 1000;
constexpr size_t kPageBytes = size_t{1} << 20;
// Threads for unary calls, besides those of the readers and the one-off calls.
constexpr int kUnaryThreads = 256;
constexpr int kLeastPingMilliseconds = 5000;
constexpr int kKeepaliveMilliseconds = 60'000;
constexpr std::chrono::milliseconds kShutdownGrace{500};
// One-off calls get a frame for each this much of the pool, which keeps them under a quarter of it.
constexpr uint64_t kPoolBytesPerFrame = 5 * kFrameBytes;
constexpr uint64_t kMostCallFrames = 8;
// A Measure call may hold a window on top, which is 16 MiB with the default pool.
constexpr uint64_t kPoolBytesPerWindowByte = 32;
constexpr std::chrono::milliseconds kPoolPause{2};

Status client_gone() { return {Code::kCancelled, "the client has gone"}; }

class Service final : public v1::HartleyService::WithRawMethod_Ingest<v1::HartleyService::Service> {
 public:
  explicit Service(Registry& registry) : registry_(registry) {
    add_one_off("Compress", serve_compress);
    add_one_off("Decompress", serve_decompress);
    add_one_off("Measure", serve_measure);
    add_one_off("Distance", serve_distance);
  }

  grpc::Status CreateStream(ServerContext* context, const v1::CreateStreamRequest* request,
                            v1::CreateStreamResponse* response) override {
    const Result<StreamSpec> spec = from_proto(request->name(), request->spec());
    return reply(*context, spec.ok() ? registry_.create(*spec) : spec.status(), *response);
  }

  grpc::Status GetStream(ServerContext* context, const v1::GetStreamRequest* request,
                         v1::GetStreamResponse* response) override {
    return reply(*context, registry_.find(request->name()), *response);
  }

  grpc::Status UpdateStream(ServerContext* context, const v1::UpdateStreamRequest* request,
                            v1::UpdateStreamResponse* response) override {
    return reply(*context, registry_.update(request->name(), from_proto(*request)), *response);
  }

  grpc::Status DeleteStream(ServerContext* context, const v1::DeleteStreamRequest* request,
                            v1::DeleteStreamResponse*) override {
    return finish(*context, registry_.remove(request->name()));
  }

  grpc::Status ListStreams(ServerContext* context, const v1::ListStreamsRequest* request,
                           v1::ListStreamsResponse* response) override {
    if (const Status checked = check_pattern(request->pattern()); !checked.ok())
      return finish(*context, checked);
    const uint32_t size = request->page_size() == 0
                              ? kMostPageStreams
                              : std::min(request->page_size(), kMostPageStreams);
    const auto streams = registry_.list(request->pattern().empty() ? "*" : request->pattern(),
                                        request->page_token(), size + 1);
    const Labels wanted(request->labels().begin(), request->labels().end());
    size_t bytes = 0;
    for (size_t i = 0; i < streams.size(); ++i) {
      if (i == size || bytes >= kPageBytes) {
        response->set_next_page_token(streams[i - 1]->name());
        break;
      }
      const StreamInfo info = streams[i]->info();
      if (!std::ranges::includes(info.description.labels, wanted)) continue;
      v1::Stream& added = *response->add_streams();
      to_proto(info, added);
      bytes += added.ByteSizeLong();
    }
    return grpc::Status::OK;
  }

  grpc::Status Read(ServerContext* context, const v1::ReadRequest* request,
                    grpc::ServerWriter<v1::ReadResponse>* writer) override {
    return serve_reader(*context, *request, *writer, serve_read);
  }

  grpc::Status Subscribe(ServerContext* context, const v1::SubscribeRequest* request,
                         grpc::ServerWriter<v1::SubscribeResponse>* writer) override {
    return serve_reader(*context, *request, *writer, serve_subscribe);
  }

 private:
  grpc::Status finish(ServerContext& context, const Status& status) {
    return call_status(status, context, registry_.services().metrics);
  }

  template <typename Response>
  grpc::Status reply(ServerContext& context, const Result<StreamPtr>& stream, Response& response) {
    if (stream.ok()) to_proto((*stream)->info(), *response.mutable_stream());
    return finish(context, stream.status());
  }

  template <typename Request, typename Response, typename Serve>
  grpc::Status serve_reader(ServerContext& context, const Request& request,
                            grpc::ServerWriter<Response>& writer, Serve serve) {
    const uint64_t most = registry_.services().config.max_readers;
    const Status status =
        ++readers_ > most
            ? error(
                  Code::kLimit,
                  "{} reads and subscriptions are open already; end one, or raise grpc.max_readers",
                  most)
            : serve(registry_, request,
                    {[&](const Response& response) {
                       return writer.Write(response) ? Status() : client_gone();
                     },
                     [&] {
                       return context.IsCancelled() ? client_gone() : registry_.check_serving();
                     }});
    --readers_;
    return finish(context, status);
  }

  template <typename Request, typename Response>
  using ServeOneOff = Status (*)(const OneOff&, const Exchange<Request, Response>&);
  template <typename Response>
  using RawStream = grpc::ServerReaderWriter<Response, grpc::ByteBuffer>;

  // The generated handler would take a request that does not parse for the end of the requests,
  // and close a file that lacks rows. This one takes them as bytes.
  template <typename Request, typename Response>
  void add_one_off(const std::string& name, ServeOneOff<Request, Response> serve) {
    const auto* method = Request::descriptor()->file()->service(0)->FindMethodByName(name);
    MarkMethodStreamed(
        method->index(),
        new grpc::internal::BidiStreamingHandler<Service, grpc::ByteBuffer, Response>(
            [serve](Service* self, ServerContext* context, RawStream<Response>* stream) {
              return self->serve_one_off(*context, *stream, serve);
            },
            this));
  }

  template <typename Request, typename Response>
  grpc::Status serve_one_off(ServerContext& context, RawStream<Response>& stream,
                             ServeOneOff<Request, Response> serve) {
    Services& services = registry_.services();
    const auto check = [&] {
      return context.IsCancelled() ? client_gone() : registry_.check_accepting();
    };
    const auto receive = [&](Request& request) -> Result<bool> {
      grpc::ByteBuffer bytes;
      const bool more = stream.Read(&bytes);
      HARTLEY_TRY(check());
      if (!more || grpc::SerializationTraits<Request>::Deserialize(&bytes, &request).ok())
        return more;
      return error(Code::kInvalid, "a message is not a valid {}", Request::descriptor()->name());
    };
    const auto send = [&](const Response& response) {
      HARTLEY_TRY(check());
      return stream.Write(response) ? Status() : client_gone();
    };
    const auto wait = [&] {
      services.relieve();
      std::this_thread::sleep_for(kPoolPause);
      return check();
    };
    const uint64_t frames = services.config.pool_bytes / kPoolBytesPerFrame;
    const uint64_t most = std::min(services.config.max_one_off_calls, frames);
    const Ration ration{static_cast<uint32_t>(std::min(frames / most, kMostCallFrames)), wait};
    const Status status =
        ++one_offs_ > most
            ? error(Code::kLimit, "{} one-off calls are open already; end one, or raise {}", most,
                    most < services.config.max_one_off_calls ? "memory.pool"
                                                             : "grpc.max_one_off_calls")
            : serve({registry_, ration, services.config.pool_bytes / kPoolBytesPerWindowByte,
                     distance_bytes_, check},
                    {receive, send});
    --one_offs_;
    return finish(context, status);
  }

  Registry& registry_;
  std::atomic<uint64_t> readers_ = 0;
  std::atomic<uint64_t> one_offs_ = 0;
  std::atomic<uint64_t> distance_bytes_ = 0;
};

class Server final : public RpcServer {
 public:
  explicit Server(Registry& registry) : registry_(registry), service_(registry) {}

  ~Server() override {
    if (server_) server_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
    // Their calls use the server until they are gone.
    queues_.clear();
  }

  Status start() {
    const Config& config = registry_.services().config;
    // Never undone: gRPC's last shutdown waits up to 10 s for a poller once any write has blocked.
    grpc_init();
    gpr_set_log_function([](gpr_log_func_args* entry) { log::debug("gRPC: {}", entry->message); });
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();

    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort(config.listen, grpc::InsecureServerCredentials(), &port);
    builder.RegisterService(&service_);
    builder.SetMaxReceiveMessageSize(static_cast<int>(config.max_message));
    builder.SetResourceQuota(
        grpc::ResourceQuota("hartley")
            .Resize(config.grpc_buffers)
            .SetMaxThreads(static_cast<int>(config.max_readers + config.max_one_off_calls) +
                           kUnaryThreads));
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                               kLeastPingMilliseconds);
    const uint64_t threads =
        config.grpc_threads > 0 ? config.grpc_threads : std::clamp(available_cores() / 2, 2U, 16U);
    while (queues_.size() < threads) {
      queues_.emplace_back(registry_, builder.AddCompletionQueue(),
                           [this](auto* context, auto* stream, auto* queue, void* tag) {
                             service_.RequestIngest(context, stream, queue, queue, tag);
                           });
    }
    server_ = builder.BuildAndStart();
    if (!server_) {
      HARTLEY_TRY(check_address_free(config.listen, "--listen"));
      return error(Code::kIo, "cannot listen on {}; log_level debug shows gRPC's reason",
                   printable(config.listen));
    }
    for (IngestQueue& queue : queues_) queue.start();
    server_->GetHealthCheckService()->SetServingStatus(v1::HartleyService::service_full_name(),
                                                       true);
    address_ = config.listen.starts_with("unix:")
                   ? config.listen
                   : fmt::format("{}:{}", config.listen.substr(0, config.listen.rfind(':')), port);
    return {};
  }

  std::string address() const override { return address_; }
  void report_not_serving() override { server_->GetHealthCheckService()->Shutdown(); }

 private:
  Registry& registry_;
  Service service_;
  std::deque<IngestQueue> queues_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
};

}  // namespace

Result<std::unique_ptr<RpcServer>> RpcServer::start(Registry& registry) {
  auto server = std::make_unique<Server>(registry);
  HARTLEY_TRY(server->start());
  return {std::move(server)};
}

}  // namespace hartley
