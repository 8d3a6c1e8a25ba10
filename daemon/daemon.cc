#include "daemon/daemon.h"

#include "daemon/http/exposition.h"
#include "daemon/http/server.h"
#include "daemon/rpc/server.h"

namespace hartley {
namespace {

class RunningDaemon final : public Daemon {
 public:
  explicit RunningDaemon(Config config) : config_(std::move(config)) {}

  Status start(const Surroundings& surroundings) {
    log::set_level(config_.log_level);
    // The cheap checks come first. HTTP is up early, so that probes see a long recovery as alive.
    HARTLEY_ASSIGN(gate_, Gate::open(config_));
    HARTLEY_ASSIGN(auto listener, Listener::bind(config_.listen));
    HARTLEY_ASSIGN(http_, HttpServer::start(config_, *gate_, routes()));
    HARTLEY_ASSIGN(node_, Node::start(config_, metrics_, surroundings));
    Registry& registry = node_->registry();
    HARTLEY_ASSIGN(rpc_, RpcServer::start(registry, *gate_, std::move(listener)));
    ready_ = &registry;
    log::info("{} streams; store: {}; GPU: {}", registry.list().size(),
              registry.services().store.is_durable() ? config_.data_dir : "none", gpu_note());
    if (config_.pause_retention) log::warn("retention is paused: nothing expires");
    log::info("TLS: {}; tokens: {}",
              !gate_->tls()               ? "none"
              : gate_->tls()->is_mutual() ? "mutual"
                                          : "on",
              config_.tokens.empty() ? "none" : config_.tokens);
    log::info("ready: gRPC on {}, HTTP on {}", grpc_address(), http_address());
    return {};
  }

  std::string grpc_address() const override { return rpc_->address(); }
  std::string http_address() const override { return http_->address(); }
  std::string gpu_note() const override {
    return (engine().gpu_state() == GpuState::kReady ? "" : "none, as ") + engine().gpu_note();
  }
  std::string metrics() const override { return expose_metrics(metrics_, ready_); }
  bool has_gpu_failed() const override { return engine().gpu_state() == GpuState::kFailed; }

  Status reload() override { return gate_->reload(); }
  Status drain() override {
    rpc_->report_not_serving();
    return node_->drain();
  }

 private:
  const Engine& engine() const { return node_->registry().services().engine; }

  HttpServer::Routes routes() {
    using Reply = HttpServer::Reply;
    return {{"/healthz", {[] { return Reply{200, "ok\n"}; }, true}},
            {"/readyz", {[this] { return readiness(); }, true}},
            {"/metrics", {[this] {
               return Reply{200, metrics(), "text/plain; version=0.0.4; charset=utf-8"};
             }}}};
  }

  HttpServer::Reply readiness() const {
    const Registry* registry = ready_;
    if (registry == nullptr) return {503, "starting\n"};
    if (!registry->check_accepting().ok()) return {503, "draining\n"};
    return {200, has_gpu_failed() ? "ready, on the CPU: the GPU has failed\n" : "ready\n"};
  }

  // Each of these may be in use by the threads of those below it.
  const Config config_;
  Metrics metrics_;
  std::unique_ptr<Gate> gate_;
  std::unique_ptr<Node> node_;
  std::atomic<const Registry*> ready_ = nullptr;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<RpcServer> rpc_;
};

}  // namespace

Result<std::unique_ptr<Daemon>> Daemon::start(Config config, const Surroundings& surroundings) {
  auto daemon = std::make_unique<RunningDaemon>(std::move(config));
  HARTLEY_TRY(daemon->start(surroundings));
  return {std::move(daemon)};
}

}  // namespace hartley
