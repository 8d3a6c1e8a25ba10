// The codec's kernels, on rows that are on the device.
#include <algorithm>

#include "harness.h"
#include "kernels/codec/frame_cpu.h"
#include "kernels/codec/group_gpu.h"
#include "kernels/core/error.h"

namespace hartley::bench {
namespace {

constexpr size_t kTotalBytes = size_t{256} << 20;

struct Speeds {
  double encode;
  double decode;
};

// Each copy of the signal is a frame.
Speeds run(gpu::Workspace& workspace, gpu::Workspace& kernels, const Signal& signal, Chain chain) {
  const FrameInput input =
      frame_input(signal.description, chain, RowOffset(), SpanList(signal.samples), {}, {});
  const std::vector<GroupShape> shapes = plan_groups(input.header);
  const size_t bytes = signal.samples.size();
  const size_t copies = ceil_div(kTotalBytes, bytes);
  const uint8_t* const original = workspace.upload(signal.samples);
  std::vector<gpu::GroupToEncode> plain;
  for (size_t i = 0; i < copies; ++i) {
    auto* rows = workspace.device<uint8_t>(bytes);
    workspace.copy(rows, original, bytes);
    for (const GroupShape& shape : shapes)
      plain.push_back({shape, chain, rows, workspace.device<uint8_t>(shape.most_bytes())});
  }
  workspace.wait();
  const auto speed_of = [&](const std::function<void()>& launch) {
    std::vector<double> times(3);
    for (double& time : times) {
      kernels.reset();
      time = seconds_of([&] {
        launch();
        gpu::check(cudaStreamSynchronize(kernels.stream()), "run the codec");
      });
    }
    return static_cast<double>(copies * bytes) / median(times);
  };
  auto* const encoded = workspace.pinned<EncodedGroup>(plain.size());
  const double encode = speed_of([&] { gpu::encode_groups(plain, encoded, kernels); });

  std::vector<gpu::GroupToDecode> stored;
  for (size_t i = 0; i < plain.size(); ++i) {
    uint8_t* rows = i % shapes.size() == 0 ? workspace.zeroed<uint8_t>(bytes) : stored.back().rows;
    stored.push_back({plain[i].shape, plain[i].to, encoded[i].bytes, rows});
  }
  workspace.wait();
  auto* const decoded = workspace.pinned<DecodedGroup>(plain.size());
  const double decode = speed_of([&] { gpu::decode_groups(stored, decoded, kernels); });

  require(std::all_of(decoded, decoded + plain.size(),
                      [](DecodedGroup group) { return group.is_sound; }),
          signal.name + " does not decode");
  const uint8_t* const back = workspace.download(stored.back().rows, bytes);
  size_t next = plain.size() - shapes.size();
  const Bytes frame = write_frame(input, [&](const GroupShape&) {
    const CodedGroup group{workspace.download(plain[next].to, encoded[next].bytes), encoded[next]};
    ++next;
    workspace.wait();
    return group;
  });
  Scratch scratch;
  require(frame == encode_frame(input, scratch), signal.name + " differs from the CPU's frame");
  require(std::ranges::equal(ByteView(back, bytes), signal.samples),
          signal.name + " came back changed");
  workspace.reset();
  return {encode, decode};
}

}  // namespace

void bench_codec_gpu(const Setup& setup) {
  gpu::Workspace workspace(4 * kTotalBytes, size_t{16} << 20);
  gpu::Workspace kernels(32 * kTotalBytes, size_t{16} << 20);
  for (const char* spec : {"fast", "default", "max", "delta+rans", "huffman", "arithmetic"}) {
    heading(fmt::format(
        "{} on the GPU, 256 MiB of groups without checksums or zstd: encode, decode", spec));
    std::vector<double> encoding;
    std::vector<double> decoding;
    for (const Signal& signal : setup.signals) {
      const auto [encode, decode] =
          run(workspace, kernels, signal, value_of(parse_codec(spec)).chain);
      encoding.push_back(encode);
      decoding.push_back(decode);
      report(signal.name, gigabytes_per_second(encode), gigabytes_per_second(decode));
    }
    report("geometric mean", gigabytes_per_second(geometric_mean(encoding)),
           gigabytes_per_second(geometric_mean(decoding)));
  }
}

}  // namespace hartley::bench
