#pragma once

#include <functional>

#include "kernels/gpu/workspace.h"

namespace hartley::bench {

// The median time, by the GPU's own clock, of what `launch` queues. `before` is not timed.
double device_seconds(
    gpu::Workspace& workspace, const std::function<void()>& launch,
    const std::function<void()>& before = [] {});

}  // namespace hartley::bench
