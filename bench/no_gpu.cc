// Stands in for the GPU's benchmarks in a build without CUDA.
#include "figures.h"
#include "measure_runs.h"

namespace hartley::bench {

void create_cuda_context() {}
void bench_histogram(const Setup& /*setup*/) { require(false, "this build has no CUDA support"); }
void bench_sort(const Setup& setup) { bench_histogram(setup); }
DeviceRun make_device_run() { return {}; }
double pinned_copy_speed() { return 0; }
void bench_codec_gpu(const Setup& setup) { bench_histogram(setup); }
void bench_coders_gpu(const Setup& setup) { bench_histogram(setup); }

}  // namespace hartley::bench
