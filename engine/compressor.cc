#include <algorithm>

#include "engine/buffer_checks.h"
#include "engine/gpu_compressor.h"
#include "engine/offline.h"
#include "kernels/codec/frame_layout.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

using Outcomes = Compressor::Outcomes;

Outcomes or_all_failed(size_t count, Result<Outcomes> outcomes) {
  return outcomes.ok() ? *std::move(outcomes) : Outcomes(count, outcomes.status());
}

// make(i) gives a buffer's job, or null if it has no bytes, and finish(i, job) its outcome.
template <typename Make, typename Finish>
Outcomes run_jobs(Engine& engine, size_t count, Make make, Finish finish) {
  Outcomes outcomes(count, size_t{0});
  JobQueue queue(engine);
  std::deque<size_t> running;
  const auto take = [&] {
    const JobPtr job = queue.take();
    const size_t i = running.front();
    running.pop_front();
    outcomes[i] = job->status.ok() ? Result<size_t>(finish(i, *job)) : job->status;
  };
  for (size_t i = 0; i < count; ++i) {
    Result<JobPtr> job = make(i);
    if (!job.ok()) outcomes[i] = job.status();
    if (!job.ok() || !*job) continue;
    queue.add(*std::move(job));
    running.push_back(i);
    while (queue.full()) take();
  }
  while (!queue.empty()) take();
  return outcomes;
}

size_t copy_out(const Bytes& bytes, std::span<uint8_t> to) {
  std::ranges::copy(bytes, to.begin());
  return bytes.size();
}

}  // namespace

// Each part starts when it is first wanted.
struct Compressor::State {
  Options options;
  std::unique_ptr<Engine> engine;
  std::unique_ptr<GpuCompressor> gpu;

  Status start_engine() {
    constexpr size_t kPoolBytes = size_t{16} << 20;  // Only the engine's calibration uses it.
    if (engine) return {};
    HARTLEY_ASSIGN(engine, Engine::start({.device = options.may_use_gpu ? DeviceChoice::kAuto
                                                                        : DeviceChoice::kCpu,
                                          .pool_bytes = kPoolBytes,
                                          .cpu_lanes = options.threads}));
    return {};
  }
  // A GPU that has failed is opened afresh.
  template <typename Call>
  Result<Outcomes> on_gpu(Call call) {
    if (!gpu) {
      HARTLEY_ASSIGN(gpu, GpuCompressor::open(options.gpu_bytes));
    }
    Result<Outcomes> outcomes = call(*gpu);
    if (!outcomes.ok()) gpu.reset();
    return outcomes;
  }
};

Compressor::Compressor() : Compressor(Options()) {}
Compressor::Compressor(Options options) : state_(std::make_unique<State>(State{options})) {}
Compressor::Compressor(Compressor&&) noexcept = default;
Compressor& Compressor::operator=(Compressor&&) noexcept = default;
Compressor::~Compressor() = default;

size_t Compressor::most_frame_bytes(SampleType type, uint32_t channels, size_t sample_bytes) {
  FrameHeader header{.type = type, .channels = std::clamp(channels, 1U, kMaxChannels)};
  header.rows =
      ceil_div(std::min(sample_bytes, kMostSampleBytes), size_t{header.channels} * width_of(type));
  return header.rows == 0 ? 0 : hartley::most_frame_bytes(header);
}

Result<FrameShape> Compressor::shape_of(ByteView start) {
  if (start.empty()) return FrameShape();
  HARTLEY_ASSIGN(const size_t length, frame_length(start));
  if (const size_t header_bytes = load<uint32_t>(&start[HeaderBytes::kHeaderLengthAt]);
      start.size() < header_bytes)
    return error(Code::kDamaged, "the frame's header takes {} bytes, and only {} were given",
                 header_bytes, start.size());
  FrameView view;
  HARTLEY_TRY(parse_frame(start, {start.data(), length}, view));
  return FrameShape{view.header.type, view.header.channels, view.header.rows, length};
}

Outcomes Compressor::compress(std::span<const Compression> batch, std::string_view codec) {
  const Result<Codec> parsed = parse_codec(codec);
  if (const Status ready = parsed.ok() ? state_->start_engine() : parsed.status(); !ready.ok())
    return or_all_failed(batch.size(), ready);
  const auto make = [&](size_t i) -> Result<JobPtr> {
    FrameInput input{.samples = SpanList(batch[i].samples)};
    HARTLEY_TRY(check_buffer(batch[i], parsed->chain, input));
    return input.header.rows == 0 ? nullptr : Job::encoding(std::move(input));
  };
  return run_jobs(*state_->engine, batch.size(), make,
                  [&](size_t i, const Job& job) { return copy_out(job.encoded, batch[i].frame); });
}

Outcomes Compressor::decompress(std::span<const Decompression> batch) {
  if (const Status ready = state_->start_engine(); !ready.ok())
    return or_all_failed(batch.size(), ready);
  const auto make = [&](size_t i) -> Result<JobPtr> {
    const ByteView frame = batch[i].frame;
    if (frame.empty()) return JobPtr();
    HARTLEY_ASSIGN(const FrameView view, parse_frame(frame));
    HARTLEY_TRY(check_room(batch[i], view.header));
    return Job::decoding({frame.begin(), frame.end()}, view.header.raw_bytes());
  };
  return run_jobs(*state_->engine, batch.size(), make, [&](size_t i, const Job& job) {
    return copy_out(job.decoded.samples, batch[i].samples);
  });
}

Outcomes Compressor::compress(std::span<const Compression> batch, std::string_view codec,
                              OnGpu where) {
  const Result<Codec> parsed = parse_codec(codec);
  if (!parsed.ok()) return or_all_failed(batch.size(), parsed.status());
  return or_all_failed(batch.size(), state_->on_gpu([&](GpuCompressor& gpu) {
    return gpu.compress(batch, parsed->chain, where);
  }));
}

Outcomes Compressor::decompress(std::span<const Decompression> batch, OnGpu where) {
  return or_all_failed(batch.size(), state_->on_gpu([&](GpuCompressor& gpu) {
    return gpu.decompress(batch, where);
  }));
}

}  // namespace hartley
