// Times a codec on one core, on input that is not in the cache.
#pragma once

#include "figures.h"
#include "kernels/codec/frame.h"

namespace hartley::bench {

// Each pass walks over this much memory, filled with copies of its input.
constexpr size_t kWalkBytes = size_t{256} << 20;

// Cuts these rows of the signal into frames, and calls body(input) for each.
void each_frame(const Signal& signal, ByteView rows, const Chain& chain,
                const std::function<void(const FrameInput&)>& body);
// What the frames decode to, once that is seen to be the signal, or within the chain's bound of it.
Bytes checked_samples(const Signal& signal, const Chain& chain, const std::vector<Bytes>& frames);
// Of the .hty file that holds these frames.
size_t file_bytes(const Description& description, const std::vector<Bytes>& frames);
bool tries_zstd(const Signal& signal, const Chain& chain);

// Codes copies of a signal, each on its own, for `seconds` each way. A speed is that of the median
// copy. Every output is checked, off the clock, and its memory is used again for the next.
class OneCore {
 public:
  explicit OneCore(double seconds) : seconds_(seconds) {}

  // The ratio is that of a whole .hty file.
  Figure run_hartley(const Signal& signal, std::string_view spec);
  // Level 3, on the rows as they are.
  Figure run_zstd(const Signal& signal);

 private:
  double seconds_per_copy(ByteView input, const std::function<void(ByteView)>& work,
                          const std::function<void()>& check);

  const double seconds_;
  Bytes copies_;
};

}  // namespace hartley::bench
