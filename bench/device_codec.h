// Times the Compressor on rows that are on the device.
#pragma once

#include "figures.h"
#include "hartley/codec.h"
#include "kernels/gpu/workspace.h"

namespace hartley::bench {

constexpr size_t kDeviceBytes = size_t{1} << 30;

// Codes kDeviceBytes of copies of a signal in one call, each copy in frames of its own. A speed is
// the median of three calls after a warm-up. Every decoded byte is checked, off the clock, and a
// copy's frames against the CPU's.
class DeviceCodec {
 public:
  DeviceCodec();

  // The ratio is that of a whole .hty file. Where zstd is tried, the host takes nearly all the
  // time, and there are fewer copies. There are 256 MiB with stages for bytes.
  Figure run(const Signal& signal, std::string_view spec, Copies wanted = Copies::kMany);

 private:
  gpu::Workspace workspace_;
  Compressor compressor_;
};

// Fills `bytes` on the device with copies of `pattern`, `pitch` apart.
void repeat_on_device(ByteView pattern, size_t pitch, std::span<uint8_t> bytes,
                      gpu::Workspace& workspace);
// The median of three after a warm-up.
double median_seconds(const std::function<void()>& work);

}  // namespace hartley::bench
