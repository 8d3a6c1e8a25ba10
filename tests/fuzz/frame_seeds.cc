#include "frame_seeds.h"

#include <cmath>
#include <set>

#include "kernels/codec/frame_cpu.h"
#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley::fuzz {
namespace {

struct Shape {
  uint32_t rows;
  uint32_t channels;
  Clock::Kind clock;
};
constexpr Shape kShapes[] = {
    {1, 1, Clock::Kind::kRate}, {150, 3, Clock::Kind::kTimestamps}, {6000, 1, Clock::Kind::kNone}};

// Each suits some stage. `noise` is from 0 to 999, and the same for the same index.
using Wave = double (*)(uint32_t i, uint32_t (*noise)(uint32_t));
constexpr Wave kWaves[] = {
    [](uint32_t, auto) { return 7.0; },
    [](uint32_t i, auto noise) { return noise(i) / 100.0; },
    [](uint32_t i, auto noise) { return std::sqrt(noise(i) % 90); },
    [](uint32_t i, auto noise) { return (noise(i) * 1000 + i) * 1.589e-9; },
    [](uint32_t i, auto noise) { return std::round(std::sqrt(noise(i) % 90) * 1000) / 1000; },
    [](uint32_t i, auto noise) { return 3e9 * i + noise(i); },
    [](uint32_t i, auto noise) {
      return 800 * std::floor(i * 8 / 7.0) + (noise(i) < 100 ? noise(i) : 0);
    },
    [](uint32_t i, auto noise) {
      return std::ldexp(noise(i) - 500.0, static_cast<int>(i / 150 % 14) - 9);
    },
    [](uint32_t i, auto) { return std::round(3000 * (std::sin(i * 0.7) + std::sin(i * 1.9))); },
    [](uint32_t i, auto noise) { return 12.0 * (noise(i % 70) + noise(i) % 3); },
    [](uint32_t i, auto noise) { return 1.0 * noise(i / 200); },
};

uint32_t noise_at(uint32_t i) {
  return (crc32c({reinterpret_cast<const uint8_t*>(&i), sizeof i}) * 0x9E3779B1U >> 8) % 1000;
}

RowBlock make_rows(const Description& description, uint32_t rows, Wave wave) {
  RowBlock block{RowOffset(5), rows, Bytes(size_t{rows} * description.row_bytes())};
  with_type(description.type, [&]<typename T>(T) {
    for (uint32_t i = 0; i < rows * description.channel_count(); ++i) {
      const double value =
          wave(i / description.channel_count(), noise_at) + i % description.channel_count();
      store(std::is_integral_v<T> ? static_cast<T>(std::llround(value)) : static_cast<T>(value),
            &block.samples[i * sizeof(T)]);
    }
  });
  for (uint32_t i = 0; description.timestamped() && i < rows; ++i)
    block.times.push_back(int64_t{4'000'000} * i + noise_at(i));
  if (description.clock.kind == Clock::Kind::kRate)
    block.marks = {{{RowOffset(2), 9}}, {block.first}};
  return block;
}

std::set<std::string> stage_names() {
  std::set<std::string> names;
  for (int id = 0; id <= UINT8_MAX; ++id) names.emplace(name_of(static_cast<Stage>(id)));
  // These two are implied by the stages for bytes.
  for (const char* name : {"", "bytes", "plain"}) names.erase(name);
  return names;
}

// The presets, each stage that can be named, and each of those after a delta.
std::vector<Chain> all_chains() {
  std::vector<std::string> specs = {"fast",
                                    "default",
                                    "max",
                                    "quantize:abs=3",
                                    "quantize:rel=1e-3+dct",
                                    "quantize:abs=2+wavelet97+huffman",
                                    "spatial:shape=10x5",
                                    "dct:shape=25x12",
                                    "wavelet53:shape=10x5",
                                    "bwt+mtf+rle+huffman",
                                    "lpc+rle"};
  for (const std::string& name : stage_names()) specs.insert(specs.end(), {name, "delta+" + name});
  std::vector<Chain> chains;
  for (const std::string& spec : specs) {
    if (const Result<Codec> codec = parse_codec(spec); codec.ok()) chains.push_back(codec->chain);
  }
  return chains;
}

std::set<std::string> stages_in(ByteView frame, Scratch& scratch) {
  std::set<std::string> names;
  const FrameView view = *parse_frame(frame);
  for (const StoredGroup& group : view.groups) {
    const std::vector<ChainBytes> chains = *list_chains(group, scratch);
    for (const ChainBytes& chain : chains) {
      for (const std::string_view name : split(chain.stages, '+')) names.emplace(name);
    }
  }
  return names;
}

}  // namespace

std::vector<Bytes> make_seeds(Scratch& scratch) {
  const std::vector<Chain> chains = all_chains();
  std::set<std::string> unused = stage_names();
  std::vector<Bytes> seeds;
  for (uint8_t type = 1; is_sample_type(type); ++type) {
    for (const Shape& shape : kShapes) {
      const Description description{.type = static_cast<SampleType>(type),
                                    .channels = std::vector<Channel>(shape.channels),
                                    .clock = {shape.clock, {100, 1}}};
      std::set<std::set<std::string>> seen;
      for (const Wave wave : kWaves) {
        const RowBlock rows = make_rows(description, shape.rows, wave);
        for (const Chain& chain : chains) {
          Bytes frame = encode_frame(frame_input(description, chain, rows), scratch);
          const RowBlock back = *decode_frame(frame, scratch);
          HARTLEY_CHECK(chain.loss.any() || back == rows);
          const std::set<std::string> stages = stages_in(frame, scratch);
          for (const std::string& name : stages) unused.erase(name);
          if (seen.insert(stages).second) seeds.push_back(std::move(frame));
        }
      }
    }
  }
  for (const std::string& name : unused)
    fmt::print(stderr, "no seed has the stage {}; add a wave that suits it\n", name);
  HARTLEY_CHECK(unused.empty());
  return seeds;
}

}  // namespace hartley::fuzz
