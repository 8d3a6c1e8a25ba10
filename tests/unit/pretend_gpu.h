#pragma once

#include "engine/engine.h"

namespace hartley::testing {

// Its lanes ask `before` at each batch and, unless that fails, run it on the CPU. Unpinning asks
// too.
inline void use_pretend_gpu(EngineOptions& options, const std::function<Status()>& before) {
  struct PretendLane : Lane {
    explicit PretendLane(std::function<Status()> given) : before(std::move(given)) {}
    Status run(std::span<Job* const> batch) override {
      const Status status = before();
      return status.ok() ? cpu->run(batch) : status;
    }
    std::function<Status()> before;
    std::unique_ptr<Lane> cpu = make_cpu_lane();
  };
  struct PretendGpu : Gpu {
    explicit PretendGpu(std::function<Status()> given) : before(std::move(given)) {}
    std::string name() const override { return "pretend"; }
    size_t count() const override { return 1; }
    Result<std::unique_ptr<Lane>> make_lane(size_t) override {
      return {std::make_unique<PretendLane>(before)};
    }
    std::shared_ptr<void> pin(std::span<uint8_t> memory) override {
      return {memory.data(), [ask = before](void*) { std::ignore = ask(); }};
    }
    std::function<Status()> before;
  };
  options.device = DeviceChoice::kGpu;
  options.open_gpu = [before](auto, auto) -> Result<std::unique_ptr<Gpu>> {
    return {std::make_unique<PretendGpu>(before)};
  };
}

}  // namespace hartley::testing
