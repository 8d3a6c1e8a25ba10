#include "engine/trial.h"

#include <algorithm>
#include <cmath>

#include "engine/file_codec.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

// A timed round that is shorter is run again with more frames.
constexpr std::chrono::milliseconds kLeastRound{20};
constexpr size_t kMostRoundJobs = 4096;
// It takes about this much to fill a GPU's lanes.
constexpr size_t kGpuRoundBytes = size_t{64} << 20;

class SpecimenSource final : public Source {
 public:
  explicit SpecimenSource(const Specimen& specimen) : rows_(specimen.rows), at_(rows_.first) {
    description_ = specimen.description;
  }

  Result<RowBlock> next() override {
    if (at_ == rows_.end()) return RowBlock();
    const RowOffset end = std::min(rows_.end(), at_ + rows_per_frame(description_));
    return slice(rows_, std::exchange(at_, end), end);
  }

 private:
  const RowBlock& rows_;
  RowOffset at_;
};

Status codec_fault(std::string_view what) {
  return error(Code::kDamaged, "{}, which is a fault in hartley; please report it", what);
}

Status decode_trial(Engine& engine, const RowBlock& given, const TrialLimits& limits,
                    CodecTrial& trial) {
  Input input("the trial's file", trial.file);
  HARTLEY_ASSIGN(HtyReader reader, HtyReader::open(input));
  std::vector<int64_t> times;
  trial.decoded.reserve(given.samples.size());
  const auto keep = [&](const RowBlock& block) {
    trial.decoded.insert(trial.decoded.end(), block.samples.begin(), block.samples.end());
    times.insert(times.end(), block.times.begin(), block.times.end());
    return limits.check();
  };
  HARTLEY_TRY(decode_file(engine, reader,
                          {.rows = keep,
                           .gap = [](const Gap& gap) { return gap.cause; },
                           .cut = [](const Status& damage, RowOffset) { return damage; }},
                          limits.ration));
  if (trial.decoded.size() == given.samples.size() && times == given.times) return {};
  return codec_fault("other rows or times came back");
}

// It holds the difference of any two samples, and that of 64-bit integers exactly.
using Wide = long double;

struct Misses {
  Wide largest = 0;
  Wide squares = 0;
  uint64_t finite = 0;
  bool has_lost_special = false;  // A NaN or an infinity has changed, or has appeared.
};

template <typename T>
std::vector<Misses> misses_by_channel(const Specimen& specimen, const Bytes& decoded) {
  std::vector<Misses> all(specimen.description.channel_count());
  for (size_t at = 0; at < decoded.size();) {
    for (Misses& own : all) {
      const uint8_t* const given = &specimen.rows.samples[at];
      const uint8_t* const back = &decoded[std::exchange(at, at + sizeof(T))];
      if (!std::isfinite(load<T>(given)) || !std::isfinite(load<T>(back))) {
        own.has_lost_special |= std::memcmp(given, back, sizeof(T)) != 0;
        continue;
      }
      const Wide miss = std::abs(static_cast<Wide>(load<T>(back)) - load<T>(given));
      own.largest = std::max(own.largest, miss);
      own.squares += miss * miss;
      ++own.finite;
    }
  }
  return all;
}

Status compare_trial(const Specimen& specimen, const Loss& loss, CodecTrial& trial) {
  // An encoder rounds its product of a share and a range to a double.
  constexpr Wide kRounding = 1 + 1e-15L;
  trial.channel_errors.resize(specimen.description.channel_count());
  if (trial.decoded == specimen.rows.samples) return {};
  if (!loss.any()) return codec_fault("a lossless codec changed the samples");
  const std::vector<Wide> ranges = specimen.ranges();
  const std::vector<Misses> all = with_type(specimen.description.type, [&]<typename T>(T) {
    return misses_by_channel<T>(specimen, trial.decoded);
  });
  Wide squares = 0;
  Wide share_squares = 0;
  uint64_t finite = 0;
  const auto root_mean = [](Wide sum, uint64_t count) {
    return static_cast<double>(std::sqrt(sum / std::max<uint64_t>(count, 1)));
  };
  for (uint32_t c = 0; c < all.size(); ++c) {
    const Misses& own = all[c];
    const Wide range = ranges[c];
    if (own.has_lost_special ||
        own.largest > loss.bound_of(c) * (loss.is_relative ? range * kRounding : 1))
      return codec_fault(fmt::format("a sample of channel {} is past its bound", c));
    const Wide per_unit = range > 0 ? 1 / range : 0;
    const Wide own_share_squares = own.squares * per_unit * per_unit;
    const Deviation& found = trial.channel_errors[c] = {
        static_cast<double>(own.largest), root_mean(own.squares, own.finite),
        static_cast<double>(own.largest * per_unit), root_mean(own_share_squares, own.finite)};
    trial.error.largest = std::max(trial.error.largest, found.largest);
    trial.error.largest_share = std::max(trial.error.largest_share, found.largest_share);
    squares += own.squares;
    share_squares += own_share_squares;
    finite += own.finite;
  }
  trial.error.rms = root_mean(squares, finite);
  trial.error.rms_share = root_mean(share_squares, finite);
  return {};
}

