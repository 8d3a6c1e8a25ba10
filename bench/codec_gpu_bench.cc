// The presets on the GPU, beside nvCOMP, and against their targets.
#include "device_codec.h"
#include "kernels/core/error.h"
#include "nvcomp_peer.h"

namespace hartley::bench {
namespace {

struct DeviceRuns {
  Figures fast, standard, max, ans, bitcomp, zstd;
  Status nvcomp_skipped;
};

DeviceRuns run_on_device(const Setup& setup) {
  heading("Ratio, encode / decode on the GPU: fast, default, max, nvCOMP ANS");
  DeviceCodec device;
  DeviceRuns runs;
  for (const Signal& signal : setup.signals) {
    std::string line;
    const auto keep = [&](Figures& figures, const Figure& figure) {
      figures.push_back(figure);
      line += fmt::format("{:>8.2f}{} {:5.4g} /{:5.4g}", figure.ratio,
                          figure.tried_zstd ? '*' : ' ', figure.encode / 1e9, figure.decode / 1e9);
    };
    keep(runs.fast, device.run(signal, "fast"));
    keep(runs.standard, device.run(signal, "default"));
    keep(runs.max, device.run(signal, "max"));
    const Result<Figure> ans = run_nvcomp(signal, kDeviceBytes);
    runs.nvcomp_skipped = ans.status();
    if (ans.ok()) {
      keep(runs.ans, *ans);
      runs.bitcomp.push_back(value_of(run_nvcomp(signal, kDeviceBytes / 4, NvcompCodec::kBitcomp)));
      runs.zstd.push_back(value_of(run_nvcomp(signal, kDeviceBytes / 4, NvcompCodec::kZstd)));
    }
    report(signal.name, line);
  }
  report("* tried zstd, on the host", "speeds are in GB/s");
  return runs;
}

void judge(const std::string& name, const Figures& figures, double least_encode,
           double least_decode) {
  const Figure mean = geometric_mean(figures);
  report(name + ", encode", gigabytes_per_second(mean.encode), "",
         verdict(mean.encode >= least_encode, gigabytes_per_second(least_encode)));
  report(name + ", decode", gigabytes_per_second(mean.decode), "",
         verdict(mean.decode >= least_decode, gigabytes_per_second(least_decode)));
}

}  // namespace

void bench_codec_gpu(const Setup& setup) {
  const DeviceRuns runs = run_on_device(setup);
  heading("Ratio, encode / decode on the GPU: geometric mean, total over total");
  show(setup, {"fast", "GPU"}, runs.fast);
  show(setup, {"default", "GPU"}, runs.standard);
  show(setup, {"max", "GPU"}, runs.max);
  if (runs.nvcomp_skipped.ok()) {
    show(setup, {.name = "nvCOMP ANS", .device = "GPU", .is_peer = true}, runs.ans);
    show(setup, {.name = "nvCOMP Bitcomp", .device = "GPU", .is_peer = true}, runs.bitcomp);
    show(setup, {.name = "nvCOMP Zstd", .device = "GPU", .is_peer = true}, runs.zstd);
  }

  heading("Speed on the GPU: geometric mean");
  if (runs.nvcomp_skipped.ok()) {
    judge("fast / nvCOMP ANS", runs.fast, geometric_mean(runs.ans).encode,
          geometric_mean(runs.ans).decode);
  } else {
    report("fast / nvCOMP ANS", "skipped: " + runs.nvcomp_skipped.message());
  }
  judge("default", runs.standard, 100e9, 100e9);
  judge("max", runs.max, 10e9, 10e9);
}

}  // namespace hartley::bench
