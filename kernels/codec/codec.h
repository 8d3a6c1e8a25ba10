// Stages, and the chains of them that a codec SPEC names.
#pragma once

#include <string>
#include <string_view>

#include "hartley/types.h"

namespace hartley {

// A stage's id lies in the range of its slot. A chain fills the slots in this order.
enum class Slot : uint8_t {
  kValueMap = 0x00,
  kPredictor = 0x40,
  kBlockSort = 0x80,
  kRuns = 0xA0,
  kEntropyCoder = 0xC0,
};

enum class Stage : uint8_t { kDelta = 0x40, kRans = 0xC0 };

// The stages applied to a group. With none, its samples are stored raw.
struct Chain {
  bool delta = false;
  bool rans = false;

  std::string name() const;
  bool operator==(const Chain&) const = default;
};

// What an encoder is asked for. A group that the chain does not shrink is stored raw.
struct Codec {
  std::string spec = "default";
  Chain chain{.delta = true, .rans = true};
};

Result<Codec> parse_codec(std::string_view spec);

// The error for a stage id that this build does not know.
Status unknown_stage(uint8_t id);

}  // namespace hartley
