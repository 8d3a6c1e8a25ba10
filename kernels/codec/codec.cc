#include "kernels/codec/codec.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley {
namespace {

// A chain has at most one stage of each place, in this order, but may have two of `delta`.
enum class Place : uint8_t {
  kQuantizer,
  kDictionary,
  kMap,
  kTransform,
  kLag,
  kDelta,
  kMultiple,
  kLpc,
  kBwt,
  kMtf,
  kRle,
  kCoder,
  kAlone,
  kImplied,
};

struct Named {
  Stage stage;
  std::string_view name;
  Place place;
  std::string_view keys;
};

constexpr std::array<Named, 25> kStages = {{
    {Stage::kQuantize, "quantize", Place::kQuantizer, "abs rel"},
    {Stage::kDictionary, "dictionary", Place::kDictionary},
    {Stage::kDecimal, "decimal", Place::kMap},
    {Stage::kScale, "scale", Place::kMap},
    {Stage::kWideDelta, "wide_delta", Place::kMap},
    {Stage::kGrid, "grid", Place::kMap},
    {Stage::kSpatial, "spatial", Place::kTransform, "shape"},
    {Stage::kDct, "dct", Place::kTransform, "block dims shape"},
    {Stage::kWavelet53, "wavelet53", Place::kTransform, "levels dims shape"},
    {Stage::kWavelet97, "wavelet97", Place::kTransform, "levels dims shape"},
    {Stage::kLag, "lag", Place::kLag},
    {Stage::kDelta, "delta", Place::kDelta},
    {Stage::kMultiple, "multiple", Place::kMultiple},
    {Stage::kLpc, "lpc", Place::kLpc},
    {Stage::kBwt, "bwt", Place::kBwt},
    {Stage::kMtf, "mtf", Place::kMtf},
    {Stage::kRle, "rle", Place::kRle},
    {Stage::kRans, "rans", Place::kCoder},
    {Stage::kHuffman, "huffman", Place::kCoder},
    {Stage::kArithmetic, "arithmetic", Place::kCoder},
    {Stage::kZstd, "zstd", Place::kAlone},
    {Stage::kRaw, "raw", Place::kAlone},
    {Stage::kConstant, "constant", Place::kImplied},
    {Stage::kBytes, "bytes", Place::kImplied},
    {Stage::kPlain, "plain", Place::kImplied},
}};
constexpr std::array<std::string_view, 3> kPresets = {"fast", "default", "max"};
constexpr uint32_t kMostImageSide = 65535;

Status unknown_part(std::string_view part) {
  std::vector<std::string_view> known(kPresets.begin(), kPresets.end());
  for (const Named& named : kStages) {
    if (named.place != Place::kImplied) known.push_back(named.name);
  }
  return unknown_name("codec", part, known);
}

Status set_bounds(std::string_view key, std::string_view list, Loss& loss) {
  if (loss.any()) return error(Code::kUsage, "give quantize abs or rel, not both");
  loss.is_relative = key == "rel";
  for (const std::string_view text : split(list, '/')) {
    const std::optional<double> bound = parse_number(text);
    if (!bound || !loss.is_sound(*bound)) {
      return error(Code::kUsage, "quantize:{} is {}; give {}, or one for each channel joined by /",
                   key, quoted_text(text),
                   loss.is_relative
                       ? fmt::format("a share of the range from 0 to {}", Loss::kMostRelative)
                       : "a finite number from 0");
    }
    loss.bounds.push_back(std::abs(*bound));
  }
  if (loss.bounds.size() <= kMaxChannels) return {};
  return error(Code::kLimit, "quantize has {} bounds; the limit is {}", loss.bounds.size(),
               kMaxChannels);
}

Status set_parameter(const Named& named, std::string_view key, std::string_view value,
                     Chain& chain) {
  if (named.stage == Stage::kQuantize) return set_bounds(key, value, chain.loss);
  Shaping& shaping = chain.shaping;
  if (key == "shape") {
    HARTLEY_ASSIGN(shaping.image, parse_image_shape(value));
    return {};
  }
  const uint64_t number = parse_count(value).value_or(0);
  const auto wrong = [&](std::string_view allowed) {
    return error(Code::kUsage, "{}:{} is {}; give {}", named.name, key, quoted_text(value),
                 allowed);
  };
  if (key == "dims") {
    if (number < 1 || number > 2) return wrong("1 or 2");
    shaping.dims = number;
  } else if (key == "block") {
    if (number < 8 || number > 64 || !std::has_single_bit(number)) return wrong("8, 16, 32 or 64");
    shaping.depth = std::countr_zero(number);
  } else {
    if (number < 1 || number > Shaping::kMostLevels)
      return wrong(fmt::format("1 to {}", Shaping::kMostLevels));
    shaping.depth = number;
  }
  return {};
}

Status set_parameters(const Named& named, std::string_view list, Chain& chain) {
  if (named.keys.empty()) return error(Code::kUsage, "{} takes no parameters", named.name);
  const std::vector<std::string_view> known = split(named.keys, ' ');
  std::vector<std::string_view> given;
  for (const std::string_view pair : split(list, ',')) {
    const std::string_view key = pair.substr(0, pair.find('='));
    if (std::ranges::find(known, key) == known.end())
      return unknown_name(fmt::format("parameter of {}", named.name), key, known);
    if (key == pair) return error(Code::kUsage, "{}:{} needs a value, after =", named.name, key);
    if (std::ranges::find(given, key) != given.end())
      return error(Code::kUsage, "{} has {} twice", named.name, key);
    given.push_back(key);
    HARTLEY_TRY(set_parameter(named, key, pair.substr(key.size() + 1), chain));
  }
  return {};
}

Status check_order(const Named& last, const Named& next, const Chain& chain) {
  if (next.stage == Stage::kDelta && last.stage == Stage::kDelta)
    return chain.deltas < 2 ? Status() : error(Code::kUsage, "a chain has at most two of delta");
  if (next.stage == last.stage) return error(Code::kUsage, "the codec has {} twice", next.name);
  if (next.place == last.place)
    return error(Code::kUsage, "{} and {} take the same slot; give one", last.name, next.name);
  if (next.place == Place::kMap && chain.loss.any())
    return error(Code::kUsage, "{} has nothing to do after quantize, which leaves small integers",
                 next.name);
  if (next.place > last.place) return {};
  return error(Code::kUsage,
               "{} cannot follow {}; the order is quantize, dictionary, another value map, a "
               "transform or spatial, lag, delta, multiple, lpc, bwt, mtf, rle, and a coder",
               next.name, last.name);
}

void add_stage(const Named& named, Chain& chain) {
  const auto is = [&](Place place) { return named.place == place; };
  if (is(Place::kMap)) chain.map = named.stage;
  if (is(Place::kTransform)) chain.shaping.stage = named.stage;
  if (is(Place::kCoder) || is(Place::kAlone)) chain.coder = named.stage;
  if (is(Place::kDictionary)) chain.dictionary = true;
  if (is(Place::kLag)) chain.lag = true;
  if (is(Place::kDelta)) ++chain.deltas;
  if (is(Place::kMultiple)) chain.multiple = true;
  if (is(Place::kLpc)) chain.lpc = true;
  if (is(Place::kBwt)) chain.bytes.bwt = true;
  if (is(Place::kMtf)) chain.bytes.mtf = true;
  if (is(Place::kRle)) chain.rle = true;
}

// `rle` finds runs of zeros, so it brings a stage that makes zeros of equal values. Where a plane's
// own runs cannot follow the stages before, it takes their bytes.
void settle_named(Chain& chain) {
  // `spatial` leaves each line's own pixels to the next stage.
  if (chain.shaping.stage == Stage::kSpatial && chain.deltas == 0 && !chain.rle) chain.lpc = true;
  ByteStages& bytes = chain.bytes;
  if (bytes.bwt || bytes.mtf || (chain.rle && (chain.lpc || (chain.lag && chain.deltas == 2)))) {
    bytes.rle = chain.rle;
    bytes.mtf = bytes.mtf || (bytes.bwt && bytes.rle);
    bytes.coder = chain.coder;
    chain.rle = false;
    chain.coder = Stage::kRaw;
    if (chain != Chain{.bytes = bytes}) chain.coder = Stage::kPlain;
  } else if (chain.rle && !chain.lag && chain.deltas == 0 && chain.shaping.stage == Stage::kRaw) {
    chain.deltas = 1;
  }
}

Result<Chain> parse_stages(std::string_view spec) {
  if (spec.find(' ') != std::string_view::npos)
    return error(Code::kUsage,
                 "the codec has a space; join stages with + alone, which in a URL is %2B");
  Chain chain{{.coder = Stage::kRans}};
  const Named* last = nullptr;
  const std::vector<std::string_view> parts = split_codec(spec);
  for (const std::string_view& part : parts) {
    const std::string_view name = part.substr(0, part.find(':'));
    if (name.empty())
      return error(Code::kUsage, "the codec has an empty stage; join stages with one +");
    if (const auto* preset = std::ranges::find(kPresets, name); preset != kPresets.end()) {
      if (name != part) return error(Code::kUsage, "{} takes no parameters", name);
      if (&part != &parts.back() || static_cast<Stages&>(chain) != Stages{.coder = Stage::kRans}) {
        return error(Code::kUsage,
                     "the preset {} chooses its own stages; give it alone, or last after "
                     "quantize, a transform or spatial",
                     name);
      }
      if (chain.bytes != ByteStages())
        return error(Code::kUsage, "{} cannot follow {}; give a coder", name, last->name);
      chain.effort = static_cast<Effort>(1 + (preset - kPresets.begin()));
      return chain;
    }
    const Named* named = std::ranges::find(kStages, name, &Named::name);
    if (named == kStages.end()) return unknown_part(name);
    if (named->place == Place::kImplied)
      return error(Code::kUsage, "an encoder puts in {} where it is needed; leave it out", name);
    if (named->place == Place::kAlone && parts.size() > 1)
      return error(Code::kUsage, "{} takes the samples as they are; give it alone", name);
    if (last != nullptr) HARTLEY_TRY(check_order(*last, *named, chain));
    if (name != part) HARTLEY_TRY(set_parameters(*named, part.substr(name.size() + 1), chain));
    if (named->stage == Stage::kQuantize && !chain.loss.any()) {
      return error(Code::kUsage,
                   "quantize needs an error bound: quantize:abs=0.01 in the samples' units, or "
                   "quantize:rel=0.001 as a share of each channel's range");
    }
    add_stage(*(last = named), chain);
  }
  if (last->stage == Stage::kQuantize) chain.effort = Effort::kDefault;
  settle_named(chain);
  return chain;
}

}  // namespace

