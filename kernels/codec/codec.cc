#include "kernels/codec/codec.h"

#include <algorithm>
#include <array>

#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley {

std::string Chain::name() const {
  if (!rans) return "raw";
  return delta ? "delta+rans" : "rans";
}

Result<Codec> parse_codec(std::string_view spec) {
  constexpr std::array<std::string_view, 6> kKnown = {"default",    "fast", "max",
                                                      "delta+rans", "rans", "raw"};
  if (std::find(kKnown.begin(), kKnown.end(), spec) == kKnown.end()) {
    return unknown_name("codec", spec, kKnown);
  }
  return Codec{std::string(spec),
               {.delta = spec != "rans" && spec != "raw", .rans = spec != "raw"}};
}

Status unknown_stage(uint8_t id) {
  const auto from = [id](Slot slot) { return id >= static_cast<uint8_t>(slot); };
  const char* slot = from(Slot::kEntropyCoder) ? "entropy coder"
                     : from(Slot::kRuns)       ? "run-length"
                     : from(Slot::kBlockSort)  ? "block sort"
                     : from(Slot::kPredictor)  ? "predictor"
                                               : "value map";
  return error(Code::kUnsupported, "{} stage 0x{:02x} is unknown to this version; upgrade hartley",
               slot, id);
}

}  // namespace hartley
