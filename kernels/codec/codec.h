// Stages, and the chains of them that a codec SPEC names.
#pragma once

#include <string>
#include <string_view>

#include "kernels/core/sample.h"

namespace hartley {

// A stage's id lies in the range of its slot. A chain fills the slots in this order.
enum class Slot : uint8_t {
  kValueMap = 0x00,
  kPredictor = 0x40,
  kBlockSort = 0x80,
  kRuns = 0xA0,
  kEntropyCoder = 0xC0,
};

enum class Stage : uint8_t {
  kRaw = 0x00,
  kDecimal,
  kDictionary,
  kWideDelta,
  kGrid,
  kScale,
  kDelta = 0x40,
  kLag,
  kMultiple,
  kLpc,
  kRle = 0xA0,
  kRans = 0xC0,
  kHuffman,
  kArithmetic,
  kConstant,
  kZstd,
};
// Empty if this build does not know the stage.
std::string_view name_of(Stage stage);

// How hard an encoder looks for stages. With kNamed it uses those of its chain, where they apply.
enum class Effort : uint8_t { kNamed, kFast, kDefault, kMax };

// What an encoder is asked for. A group that it does not shrink is stored raw.
struct Chain {
  Effort effort = Effort::kNamed;
  Stage coder = Stage::kRaw;
  bool decimal = false;
  bool dictionary = false;
  bool lag = false;
  bool delta = false;
  bool multiple = false;
  bool lpc = false;
  bool rle = false;

  HARTLEY_HD bool chooses() const { return effort != Effort::kNamed; }
  bool operator==(const Chain&) const = default;
};

struct Codec {
  std::string spec = "default";
  Chain chain{Effort::kDefault, Stage::kRans};
};

Result<Codec> parse_codec(std::string_view spec);

// The error for a stage id that this build does not know.
Status unknown_stage(uint8_t id);

}  // namespace hartley
