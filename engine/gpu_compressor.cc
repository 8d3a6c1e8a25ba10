// A call's buffers are cut into parts, which take turns on a few streams. So the host lays out one
// part while others run, and kernels that wait for memory run beside those that compute.
#include "engine/gpu_compressor.h"

#include <algorithm>
#include <deque>

#include "engine/buffer_checks.h"
#include "kernels/codec/frame_cpu.h"
#include "kernels/codec/frame_gpu.h"
#include "kernels/codec/frame_layout.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

using Outcomes = Compressor::Outcomes;

struct Tuning {
  static constexpr size_t kStreams = 6;
  static constexpr size_t kPartBytes = size_t{64} << 20;
  static constexpr size_t kPartFrames = 4096;
  // The working memory that a part can use.
  static constexpr size_t kBytesPerByte = 32;
  static constexpr size_t kLeastBytes = size_t{32} << 20;
  // So that a few texts go through the stages for bytes together.
  static constexpr size_t kWantedForTexts = size_t{256} << 20;
  static constexpr size_t kPinnedBytes = size_t{4} << 20;
};

Status check_alignment(const uint8_t* samples, SampleType type) {
  if (reinterpret_cast<uintptr_t>(samples) % width_of(type) == 0) return {};
  return error(Code::kUsage, "{} samples on the GPU must be aligned to {} bytes", name_of(type),
               width_of(type));
}

struct Part {
  explicit Part(size_t bytes) : device_bytes(bytes), workspace(bytes, Tuning::kPinnedBytes) {}
  // Kernels that are still queued use the caller's buffers.
  ~Part() { cudaStreamSynchronize(workspace.stream()); }

  Bytes download(ByteView bytes) {
    Bytes copy(bytes.size());
    workspace.copy(copy.data(), bytes.data(), bytes.size());
    workspace.wait();
    return copy;
  }
  size_t upload(const Bytes& bytes, std::span<uint8_t> to) {
    workspace.copy(to.data(), bytes.data(), bytes.size());
    workspace.wait();
    return bytes.size();
  }

  const size_t device_bytes;
  gpu::Workspace workspace;
  gpu::FrameEncoder encoder{workspace};
  gpu::FrameDecoder decoder{workspace};
  std::vector<size_t> buffers;  // Which of the call's it holds.
};

class CudaCompressor final : public GpuCompressor {
 public:
  explicit CudaCompressor(size_t most_bytes)
      : most_part_bytes_(most_bytes / Tuning::kStreams), parts_(Tuning::kStreams) {}

  Result<Outcomes> compress(std::span<const Compression> batch, const Chain& chain,
                            OnGpu where) override {
    Outcomes outcomes(batch.size(), size_t{0});
    FrameInput input;
    const FrameHeader& header = input.header;
    const auto add = [&](Part& part, size_t i) -> Result<size_t> {
      HARTLEY_TRY(check_buffer(batch[i], chain, input));
      HARTLEY_TRY(check_alignment(batch[i].samples.data(), header.type));
      if (header.rows > 0)
        part.encoder.add(header, input.chain, {batch[i].samples.data()}, batch[i].frame.data());
      return header.raw_bytes();
    };
    const auto finish = [&](Part& part, size_t frame, size_t i) {
      const size_t bytes = part.encoder.bytes_of(frame);
      const std::span<const bool> repeats = part.encoder.repeats_in(frame);
      outcomes[i] = bytes;
      if (std::ranges::find(repeats, true) == repeats.end()) return;
      const Bytes samples = part.download(batch[i].samples);
      FrameInput on_host{.samples = SpanList(samples)};
      HARTLEY_CHECK(check_buffer(batch[i], chain, on_host).ok());
      outcomes[i] = part.upload(
          with_host_stages(on_host, part.download(batch[i].frame.first(bytes)), repeats),
          batch[i].frame);
    };
    const size_t least_wanted = chain.bytes.any() ? Tuning::kWantedForTexts : 0;
    HARTLEY_TRY(run(batch, where, least_wanted, outcomes, [](Part&, size_t) {}, add, finish));
    return outcomes;
  }

  Result<Outcomes> decompress(std::span<const Decompression> batch, OnGpu where) override {
    Outcomes outcomes(batch.size(), size_t{0});
    FrameView view;
    const auto prepare = [&](Part& /*part*/, size_t first) { fetch_headers(batch, first, where); };
    const auto add = [&](Part& part, size_t i) -> Result<size_t> {
      if (batch[i].frame.empty()) return size_t{0};
      HARTLEY_TRY(parse(part, batch[i].frame, i, view));
      HARTLEY_TRY(check_room(batch[i], view.header));
      HARTLEY_TRY(check_alignment(batch[i].samples.data(), view.header.type));
      part.decoder.add(view, {batch[i].samples.data(),
                              part.workspace.device<uint8_t>(view.header.time_bytes())});
      outcomes[i] = view.header.sample_bytes();
      return view.header.raw_bytes();
    };
    const auto finish = [&](Part& part, size_t frame, size_t i) {
      if (part.decoder.needs_host(frame)) {
        const Result<RowBlock> block = decode_frame(part.download(batch[i].frame), scratch_);
        outcomes[i] = block.ok() ? Result<size_t>(part.upload(block->samples, batch[i].samples))
                                 : block.status();
      } else if (const Status status = part.decoder.status_of(frame); !status.ok()) {
        outcomes[i] = status;
      }
    };
    fetched_ = {};
    HARTLEY_TRY(run(batch, where, 0, outcomes, prepare, add, finish));
    return outcomes;
  }

