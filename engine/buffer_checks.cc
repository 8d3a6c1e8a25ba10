#include "engine/buffer_checks.h"

#include "kernels/core/error.h"

namespace hartley {

Status check_buffer(const Compression& buffer, const Chain& chain, FrameInput& input) {
  FrameHeader& header = input.header;
  if (!is_sample_type(static_cast<uint8_t>(buffer.type)))
    return error(Code::kUsage, "{} is not a sample type", static_cast<int>(buffer.type));
  if (buffer.channels == 0 || buffer.channels > kMaxChannels)
    return error(Code::kUsage, "a row has from 1 to {} channels, not {}", kMaxChannels,
                 buffer.channels);
  if (buffer.samples.size() > Compressor::kMostSampleBytes) {
    return error(Code::kLimit, "a buffer holds at most {} bytes, not {}; cut it into several",
                 Compressor::kMostSampleBytes, buffer.samples.size());
  }
  const auto bytes = static_cast<uint32_t>(buffer.samples.size());
  const uint32_t row_bytes = buffer.channels * width_of(buffer.type);
  if (bytes % row_bytes != 0)
    return error(Code::kInvalid, "{} bytes are not a whole number of rows of {} bytes", bytes,
                 row_bytes);
  header.type = buffer.type;
  header.channels = buffer.channels;
  header.rows = bytes / row_bytes;
  HARTLEY_TRY(check_chain(chain, header.channels, {}));
  input.use(chain);
  if (const size_t most = bytes == 0 ? 0 : most_frame_bytes(header); buffer.frame.size() < most)
    return error(Code::kUsage, "the frame needs room for {} bytes, and has {}", most,
                 buffer.frame.size());
  return {};
}

Status check_room(const Decompression& buffer, const FrameHeader& header) {
  if (buffer.samples.size() >= header.sample_bytes()) return {};
  return error(Code::kUsage, "the samples need room for {} bytes, and have {}",
               header.sample_bytes(), buffer.samples.size());
}

}  // namespace hartley
