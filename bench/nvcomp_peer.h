// nvCOMP as a peer. It is loaded on first use, so the benchmarks build and run without it.
#pragma once

#include "figures.h"

namespace hartley::bench {

enum class NvcompCodec : uint8_t { kAns, kBitcomp, kZstd };

// The signal's channels one after another, repeated to `total_bytes` on the device and coded in
// independent chunks of 64 KiB. A speed is the median of three runs after a warm-up, from launch to
// the end of the stream, and the round trip is compared in full. An error says why it is skipped.
Result<Figure> run_nvcomp(const Signal& signal, size_t total_bytes,
                          NvcompCodec codec = NvcompCodec::kAns);

}  // namespace hartley::bench