std::string_view name_of(Stage stage) {
  const Named* named = std::ranges::find(kStages, stage, &Named::stage);
  return named == kStages.end() ? "" : named->name;
}

bool Loss::is_sound(double bound) const {
  return bound >= 0 && (is_relative ? bound <= kMostRelative : std::isfinite(bound));
}

std::string Loss::text() const {
  std::string list;
  for (const double bound : bounds) list += fmt::format("{}{}", list.empty() ? "" : "/", bound);
  return (is_relative ? "rel=" : "abs=") + list;
}

Chain Chain::lossless() const {
  Chain exact = *this;
  exact.loss = {};
  return exact;
}

std::vector<std::string_view> split_codec(std::string_view spec) {
  const auto is_digit = [&](size_t at) {
    return at < spec.size() && spec[at] >= '0' && spec[at] <= '9';
  };
  std::vector<std::string_view> parts;
  size_t start = 0;
  for (size_t at = 0; at < spec.size(); ++at) {
    const bool is_in_number =
        at > 0 && (spec[at - 1] == 'e' || spec[at - 1] == 'E') && is_digit(at + 1);
    if (spec[at] != '+' || is_in_number) continue;
    parts.push_back(spec.substr(start, at - start));
    start = at + 1;
  }
  parts.push_back(spec.substr(start));
  return parts;
}

