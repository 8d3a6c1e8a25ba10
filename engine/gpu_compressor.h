// The Compressor's calls on buffers that are on the GPU.
#pragma once

#include "hartley/codec.h"
#include "kernels/codec/codec.h"

namespace hartley {

class GpuCompressor {
 public:
  // Fails with the reason if there is no usable GPU, or if the build has no CUDA.
  static Result<std::unique_ptr<GpuCompressor>> open(size_t most_bytes);
  virtual ~GpuCompressor() = default;

  // These fail only if the GPU did.
  virtual Result<Compressor::Outcomes> compress(std::span<const Compression> batch,
                                                const Chain& chain, OnGpu where) = 0;
  virtual Result<Compressor::Outcomes> decompress(std::span<const Decompression> batch,
                                                  OnGpu where) = 0;
};

}  // namespace hartley
