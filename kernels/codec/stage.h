// Stages, and what a team is asked to do with them.
#pragma once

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
  kQuantize,
  kDelta = 0x40,
  kLag,
  kMultiple,
  kLpc,
  kSpatial,
  kDct,
  kWavelet53,
  kWavelet97,
  kBytes = 0x80,
  kBwt,
  kMtf,
  kRle = 0xA0,
  kRans = 0xC0,
  kHuffman,
  kArithmetic,
  kConstant,
  kZstd,
  kPlain,
};

// How hard an encoder looks for stages. With kNamed it uses those of its chain, where they apply.
enum class Effort : uint8_t { kNamed, kFast, kDefault, kMax };

// What takes a group's values to a coder, apart from a quantiser and a transform.
struct Stages {
  Effort effort = Effort::kNamed;
  Stage coder = Stage::kRaw;
  Stage map = Stage::kRaw;  // `decimal`, `scale`, `wide_delta` or `grid`.
  uint8_t deltas = 0;
  bool dictionary : 1 = false;
  bool lag : 1 = false;
  bool multiple : 1 = false;
  bool lpc : 1 = false;
  bool rle : 1 = false;
  bool adapts : 1 = false;  // The coder's tables may follow the size of recent residuals.
  bool as_is : 1 = false;   // Not even a level is taken off.

  HARTLEY_HD bool chooses() const { return effort != Effort::kNamed; }
  // How long the stripes are, and how hard their tokens are looked for.
  HARTLEY_HD Effort coder_effort() const { return adapts && !chooses() ? Effort::kMax : effort; }
  bool operator==(const Stages&) const = default;
};

// A transform or `spatial`, which stands before the other predictors.
struct Shaping {
  static constexpr uint32_t kMostLevels = 16;

  Stage stage = Stage::kRaw;
  uint8_t depth = 0;  // A wavelet's levels, or the log2 of a DCT's block. 0 is the default.
  uint8_t dims = 0;   // 0 is 2 for images and otherwise 1.
  ImageShape image;

  bool operator==(const Shaping&) const = default;
};

// Stages that take all that the others made of a group, as bytes. With no coder there are none.
struct ByteStages {
  Stage coder = Stage::kRaw;
  bool bwt = false;
  bool mtf = false;
  bool rle = false;

  bool any() const { return coder != Stage::kRaw; }
  bool operator==(const ByteStages&) const = default;
};

// What a team is given for one group.
struct Recipe {
  Stages stages;
  Shaping shaping;
  // With `quantize`, that of the group's first channel. Those of the others lie a pitch apart.
  const double* bounds = nullptr;
  uint32_t bounds_pitch = 0;
  bool is_relative = false;
};

}  // namespace hartley
