// Compression of batches of buffers, in host or GPU memory, with no daemon.
#pragma once

#include <memory>

#include "hartley/types.h"

struct CUstream_st;  // What a cudaStream_t points to.

namespace hartley {

// Says that a call's buffers are in the current GPU's memory, or mapped into it. The call's work
// follows what is queued on the stream.
struct OnGpu {
  CUstream_st* stream = nullptr;
};

// Interleaved rows, and where their frame goes. No rows make a frame of no bytes.
struct Compression {
  SampleType type = SampleType::kU8;
  uint32_t channels = 1;
  ByteView samples;
  std::span<uint8_t> frame;  // Of at least Compressor::most_frame_bytes().
};

// Exactly one frame, and where its rows go. Its timestamps, if it has any, are left out.
struct Decompression {
  ByteView frame;
  std::span<uint8_t> samples;
};

struct FrameShape {
  SampleType type = SampleType::kU8;
  uint32_t channels = 1;
  uint64_t rows = 0;
  size_t frame_bytes = 0;

  size_t sample_bytes() const { return rows * channels * width_of(type); }
};

// Each buffer is one frame, the same as those of a .hty file and the same on either device. About
// 1 MiB suits a frame, and the speed comes from having many in a call.
//
// A call returns when its work is done, with each buffer's outcome: the bytes that were written, or
// why not. One that fails does not stop the others. Samples on the GPU are aligned to their type.
//
// It keeps its threads and memory between calls. One thread at a time may use it, on one GPU.
class Compressor {
 public:
  static constexpr size_t kMostSampleBytes = size_t{32} << 20;  // In one buffer.

  struct Options {
    // For buffers in host memory.
    unsigned threads = 0;  // 0 is one for each core, up to 16.
    bool may_use_gpu = true;
    // For buffers on the GPU. It takes what they need, up to about this much, and is slower with
    // less.
    size_t gpu_bytes = size_t{8} << 30;
  };
  using Outcomes = std::vector<Result<size_t>>;

  Compressor();
  explicit Compressor(Options options);
  Compressor(Compressor&&) noexcept;
  Compressor& operator=(Compressor&&) noexcept;
  ~Compressor();

  static size_t most_frame_bytes(SampleType type, uint32_t channels, size_t sample_bytes);
  // Of the frame that these bytes in host memory start with. They need only hold its header, which
  // is under 80 KiB for a frame made here, and may go on past its end.
  static Result<FrameShape> shape_of(ByteView start);

  // `codec` is a preset (fast, default or max) or stages joined by "+". Only `quantize` loses bits.
  Outcomes compress(std::span<const Compression> batch, std::string_view codec);
  Outcomes compress(std::span<const Compression> batch, std::string_view codec, OnGpu where);
  Outcomes decompress(std::span<const Decompression> batch);
  Outcomes decompress(std::span<const Decompression> batch, OnGpu where);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hartley
