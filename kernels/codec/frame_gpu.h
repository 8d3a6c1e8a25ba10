// Encoding and decoding batches of frames on the GPU. The host lays out and parses the headers,
// with the code that the CPU path uses; the kernels do all that touches the rows or the groups.
//
// Add frames, launch, wait for the workspace, read the outcomes, and clear before the next batch.
#pragma once

#include "kernels/codec/byte_stages_gpu.h"
#include "kernels/codec/frame.h"
#include "kernels/codec/frame_kernels.h"
#include "kernels/gpu/transpose.h"

namespace hartley::gpu {

// A frame's samples and times on the device, each aligned to its type.
template <typename Byte>
struct DeviceRows {
  Byte* samples = nullptr;
  Byte* times = nullptr;
};

class FrameEncoder {
 public:
  explicit FrameEncoder(Workspace& workspace) : workspace_(workspace) {}

  // `to` is device or pinned memory, with room for most_frame_bytes().
  void add(const FrameHeader& header, const Chain& chain, DeviceRows<const uint8_t> rows,
           uint8_t* to);
  // It waits for the stream if a chain has stages for bytes.
  void launch();
  void clear();

  size_t bytes_of(size_t frame) const { return lengths_[frame]; }
  // For each of its groups, whether zstd is worth a try. Only the host can make that.
  std::span<const bool> repeats_in(size_t frame) const {
    return {repeats_ + frames_[frame].first_group, frames_[frame].groups};
  }

 private:
  const double* on_device(const std::vector<double>& bounds);

  Workspace& workspace_;
  std::vector<GroupShape> shapes_;
  std::vector<Transposition> splits_;
  std::vector<GroupToEncode> groups_;
  std::vector<uint32_t> frame_of_group_;
  std::vector<FrameToAssemble> frames_;
  Bytes headers_;
  std::vector<TextToEncode> texts_;
  // Those that were last sent.
  std::vector<double> bounds_;
  const double* device_bounds_ = nullptr;
  // Pinned.
  uint32_t* lengths_ = nullptr;
  bool* repeats_ = nullptr;
};

class FrameDecoder {
 public:
  explicit FrameDecoder(Workspace& workspace) : workspace_(workspace) {}

  // The view's groups lie on the device.
  void add(const FrameView& view, DeviceRows<uint8_t> rows);
  void launch();
  // Once that is done, it decodes the groups that have stages for bytes, and waits for those.
  void finish();
  void clear();

  // Whether it has a group that zstd made. Only the host can decode such a frame.
  bool needs_host(size_t frame) const;
  Status status_of(size_t frame) const;

 private:
  Workspace& workspace_;
  std::vector<GroupToDecode> groups_;
  std::vector<Transposition> joins_;
  const Transposition* device_joins_ = nullptr;
  std::vector<size_t> first_groups_{0};
  // Pinned.
  DecodedGroup* outcomes_ = nullptr;
  bool* are_damaged_ = nullptr;
};

}  // namespace hartley::gpu
