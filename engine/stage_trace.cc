#include "engine/stage_trace.h"

#include <algorithm>
#include <cmath>

#include "kernels/codec/frame_cpu.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

constexpr size_t kMostTracedPlanes = 4;

bool is_one_of(std::string_view stage, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, stage.substr(0, stage.find(':'))) != names.end();
}
bool is_coder(std::string_view stage) {
  return is_one_of(stage, {"rans", "huffman", "arithmetic"});
}
bool is_preset(std::string_view stage) { return is_one_of(stage, {"fast", "default", "max"}); }
bool is_last_stage(std::string_view stage) {
  return is_coder(stage) || is_preset(stage) || is_one_of(stage, {"zstd", "raw"});
}

bool has_any(std::string_view stages, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(split(stages, '+'),
                             [&](std::string_view stage) { return is_one_of(stage, names); });
}
bool has_transform(std::string_view stages) {
  return has_any(stages, {"dct", "wavelet53", "wavelet97"});
}
// Whether a plane that went through these has one value for each sample, in their order.
bool keeps_places(std::string_view stages) {
  return !has_transform(stages) && !has_any(stages, {"bwt", "mtf", "rle"});
}

std::string plane_name(std::span<const ChainBytes> chains, size_t index) {
  constexpr std::array kParts = {"coarse band", "details", "corrections"};
  const std::string& stages = chains[index].stages;
  if (chains.size() == 1) return "values";
  if (!has_transform(stages)) return fmt::format("plane {}", index + 1);
  const size_t before =
      std::ranges::count_if(chains.first(index), has_transform, &ChainBytes::stages);
  // The reversible wavelet needs no corrections. Each half of a 64-bit sample has its own parts.
  return kParts[before % (has_any(stages, {"wavelet53"}) ? 2 : 3)];
}

// The stages for bytes hand them to the coder in pieces.
void join_pieces(std::vector<ChainBytes>& chains) {
  ChainBytes whole{std::ranges::max_element(chains, {}, &ChainBytes::bytes)->stages};
  for (const ChainBytes& piece : chains) {
    whole.bytes += piece.bytes;
    whole.values.insert(whole.values.end(), piece.values.begin(), piece.values.end());
  }
  chains = {std::move(whole)};
}

class Tracer {
 public:
  // The stretch is one band of a frame, so that every chain gives the channel one group.
  Tracer(const Specimen& specimen, ImageShape image, TracePlace place)
      : specimen_(specimen), image_(image), channel_(place.channel) {
    const RowBlock& all = specimen.rows;
    const uint64_t most = std::min(rows_per_frame(specimen.description), kMostGroupValues);
    const uint64_t unit = unit_within(image, most);
    const uint64_t length = most / unit * unit;
    const uint64_t at = std::clamp(place.at, all.first, all.first + (all.rows - 1)).value;
    // Images count from row 0, and others from the specimen's first.
    const uint64_t origin = unit > 1 ? 0 : all.first.value;
    const RowOffset start(at - (at - origin) % length);
    rows_ = slice(all, std::max(start, all.first), std::min(start + length, all.end()));
    const RowOffset shown(unit > 1 ? at - at % image.pixels() : at);
    start_ = std::max(shown, rows_.first) - rows_.first;
    if (unit == 1 || (rows_.first + start_).value % image.width != 0) image_ = {};
  }

  StageTrace of_samples() const {
    Portrait samples = portrait_of(channel_in(specimen_.rows.samples));
    return {rows_.first, rows_.end(), rows_.first + samples.start, std::move(samples)};
  }

  void add_loss(const Bytes& decoded, StageTrace& trace) const {
    std::vector<double> values = channel_in(decoded);
    trace.decoded = portrait_of(values);
    // It is exact for integers that a double would round.
    with_type(specimen_.description.type, [&]<typename T>(T) {
      for (size_t row = 0; row < values.size(); ++row) {
        const long double back = load<T>(&decoded[byte_of(row)]);
        const T given = load<T>(&specimen_.rows.samples[byte_of(row)]);
        values[row] = std::isfinite(given) ? static_cast<double>(back - given) : 0;
      }
    });
    trace.error = portrait_of(values);
  }

