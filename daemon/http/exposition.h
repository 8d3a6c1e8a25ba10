#pragma once

#include "daemon/ingest/registry.h"

namespace hartley {

// The text of /metrics: the counters, and gauges that are read from the engine and the streams now.
// With no registry yet, the counters alone.
std::string expose_metrics(const Metrics& metrics, const Registry* registry);

}  // namespace hartley
