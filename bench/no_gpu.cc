// Stands in for histogram_bench.cu in a build without CUDA.
#include "harness.h"

namespace hartley::bench {

void create_cuda_context() {}
void bench_histogram(const Setup& /*setup*/) { require(false, "this build has no CUDA support"); }

}  // namespace hartley::bench
