#include "kernels/codec/codec.h"

#include <algorithm>
#include <array>

#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley {
namespace {

struct Named {
  Stage stage;
  std::string_view name;
  bool Chain::* flag = nullptr;  // Null for one that ends a chain.
  bool in_specs = true;
};

// In the order of a chain.
constexpr std::array<Named, 16> kStages = {{{Stage::kDecimal, "decimal", &Chain::decimal},
                                            {Stage::kDictionary, "dictionary", &Chain::dictionary},
                                            {Stage::kScale, "scale", nullptr, false},
                                            {Stage::kWideDelta, "wide_delta", nullptr, false},
                                            {Stage::kGrid, "grid", nullptr, false},
                                            {Stage::kLag, "lag", &Chain::lag},
                                            {Stage::kDelta, "delta", &Chain::delta},
                                            {Stage::kMultiple, "multiple", &Chain::multiple},
                                            {Stage::kLpc, "lpc", &Chain::lpc},
                                            {Stage::kRle, "rle", &Chain::rle},
                                            {Stage::kRans, "rans"},
                                            {Stage::kHuffman, "huffman"},
                                            {Stage::kArithmetic, "arithmetic"},
                                            {Stage::kZstd, "zstd"},
                                            {Stage::kRaw, "raw"},
                                            {Stage::kConstant, "constant", nullptr, false}}};
constexpr std::array<std::string_view, 3> kPresets = {"fast", "default", "max"};

Status unknown_part(std::string_view part) {
  std::vector<std::string_view> known(kPresets.begin(), kPresets.end());
  for (const Named& named : kStages) {
    if (named.in_specs) known.push_back(named.name);
  }
  return unknown_name("codec", part, known);
}

Result<Chain> parse_stages(std::string_view spec) {
  Chain chain{.coder = Stage::kRans};
  const Named* last = nullptr;
  for (const std::string_view part : split(spec, '+')) {
    if (std::ranges::find(kPresets, part) != kPresets.end()) {
      return error(Code::kUsage, "the preset {} chooses its own stages; give it alone", part);
    }
    const Named* named = std::ranges::find(kStages, part, &Named::name);
    if (part.empty())
      return error(Code::kUsage, "the codec has an empty stage; join stages with one +");
    if (named == kStages.end()) return unknown_part(part);
    if (!named->in_specs)
      return error(Code::kUsage, "only the presets choose {}; give fast, default or max", part);
    const bool stands_alone = named->stage == Stage::kZstd || named->stage == Stage::kRaw;
    if (stands_alone && part != spec)
      return error(Code::kUsage, "{} takes the samples as they are; give it alone", part);
    if (last != nullptr && (named <= last || last->flag == nullptr)) {
      return error(Code::kUsage,
                   "{} cannot follow {}; the order is decimal or dictionary, lag, delta, multiple, "
                   "lpc or rle, and one of rans, huffman and arithmetic",
                   part, last->name);
    }
    if (named->flag == nullptr) chain.coder = named->stage;
    if (named->flag != nullptr) chain.*named->flag = true;
    last = named;
  }
  if (chain.decimal && chain.dictionary)
    return error(Code::kUsage, "give decimal or dictionary, not both");
  if (chain.lpc && chain.rle) return error(Code::kUsage, "give lpc or rle, not both");
  // The stage finds runs of zeros, and those of equal samples are zeros once they are differenced.
  chain.delta = chain.delta || (chain.rle && !chain.lag);
  return chain;
}

}  // namespace

std::string_view name_of(Stage stage) {
  const Named* named = std::ranges::find(kStages, stage, &Named::stage);
  return named == kStages.end() ? "" : named->name;
}

Result<Codec> parse_codec(std::string_view spec) {
  if (const auto* preset = std::ranges::find(kPresets, spec); preset != kPresets.end()) {
    return Codec{std::string(spec),
                 {static_cast<Effort>(1 + (preset - kPresets.begin())), Stage::kRans}};
  }
  HARTLEY_ASSIGN(const Chain chain, parse_stages(spec));
  return Codec{std::string(spec), chain};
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
