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

// Whether a plane that went through these has one value for each sample, in their order.
bool keeps_places(std::string_view stages) {
  return std::ranges::none_of(split(stages, '+'), [](std::string_view stage) {
    return is_one_of(stage, {"dct", "wavelet53", "wavelet97", "bytes", "bwt", "mtf", "rle"});
  });
}

class Tracer {
 public:
  // The stretch is one band of a frame, so that every chain gives the channel one group.
  Tracer(const Specimen& specimen, ImageShape image, TracePlace place)
      : specimen_(specimen), image_(image), channel_(place.channel) {
    const RowBlock& all = specimen.rows;
    const uint64_t most = std::min(rows_per_frame(specimen.description), kMostGroupValues);
    const uint64_t unit = image.pixels() == 0 || image.width > most ? 1
                          : image.pixels() <= most                  ? image.pixels()
                                                                    : image.width;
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
    chains = joined(std::move(chains));
    const std::string& main = std::ranges::max_element(chains, {}, &ChainBytes::bytes)->stages;
    if (is_preset(stage) || !is_last_stage(stage)) {
      for (const ChainBytes& chain : chains) {
        if (chain.values.empty() || traced.planes.size() == kMostTracedPlanes) continue;
        traced.planes.push_back({chain.stages, chain.bytes, portrait_of(chain, group->shape)});
      }
    }
    if (!traced.planes.empty()) return traced;
    const bool shows_samples = main == "raw" || main.ends_with("constant");
    traced.planes.push_back({main, group->bytes.size(),
                             shows_samples
                                 ? portrait_of(channel_in(specimen_.rows.samples))
                                 : portrait_apart({group->bytes.begin(), group->bytes.end()})});
    return traced;
  }

 private:
  // A block sort hands its bytes on in pieces.
  static std::vector<ChainBytes> joined(std::vector<ChainBytes> chains) {
    std::vector<ChainBytes> whole;
    for (ChainBytes& chain : chains) {
      const bool is_piece = chain.stages.find("bwt") != std::string::npos ||
                            chain.stages.find("mtf") != std::string::npos;
      if (!is_piece || whole.empty() || whole.back().stages != chain.stages) {
        whole.push_back(std::move(chain));
        continue;
      }
      whole.back().bytes += chain.bytes;
      whole.back().values.insert(whole.back().values.end(), chain.values.begin(),
                                 chain.values.end());
    }
    return whole;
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