  Result<TracedStage> after(std::string_view stage, const std::string& spec) {
    HARTLEY_ASSIGN(const Codec codec, parse_codec(spec));
    const FrameInput input = frame_input(specimen_.description, codec.chain, rows_);
    const Instant start = Instant::clock::now();
    const Bytes frame = encode_frame(input, scratch_);
    TracedStage traced{.stage = std::string(stage), .encoding = Instant::clock::now() - start};
    HARTLEY_ASSIGN(const FrameView view, parse_frame(frame));
    const auto group = std::ranges::find_if(view.groups, [&](const StoredGroup& one) {
      return !one.shape.times && one.serves({&channel_, 1});
    });
    HARTLEY_CHECK(group != view.groups.end());
    traced.bits = 8.0 * static_cast<double>(group->bytes.size()) / group->shape.values();
    HARTLEY_ASSIGN(std::vector<ChainBytes> chains, list_chains(*group, scratch_, true));
    if (codec.chain.bytes.any()) join_pieces(chains);
    if (is_preset(stage) || !is_last_stage(stage)) traced.planes = planes_of(chains, group->shape);
    if (!traced.planes.empty()) return traced;
    const std::string& main = std::ranges::max_element(chains, {}, &ChainBytes::bytes)->stages;
    const bool shows_samples = main == "raw" || main == "constant";
    traced.planes.push_back({shows_samples ? "samples" : "stored bytes", main, group->bytes.size(),
                             shows_samples
                                 ? portrait_of(channel_in(specimen_.rows.samples))
                                 : portrait_apart({group->bytes.begin(), group->bytes.end()})});
    return traced;
  }

 private:
  std::vector<TracedPlane> planes_of(std::span<const ChainBytes> chains,
                                     const GroupShape& shape) const {
    std::vector<size_t> kept;
    for (size_t i = 0; i < chains.size(); ++i) {
      if (!chains[i].values.empty()) kept.push_back(i);
    }
    std::ranges::sort(kept, std::greater(),
                      [&](size_t i) { return std::pair(chains[i].bytes, ~i); });
    kept.resize(std::min(kept.size(), kMostTracedPlanes));
    std::vector<TracedPlane> planes;
    for (const size_t i : kept) {
      planes.push_back({plane_name(chains, i), chains[i].stages, chains[i].bytes,
                        portrait_of(chains[i], shape)});
    }
    return planes;
  }

  // Of the channel's sample in a row of the stretch, among the specimen's.
  size_t byte_of(size_t row) const {
    const Description& description = specimen_.description;
    return (rows_.first - specimen_.rows.first + row) * description.row_bytes() +
           size_t{channel_} * width_of(description.type);
  }

  std::vector<double> channel_in(const Bytes& samples) const {
    std::vector<double> values(rows_.rows);
    with_type(specimen_.description.type, [&]<typename T>(T) {
      for (size_t row = 0; row < values.size(); ++row)
        values[row] = static_cast<double>(load<T>(&samples[byte_of(row)]));
    });
    return values;
  }

  // Of one value for each row.
  Portrait portrait_of(const std::vector<double>& values) const {
    return Portrait::of(values, start_, image_);
  }

  // Of values that have no rows of their own. The excerpt lies as far into them.
  Portrait portrait_apart(const std::vector<double>& values) const {
    return Portrait::of(values, start_ * values.size() / rows_.rows);
  }

  Portrait portrait_of(const ChainBytes& chain, const GroupShape& shape) const {
    if (chain.values.size() != shape.values() || !keeps_places(chain.stages))
      return portrait_apart({chain.values.begin(), chain.values.end()});
    const int32_t* const own = &chain.values[size_t{channel_ - shape.first_channel} * shape.rows];
    return portrait_of(std::vector<double>(own, own + shape.rows));
  }

  const Specimen& specimen_;
  ImageShape image_;
  const uint32_t channel_;
  RowBlock rows_;
  uint64_t start_ = 0;  // Of the excerpts, in the stretch.
  Scratch scratch_;
};

}  // namespace

StageTrace trace_samples(const Specimen& specimen, TracePlace place) {
  return Tracer(specimen, specimen.description.image, place).of_samples();
}

Result<StageTrace> trace_stages(const Specimen& specimen, const Codec& codec,
                                const CodecTrial& trial, TracePlace place,
                                const std::function<Status()>& check) {
  const ImageShape own = codec.chain.shaping.image;
  Tracer tracer(specimen, own.pixels() > 0 ? own : specimen.description.image, place);
  StageTrace trace = tracer.of_samples();
  if (codec.chain.loss.any()) tracer.add_loss(trial.decoded, trace);

  std::vector<std::string_view> stages = split_codec(codec.spec);
  const size_t named = stages.size();
  if (!is_last_stage(stages.back()))
    stages.emplace_back(is_one_of(stages.back(), {"quantize"}) ? "default" : "rans");
  const std::string coder(is_coder(stages.back()) ? stages.back() : "rans");
  for (size_t count = 1; count <= stages.size(); ++count) {
    HARTLEY_TRY(check());
    const std::string spec = join(std::span(stages).first(count), "+");
    HARTLEY_ASSIGN(
        TracedStage traced,
        tracer.after(stages[count - 1], count < stages.size() ? spec + "+" + coder : spec));
    traced.is_implied = count > named;
    trace.stages.push_back(std::move(traced));
  }
  return trace;
}

}  // namespace hartley