 private:
  // prepare(part, first) comes before a part is filled from that buffer on. add(part, i) gives the
  // bytes of rows that it added, and finish(part, frame, i) comes once those have run.
  template <typename Buffer, typename Prepare, typename Add, typename Finish>
  Status run(std::span<const Buffer> batch, OnGpu where, size_t least_wanted, Outcomes& outcomes,
             Prepare prepare, Add add, Finish finish) {
    size_t total = 0;
    for (const Buffer& buffer : batch) total += buffer.samples.size();
    const size_t part_bytes =
        std::min(Tuning::kPartBytes, most_part_bytes_ / Tuning::kBytesPerByte + 1);
    const size_t wanted =
        std::max(least_wanted, std::bit_ceil(std::min(total, part_bytes)) * Tuning::kBytesPerByte);
    const size_t device_bytes = std::max(Tuning::kLeastBytes, std::min(wanted, most_part_bytes_));
    const auto drain = [&](std::unique_ptr<Part>& part) {
      if (!part || part->buffers.empty()) return;
      part->workspace.wait(gpu::Workspace::Wait::kSpin);
      part->decoder.finish();
      for (size_t frame = 0; frame < part->buffers.size(); ++frame)
        finish(*part, frame, part->buffers[frame]);
      part->buffers.clear();
      part->encoder.clear();
      part->decoder.clear();
      part->workspace.reset();
    };
    try {
      size_t turn = 0;
      for (size_t next = 0; next < batch.size(); ++turn) {
        std::unique_ptr<Part>& part = parts_[turn % parts_.size()];
        drain(part);
        if (part && part->device_bytes < device_bytes) part.reset();
        if (!part) part = std::make_unique<Part>(device_bytes);
        if (turn < parts_.size()) part->workspace.follow(where.stream);
        prepare(*part, next);
        const size_t end = std::min(batch.size(), next + Tuning::kPartFrames);
        for (size_t held = 0; next < end && held < part_bytes; ++next) {
          const Result<size_t> added = add(*part, next);
          if (!added.ok()) outcomes[next] = added.status();
          if (!added.ok() || *added == 0) continue;
          held += *added;
          part->buffers.push_back(next);
        }
        part->encoder.launch();
        part->decoder.launch();
      }
      for (size_t i = 0; i < parts_.size(); ++i) drain(parts_[(turn + i) % parts_.size()]);
      return {};
    } catch (const gpu::Fault& fault) {
      return {Code::kIo, fault.what()};
    }
  }

  // Makes sure of the headers of a part's worth of frames from `first`, and takes more with them.
  void fetch_headers(std::span<const Decompression> batch, size_t first, OnGpu where) {
    constexpr size_t kMostFetched = 4 * Tuning::kPartFrames;
    if (std::min(batch.size(), first + Tuning::kPartFrames) <= fetched_.end) return;
    if (!headers_) headers_.emplace(1, kMostFetched * (gpu::kHeaderSlotBytes + sizeof(ByteView)));
    headers_->reset();
    fetched_ = {first, std::min(batch.size(), first + kMostFetched),
                headers_->pinned<uint8_t>(kMostFetched * gpu::kHeaderSlotBytes)};
    ByteView* const frames = headers_->pinned<ByteView>(fetched_.end - first);
    for (size_t i = first; i < fetched_.end; ++i) frames[i - first] = batch[i].frame;
    headers_->follow(where.stream);
    gpu::fetch_headers({frames, fetched_.end - first}, fetched_.slots, *headers_);
    headers_->wait(gpu::Workspace::Wait::kSpin);
  }

  Status parse(Part& part, ByteView frame, size_t index, FrameView& view) const {
    const ByteView start(fetched_.slots + (index - fetched_.first) * gpu::kHeaderSlotBytes,
                         std::min(frame.size(), gpu::kHeaderSlotBytes));
    // The next few lie in lines that the GPU has just written.
    __builtin_prefetch(start.data() + 8 * gpu::kHeaderSlotBytes);
    HARTLEY_TRY(frame_length(start).status());
    const size_t header_bytes =
        std::min<size_t>(load<uint32_t>(&start[HeaderBytes::kHeaderLengthAt]), frame.size());
    if (header_bytes <= start.size()) return parse_frame(start, frame, view);
    return parse_frame(part.download(frame.first(header_bytes)), frame, view);
  }

  const size_t most_part_bytes_;
  std::vector<std::unique_ptr<Part>> parts_;
  std::optional<gpu::Workspace> headers_;
  struct {
    size_t first = 0;
    size_t end = 0;
    uint8_t* slots = nullptr;
  } fetched_;
  Scratch scratch_;
};

}  // namespace

Result<std::unique_ptr<GpuCompressor>> GpuCompressor::open(size_t most_bytes) {
  if (int driver = 0; cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
    return error(Code::kUnsupported, "no NVIDIA driver is installed");
  size_t free = 0;
  size_t total = 0;
  if (const cudaError_t result = cudaMemGetInfo(&free, &total); result != cudaSuccess)
    return error(Code::kUnsupported, "cannot use a GPU: {}", cudaGetErrorString(result));
  return {std::make_unique<CudaCompressor>(std::min(most_bytes, free / 2))};
}

}  // namespace hartley
