// The servers that the benchmarks load, and their streams.
#pragma once

#include "harness.h"
#include "hartley/stream.h"
#include "kernels/core/error.h"
#include "process.h"

namespace hartley::bench {

inline ServerProcess start_daemon(const Setup& setup, std::vector<std::string> variables) {
  return {{setup.daemon, "serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"},
          std::move(variables)};
}

// By default it polls as gRPC does when left alone.
inline ServerProcess start_baseline(const Setup& setup, const std::string& role = "discard",
                                    const std::string& poller = "epoll1") {
  return {{setup.self, "--role", role}, {"GRPC_POLL_STRATEGY=" + poller}};
}

inline StreamSpec spec_of(const Signal& signal, size_t index, Measures measures,
                          std::string codec = "") {
  StreamSpec spec{signal.description, std::move(measures), std::move(codec)};
  spec.description.name = fmt::format("load/{}", index);
  return spec;
}

}  // namespace hartley::bench
