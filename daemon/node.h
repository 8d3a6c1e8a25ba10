#pragma once

#include "daemon/ingest/registry.h"
#include "daemon/store/local_options.h"

namespace hartley {

// What surrounds a daemon. Tests put their own disks, clocks and GPUs here.
struct Surroundings {
  std::function<void(LocalStoreOptions&)> adjust_store;
  std::function<void(EngineOptions&)> adjust_engine;
  // Asks for a drain and an end, on any thread.
  std::function<void()> request_stop;
};

// A daemon without its servers: the store, the engine and the streams.
class Node {
 public:
  // Returns once the store is recovered. The first two must outlive it.
  static Result<std::unique_ptr<Node>> start(const Config& config, Metrics& metrics,
                                             const Surroundings& surroundings = {});
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  Registry& registry() { return *registry_; }
  // Takes no more rows and stores those that it has. Fails if some could not be.
  Status drain();

 private:
  Node();

  // Each of these may be in use by the threads of those below it.
  Budget output_;
  Budget journal_;
  Budget read_ahead_;
  std::unique_ptr<Services> services_;
  Executor timers_;
  Executor readers_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Registry> registry_;
};

}  // namespace hartley