Result<Codec> parse_codec(std::string_view spec) {
  HARTLEY_ASSIGN(Chain chain, parse_stages(spec));
  if (chain.shaping.dims == 1 && chain.shaping.image.pixels() > 0)
    return error(Code::kUsage, "a shape is for two dimensions; leave out dims=1 or the shape");
  if (std::ranges::all_of(chain.loss.bounds, [](double bound) { return bound == 0; }))
    chain.loss = {};
  return Codec{std::string(spec), std::move(chain)};
}

Result<Codec> parse_codec(std::string_view spec, const Description& description) {
  HARTLEY_ASSIGN(Codec codec, parse_codec(spec));
  HARTLEY_TRY(check_chain(codec.chain, description.channel_count(), description.image));
  return codec;
}

Status check_chain(const Chain& chain, uint32_t channels, ImageShape image) {
  if (const size_t bounds = chain.loss.bounds.size(); bounds > 1 && bounds != channels) {
    return error(Code::kUsage, "quantize has {} bounds for {}; give one, or one for each", bounds,
                 counted(channels, "channel"));
  }
  const Shaping& shaping = chain.shaping;
  if ((shaping.stage == Stage::kSpatial || shaping.dims == 2) && shaping.image.pixels() == 0 &&
      image.pixels() == 0) {
    return error(Code::kUsage,
                 "{0} needs an image shape, and the rows have none; give it as {0}:shape=160x120",
                 name_of(shaping.stage));
  }
  return {};
}

Result<ImageShape> parse_image_shape(std::string_view text) {
  const std::vector<std::string_view> sides = split(text, 'x');
  const auto side = [&](size_t i) -> uint32_t {
    return sides.size() == 2 ? std::min<uint64_t>(parse_count(sides[i]).value_or(0), UINT32_MAX)
                             : 0;
  };
  const ImageShape image{side(0), side(1)};
  if (image.pixels() == 0) {
    return error(Code::kUsage, "{} is no image shape; give the width and the height, as in 160x120",
                 quoted_text(text));
  }
  HARTLEY_TRY(check_image_shape(image));
  return image;
}

Status check_image_shape(ImageShape image) {
  if (image == ImageShape() || (std::min(image.width, image.height) > 0 &&
                                std::max(image.width, image.height) <= kMostImageSide))
    return {};
  return error(Code::kUsage, "an image of {}x{} is out of range; each side is from 1 to {}",
               image.width, image.height, kMostImageSide);
}

uint32_t unit_within(ImageShape image, uint32_t most) {
  if (image.pixels() == 0 || image.width > most) return 1;
  return image.pixels() <= most ? image.pixels() : image.width;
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
