#include <algorithm>

#include "device_codec.h"
#include "device_compare.h"
#include "kernels/codec/frame_cpu.h"
#include "kernels/core/error.h"
#include "one_core.h"

namespace hartley::bench {
namespace {

constexpr size_t kAlignment = 256;  // As cudaMalloc() gives.
constexpr size_t kZstdBytes = size_t{32} << 20;
constexpr size_t kSortedBytes = size_t{256} << 20;

}  // namespace

void repeat_on_device(ByteView pattern, size_t pitch, std::span<uint8_t> bytes,
                      gpu::Workspace& workspace) {
  workspace.clear(bytes.data(), pitch);
  workspace.copy(bytes.data(), pattern.data(), pattern.size());
  for (size_t done = pitch; done < bytes.size(); done *= 2)
    workspace.copy(&bytes[done], bytes.data(), std::min(done, bytes.size() - done));
  workspace.wait();
}

double median_seconds(const std::function<void()>& work) {
  work();
  return median({seconds_of(work), seconds_of(work), seconds_of(work)});
}

DeviceCodec::DeviceCodec() : workspace_(4 * kDeviceBytes, size_t{16} << 20) {}

DeviceRun make_device_run() {
  return [device = std::make_shared<DeviceCodec>()](const Signal& signal, std::string_view spec,
                                                    Copies copies) {
    return device->run(signal, spec, copies);
  };
}

Figure DeviceCodec::run(const Signal& signal, std::string_view spec, Copies wanted) {
  const Description& description = signal.description;
  const size_t size = signal.samples.size();
  const ByteView samples = signal.samples;
  const std::string changed = fmt::format("{} changed {} on the GPU", spec, signal.name);
  Scratch scratch;
  std::vector<Bytes> expected;
  const Chain chain = value_of(parse_codec(spec)).chain;
  const size_t frame_bytes =
      end_of_frame(description, chain, RowOffset()).value * description.row_bytes();
  const bool is_slow = tries_zstd(signal, chain);
  each_frame(signal, samples, chain, [&](FrameInput input) {
    input.header.first = RowOffset();
    expected.push_back(encode_frame(input, scratch));
  });

  workspace_.reset();
  const size_t copies = ceil_div(wanted == Copies::kOne ? size
                                 : is_slow              ? kZstdBytes
                                 : chain.bytes.any()    ? kSortedBytes
                                                        : kDeviceBytes,
                                 size);
  const size_t pitch = round_up(size, kAlignment);
  uint8_t* const rows = workspace_.device<uint8_t>(copies * pitch);
  uint8_t* const back = workspace_.zeroed<uint8_t>(copies * pitch);
  repeat_on_device(samples, pitch, {rows, copies * pitch}, workspace_);
  std::vector<Compression> plain;
  for (size_t copy = 0; copy < copies; ++copy) {
    for (size_t at = 0; at < size; at += frame_bytes) {
      const ByteView part(rows + copy * pitch + at, std::min(frame_bytes, size - at));
      const size_t room =
          Compressor::most_frame_bytes(description.type, description.channel_count(), part.size());
      plain.push_back({description.type,
                       description.channel_count(),
                       part,
                       {workspace_.device<uint8_t>(room), room}});
    }
  }

  const OnGpu where{workspace_.stream()};
  Compressor::Outcomes outcomes;
  const double encoding =
      median_seconds([&] { outcomes = compressor_.compress(plain, spec, where); });
  std::vector<Decompression> stored;
  for (size_t i = 0; i < plain.size(); ++i) {
    require(value_of(outcomes[i]) == expected[i % expected.size()].size(), changed);
    stored.push_back({plain[i].frame.first(*outcomes[i]),
                      {back + (plain[i].samples.data() - rows), plain[i].samples.size()}});
  }
  const double decoding = median_seconds([&] { outcomes = compressor_.decompress(stored, where); });

  for (const Result<size_t>& outcome : outcomes) require(outcome.status());
  repeat_on_device(checked_samples(signal, chain, expected), pitch, {rows, copies * pitch},
                   workspace_);
  require(are_same(rows, back, copies * pitch, workspace_), changed);
  for (size_t i = 0; i < expected.size(); ++i) {
    const ByteView frame = stored[stored.size() - expected.size() + i].frame;
    Bytes copy(frame.size());
    workspace_.copy(copy.data(), frame.data(), frame.size());
    workspace_.wait();
    require(copy == expected[i],
            fmt::format("the devices differ on {} with {}", signal.name, spec));
  }
  const auto raw = static_cast<double>(size);
  const auto all = static_cast<double>(copies * size);
  return {raw, raw / static_cast<double>(file_bytes(description, expected)), all / encoding,
          all / decoding, is_slow};
}

}  // namespace hartley::bench
