#include "pcodec_peer.h"

#include <sstream>

#include "kernels/core/error.h"
#include "one_core.h"

namespace hartley::bench {
Result<Figure> run_pcodec(const Setup& setup, const Signal& signal, double seconds) {
  HARTLEY_ASSIGN(const std::string output,
                 run_peer_script(setup, "pcodec_peer.py",
                                 {std::string(name_of(signal.description.type)),
                                  std::to_string(signal.description.channel_count()),
                                  std::to_string(seconds), std::to_string(kWalkBytes)},
                                 signal.samples));
  double size = 0;
  double encoding = 0;
  double decoding = 0;
  std::istringstream(output) >> size >> encoding >> decoding;
  require(decoding > 0, "pcodec failed on " + signal.name);
  const auto raw = static_cast<double>(signal.samples.size());
  return Figure{raw, raw / size, raw / encoding, raw / decoding};
}

}  // namespace hartley::bench
