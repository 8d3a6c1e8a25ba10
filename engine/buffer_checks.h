// What the Compressor asks of a buffer, wherever it lies.
#pragma once

#include "hartley/codec.h"
#include "kernels/codec/frame.h"

namespace hartley {

// Gives `input` the chain and the header of the buffer's frame, which may have no rows.
Status check_buffer(const Compression& buffer, const Chain& chain, FrameInput& input);
Status check_room(const Decompression& buffer, const FrameHeader& header);

}  // namespace hartley
