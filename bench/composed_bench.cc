// Error bounds beside ZFP and SZ3, block sorting beside bzip2, and images beside PNG and JPEG 2000.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "kernels/core/error.h"
#include "one_core.h"

namespace hartley::bench {
namespace {

// Empty, with a line that says why, if the peers are missing.
std::vector<double> ask_peers(const Setup& setup, const Signal& signal,
                              std::vector<std::string> arguments) {
  const Result<std::string> output =
      run_peer_script(setup, "composed_peers.py", std::move(arguments), signal.samples);
  if (!output.ok()) report(signal.name, "skipped: " + output.status().message());
  std::istringstream numbers(output.ok() ? *output : "");
  return {std::istream_iterator<double>(numbers), {}};
}

struct OnBoth {
  Figures cpu;
  Figures gpu;

  // Gives the size.
  double add(const Setup& setup, const DeviceRun& on_gpu, const Signal& signal,
             std::string_view spec) {
    const Figure& figure = cpu.emplace_back(OneCore(setup.seconds / 3).run_hartley(signal, spec));
    if (on_gpu) gpu.push_back(on_gpu(signal, spec, Copies::kMany));
    return figure.raw_bytes / figure.ratio;
  }
  static std::string speeds(const char* device, const Figure& figure) {
    return fmt::format("{} {:.3g} / {:.3g} GB/s", device, figure.encode / 1e9, figure.decode / 1e9);
  }
  std::string last() const {
    return speeds("core", cpu.back()) + (gpu.empty() ? "" : speeds(", GPU", gpu.back()));
  }
  std::string mean() const {
    return fmt::format("ratio {:.2f}, ", geometric_mean(cpu).ratio) +
           speeds("core", geometric_mean(cpu)) +
           (gpu.empty() ? "" : speeds(", GPU", geometric_mean(gpu)));
  }
};

void bench_bounds(const Setup& setup, const DeviceRun& on_gpu, const std::string& share) {
  const std::string spec = "quantize:rel=" + share;
  heading(spec + ": size as a share of ZFP's and of SZ3's; encode / decode");
  OnBoth runs;
  std::vector<double> of_zfp;
  std::vector<double> of_sz3;
  for (const Signal& signal : setup.signals) {
    const Description& description = signal.description;
    if (!is_float(description.type)) continue;
    const std::vector<double> peers =
        ask_peers(setup, signal,
                  {"bounded", std::string(name_of(description.type)),
                   std::to_string(description.channel_count()), share});
    if (peers.empty()) return;
    const double size = runs.add(setup, on_gpu, signal, spec);
    report(signal.name,
           fmt::format("{:.3f}, {:.3f}", of_zfp.emplace_back(size / peers[0]),
                       of_sz3.emplace_back(size / peers[1])),
           runs.last());
  }
  if (runs.cpu.empty()) return;
  report(
      "geometric mean",
      fmt::format("{:.3f}, {:.3f}", geometric_mean(of_zfp), geometric_mean(of_sz3)), runs.mean(),
      verdict(std::max(geometric_mean(of_zfp), geometric_mean(of_sz3)) < 1, "smaller than both"));
  if (!on_gpu) return;
  const Figure mean = geometric_mean(runs.gpu);
  report("the slower way on the GPU", gigabytes_per_second(std::min(mean.encode, mean.decode)), "",
         verdict(std::min(mean.encode, mean.decode) >= 50e9, gigabytes_per_second(50e9)));
}

void bench_transforms(const Setup& setup, const DeviceRun& on_gpu) {
  heading("Other chains behind quantize:rel=1e-3 on the float signals: geometric mean");
  for (const std::string chain : {"fast", "max", "dct+rans", "wavelet53+rans", "wavelet97+rans"}) {
    OnBoth runs;
    for (const Signal& signal : setup.signals) {
      if (is_float(signal.description.type))
        runs.add(setup, on_gpu, signal, "quantize:rel=1e-3+" + chain);
    }
    if (!runs.cpu.empty()) report(chain, runs.mean());
  }
}

std::vector<Signal> texts_of(const Setup& setup) {
  std::vector<Signal> texts;
  std::ranges::copy_if(setup.signals, std::back_inserter(texts), [](const Signal& signal) {
    return signal.description.row_bytes() == 1 &&
           std::ranges::all_of(signal.samples, [](uint8_t byte) {
             return std::isprint(byte) != 0 || std::isspace(byte) != 0;
           });
  });
  for (const std::filesystem::path path : setup.texts) {
    std::ifstream file(path, std::ios::binary);
    texts.push_back(
        {path.filename(), {.channels = {{}}}, Bytes(std::istreambuf_iterator<char>(file), {})});
  }
  return texts;
}

void bench_block_sorting(const Setup& setup, const DeviceRun& on_gpu) {
  constexpr std::string_view kSpec = "bwt+mtf+rle+huffman";
  heading(fmt::format(
      "{}: size as a share of bzip2 -9's, and encoding speed over that of bzip2 on one core",
      kSpec));
  OnBoth runs;
  std::vector<double> shares;
  std::vector<double> speedups;
  std::vector<double> lone_speedups;
  for (const Signal& text : texts_of(setup)) {
    const std::vector<double> peer = ask_peers(setup, text, {"text"});
    if (peer.empty()) return;
    shares.push_back(runs.add(setup, on_gpu, text, kSpec) / peer[0]);
    const auto raw = static_cast<double>(text.samples.size());
    speedups.push_back((on_gpu ? runs.gpu : runs.cpu).back().encode * peer[1] / raw);
    report(text.name, fmt::format("{:.3f}, {:.1f} times", shares.back(), speedups.back()),
           runs.last() +
               OnBoth::speeds(", bzip2", {.encode = raw / peer[1], .decode = raw / peer[2]}));
    if (!on_gpu) continue;
    const double alone = on_gpu(text, kSpec, Copies::kOne).encode;
    report("  alone on the GPU",
           fmt::format("{:.1f} times", lone_speedups.emplace_back(alone * peer[1] / raw)),
           fmt::format("{:.2f} ms", raw / alone * 1e3));
  }
  if (shares.empty()) return report("skipped", "no signal is text; name some with --text");
  report("geometric mean",
         fmt::format("{:.3f}, {:.1f} times", geometric_mean(shares), geometric_mean(speedups)),
         runs.mean());
  report("the largest share", fmt::format("{:.3f}", std::ranges::max(shares)), "",
         verdict(std::ranges::max(shares) <= 1.03, "1.03"));
  if (!on_gpu) return;
  report("one text alone, geometric mean",
         fmt::format("{:.1f} times", geometric_mean(lone_speedups)), "",
         verdict(geometric_mean(lone_speedups) >= 20, "20 times"));
  report("the least speed of a full GPU", fmt::format("{:.1f} times", std::ranges::min(speedups)),
         "", verdict(std::ranges::min(speedups) >= 20, "20 times"));
}

void bench_images(const Setup& setup, const DeviceRun& on_gpu) {
  heading("Lossless images: size as a share of PNG's and of JPEG 2000's");
  if (setup.images.empty())
    report("skipped", "give a signal's shape with --image NAME=WIDTHxHEIGHT");
  for (const std::string& given : setup.images) {
    const std::string name = given.substr(0, given.find('='));
    const auto found = std::ranges::find_if(
        setup.signals, [&](const Signal& signal) { return signal.name.starts_with(name); });
    require(found != setup.signals.end() && name != given,
            "--image takes a signal's name, = and its shape");
    const std::string shape = given.substr(name.size() + 1);
    Signal signal = *found;
    const ImageShape image = signal.description.image = value_of(parse_image_shape(shape));
    const std::vector<double> peers =
        ask_peers(setup, signal,
                  {"images", std::string(name_of(signal.description.type)),
                   std::to_string(image.width), std::to_string(image.height)});
    if (peers.empty()) return;
    for (const std::string chain : {"default", "max", "spatial", "wavelet53", "dct"}) {
      OnBoth runs;
      const bool is_preset = chain == "default" || chain == "max";
      // A buffer on the GPU has no shape, but for the one in its SPEC.
      const double size = runs.add(setup, is_preset ? DeviceRun() : on_gpu, signal,
                                   is_preset ? chain : fmt::format("{}:shape={}", chain, shape));
      report(fmt::format("{}, {}", name, chain),
             fmt::format("{:.3f}, {:.3f}", size / peers[0], size / peers[1]), runs.last(),
             is_preset ? verdict(size < std::min(peers[0], peers[1]), "smaller than both") : "");
    }
  }
}

}  // namespace

void bench_composed(const Setup& setup) {
  const DeviceRun on_gpu = setup.has_gpu ? make_device_run() : DeviceRun();
  for (const char* share : {"1e-2", "1e-3", "1e-4"}) bench_bounds(setup, on_gpu, share);
  bench_transforms(setup, on_gpu);
  bench_block_sorting(setup, on_gpu);
  bench_images(setup, on_gpu);
}

}  // namespace hartley::bench
