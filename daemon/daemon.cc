#include "daemon/daemon.h"

#include "daemon/http/exposition.h"
#include "daemon/http/server.h"
#include "daemon/listen.h"
#include "daemon/rpc/server.h"
#include "daemon/store/local_store.h"
#include "daemon/store/memory_store.h"

namespace hartley {
namespace {

// The memory beyond the pool. docs/architecture.md adds it up.
constexpr size_t kOutputBytes = size_t{64} << 20;
constexpr size_t kJournalBytes = size_t{8} << 20;
constexpr size_t kMemoryStoreBytes = size_t{48} << 20;
constexpr unsigned kReaderThreads = 4;

class RunningDaemon final : public Daemon {
 public:
  explicit RunningDaemon(Config config) : config_(std::move(config)) {}

  ~RunningDaemon() override {
    rpc_.reset();
    http_.reset();
    readers_.stop();
    timers_.stop();
  }

  Status start() {
    log::set_level(config_.log_level);
    // The cheap checks come first. HTTP is up early, so that probes see a long recovery as alive.
    HARTLEY_TRY(check_address_free(config_.listen, "--listen"));
    HARTLEY_ASSIGN(http_, HttpServer::start(config_.http, routes()));
    if (config_.backend == Config::Backend::kNone) {
      store_ = open_memory_store(timers_, kMemoryStoreBytes);
    } else {
      HARTLEY_ASSIGN(store_, open_local_store({config_.data_dir, config_.segment_bytes}));
    }
    HARTLEY_ASSIGN(engine_, Engine::start(engine_options()));
    services_.reset(
        new Services{config_, metrics_, *engine_, *store_, timers_, readers_, output_, journal_});
    registry_ = std::make_unique<Registry>(*services_);
    HARTLEY_TRY(registry_->restore());
    HARTLEY_ASSIGN(rpc_, RpcServer::start(*registry_));
    ready_ = registry_.get();
    log::info("{} streams; store: {}; GPU: {}", registry_->list().size(),
              store_->is_durable() ? config_.data_dir : "none", gpu_note());
    log::info("ready: gRPC on {}, HTTP on {}", grpc_address(), http_address());
    return {};
  }

  std::string grpc_address() const override { return rpc_->address(); }
  std::string http_address() const override { return http_->address(); }
  std::string gpu_note() const override {
    return engine_->gpu_state() == GpuState::kAbsent ? "none, as " + engine_->gpu_note()
                                                     : engine_->gpu_note();
  }
  std::string metrics() const override { return expose_metrics(metrics_, ready_); }

  Status drain() override {
    rpc_->report_not_serving();
    HARTLEY_TRY(registry_->drain(config_.shutdown_timeout));
    store_->mark_complete();
    return {};
  }

 private:
  EngineOptions engine_options() {
    return {.device = config_.device,
            .pool_bytes = config_.pool_bytes,
            .batch_bytes = config_.batch_bytes,
            .cpu_lanes = static_cast<unsigned>(config_.cpu_threads),
            .gpu_lanes = static_cast<unsigned>(config_.gpu_lanes),
            .gpus = config_.gpus,
            .has_background = true,
            .on_batch = [this](const BatchReport& batch) { metrics_.count_batch(batch); },
            .on_gpu_failure =
                [this](const Status& failure) {
                  metrics_.count_error(failure.code());
                  log::error("the GPU failed, and its work goes to the CPU until a restart: {}",
                             failure.message());
                }};
  }

  HttpServer::Routes routes() {
    using Reply = HttpServer::Reply;
    return {{"/healthz", [] { return Reply{200, "ok\n"}; }},
            {"/readyz", [this] { return readiness(); }},
            {"/metrics",
             [this] { return Reply{200, metrics(), "text/plain; version=0.0.4; charset=utf-8"}; }}};
  }

  HttpServer::Reply readiness() const {
    const Registry* registry = ready_;
    if (registry == nullptr) return {503, "starting\n"};
    if (!registry->check_accepting().ok()) return {503, "draining\n"};
    return {200, engine_->gpu_state() == GpuState::kFailed
                     ? "ready, on the CPU: the GPU has failed\n"
                     : "ready\n"};
  }

  // Each of these may be in use by the threads of those below it.
  const Config config_;
  Metrics metrics_;
  Budget output_{kOutputBytes};
  Budget journal_{kJournalBytes};
  std::unique_ptr<Services> services_;
  Executor timers_{1, "timers"};
  Executor readers_{kReaderThreads, "readers"};
  std::unique_ptr<Store> store_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Registry> registry_;
  std::atomic<const Registry*> ready_ = nullptr;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<RpcServer> rpc_;
};

}  // namespace

Result<std::unique_ptr<Daemon>> Daemon::start(Config config) {
  auto daemon = std::make_unique<RunningDaemon>(std::move(config));
  HARTLEY_TRY(daemon->start());
  return {std::move(daemon)};
}

}  // namespace hartley