// Goes round the frames, of which make(frame) gives a job each.
template <typename Make>
Result<double> bytes_per_second(Engine& engine, std::span<const HtyReader::Frame> frames,
                                Make make) {
  const bool on_gpu = engine.gpu_state() == GpuState::kReady;
  size_t jobs = on_gpu ? ceil_div(kGpuRoundBytes, frames[0].header.raw_bytes())
                       : std::max<size_t>(engine.lanes(), 2);
  double best = 0;
  // A GPU's first round loads its kernels.
  for (bool is_warm = !on_gpu;; is_warm = true) {
    jobs = std::min(jobs, kMostRoundJobs);
    JobQueue queue(engine);
    size_t bytes = 0;
    const Instant start = Instant::clock::now();
    for (size_t i = 0; i < jobs || !queue.empty();) {
      if (i == jobs || queue.full()) {
        const JobPtr job = queue.take();
        HARTLEY_TRY(job->status);
        continue;
      }
      const HtyReader::Frame& frame = frames[i++ % frames.size()];
      bytes += frame.header.raw_bytes();
      queue.add(make(frame));
    }
    const std::chrono::duration<double> taken = Instant::clock::now() - start;
    best = std::max(best, static_cast<double>(bytes) / taken.count());
    if (is_warm && (taken >= kLeastRound || jobs == kMostRoundJobs)) return best;
    if (is_warm) jobs *= static_cast<size_t>(std::min(kLeastRound / taken + 1, 64.0));
  }
}

}  // namespace

Result<CodecTrial> try_codec(Engine& engine, const Specimen& specimen, const Chain& chain,
                             const TrialLimits& limits) {
  CodecTrial trial;
  Output output("the trial's file", [&](ByteView bytes) {
    trial.file.insert(trial.file.end(), bytes.begin(), bytes.end());
    return limits.check();
  });
  SpecimenSource source(specimen);
  const Instant start = Instant::clock::now();
  HARTLEY_TRY(encode_file(engine, source, chain, output, limits.ration).status());
  trial.encoding = Instant::clock::now() - start;
  HARTLEY_TRY(decode_trial(engine, specimen.rows, limits, trial));
  trial.decoding = Instant::clock::now() - start - trial.encoding;
  HARTLEY_TRY(compare_trial(specimen, chain.loss, trial));
  return trial;
}

Result<CodecSpeed> time_codec(Engine& engine, const Specimen& specimen, const Chain& chain,
                              const CodecTrial& trial) {
  Input input("the trial's file", trial.file);
  HARTLEY_ASSIGN(HtyReader reader, HtyReader::open(input));
  std::vector<HtyReader::Frame> frames;
  while (true) {
    HARTLEY_ASSIGN(auto frame, reader.next());
    if (!frame) break;
    frames.push_back(*std::move(frame));
  }
  const RowSpans rows = RowSpans::of(specimen.rows);
  const auto encoding = [&](const HtyReader::Frame& frame) {
    const RowSpans own = rows.slice(frame.header.first, frame.header.end());
    return Job::encoding(frame_input(specimen.description, chain, own.first, own.samples, own.times,
                                     frame.header.marks));
  };
  const auto decoding = [](const HtyReader::Frame& frame) {
    return Job::decoding(frame.bytes, frame.header.raw_bytes());
  };
  CodecSpeed speed;
  HARTLEY_ASSIGN(speed.encoding, bytes_per_second(engine, frames, encoding));
  HARTLEY_ASSIGN(speed.decoding, bytes_per_second(engine, frames, decoding));
  return speed;
}

}  // namespace hartley
