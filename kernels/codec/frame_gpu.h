// Encoding and decoding batches of frames on the GPU. The kernels make and read the tiles; the
// host writes and checks the headers, with the code that the CPU path uses.
#pragma once

#include "kernels/codec/frame.h"
#include "kernels/gpu/workspace.h"

namespace hartley::gpu {

// A frame's input, and where its rows lie on the device.
struct DeviceFrame {
  const FrameInput* input = nullptr;
  const uint8_t* samples = nullptr;
  const uint8_t* times = nullptr;
};

struct EncodedTile;

// Constructing it queues the kernels. Once the workspace has been waited for, take() gives the
// frames in order.
class FrameEncoder {
 public:
  FrameEncoder(std::span<const DeviceFrame> frames, Workspace& workspace);
  Bytes take(const FrameInput& input);

 private:
  // In pinned memory, written by the kernels.
  const rans::Table* tables_ = nullptr;
  const EncodedTile* tiles_ = nullptr;
  const uint8_t* packed_ = nullptr;
};

// Decodes the frames and waits for them. A malformed frame fails alone.
std::vector<Result<RowBlock>> decode_frames(std::span<const ByteView> frames, Workspace& workspace);

}  // namespace hartley::gpu
