// The chains of stages that a codec SPEC names.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernels/codec/stage.h"

namespace hartley {

// Empty if this build does not know the stage.
std::string_view name_of(Stage stage);

// How far a decoded sample may be from the one that was given.
struct Loss {
  static constexpr double kMostRelative = 0.25;

  bool is_relative = false;  // To the range of the channel's finite samples in its frame.
  // One for all channels, or one for each. With none, every bit is kept.
  std::vector<double> bounds;

  bool any() const { return !bounds.empty(); }
  double bound_of(uint32_t channel) const { return bounds[bounds.size() > 1 ? channel : 0]; }
  bool is_sound(double bound) const;
  // As in a SPEC: "abs=0.01" or "rel=0.001/0".
  std::string text() const;
  bool operator==(const Loss&) const = default;
};

// What an encoder is asked for. A group that it does not shrink is stored raw.
struct Chain : Stages {
  Shaping shaping;
  ByteStages bytes;
  Loss loss;

  Chain lossless() const;
  bool operator==(const Chain&) const = default;
};

struct Codec {
  std::string spec = "default";
  Chain chain{{Effort::kDefault, Stage::kRans}};
};

// The stages of a SPEC, each with its parameters.
std::vector<std::string_view> split_codec(std::string_view spec);
Result<Codec> parse_codec(std::string_view spec);
// Fails too if the chain cannot take such rows.
Result<Codec> parse_codec(std::string_view spec, const Description& description);
Status check_chain(const Chain& chain, uint32_t channels, ImageShape image);

// The rows of an image if that many are allowed, or else of a line, or else 1.
uint32_t unit_within(ImageShape image, uint32_t most);
// "160x120", the width first.
Result<ImageShape> parse_image_shape(std::string_view text);
Status check_image_shape(ImageShape image);

// The error for a stage id that this build does not know.
Status unknown_stage(uint8_t id);

}  // namespace hartley
