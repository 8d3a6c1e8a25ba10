#include <mutex>

#include "engine/lane.h"
#include "kernels/codec/frame_cpu.h"

namespace hartley {
namespace {

// A lane keeps scratch buffers up to this size.
constexpr size_t kKeptBytes = size_t{8} << 20;
// A channel longer than this needs scratch of several times its size. Such jobs take turns, so that
// memory does not grow with the number of lanes.
constexpr size_t kLongBytes = size_t{4} << 20;
std::mutex long_job_turn;
// This many take longer than getting the codec's scratch again does, so it is given back first.
constexpr size_t kManyResults = 8192;

void measure(Job& job, WindowRun& run, Scratch& scratch) {
  const Layout& layout = *job.layout;
  const uint32_t width = width_of(layout.type);
  const Windows windows = run.windows();
  const SpanList rows =
      job.rows.samples.slice(job.byte_of(run.results.first), windows.rows() * layout.row_bytes());
  run.results.values.resize(run.count());
  run.results.reasons.resize(run.count());

  const uint8_t* start = rows.spans()[0].data();
  const bool in_place = layout.channels == 1 && rows.spans().size() == 1 &&
                        reinterpret_cast<uintptr_t>(start) % width == 0;
  std::unique_lock turn(long_job_turn, std::defer_lock);
  if (windows.rows() * width > kLongBytes) turn.lock();
  for (uint32_t c = 0; c < layout.channels; ++c) {
    ChannelTask task{start,
                     layout.type,
                     layout.scales.empty() ? Scale() : layout.scales[c],
                     windows,
                     &run.results.values[c],
                     &run.results.reasons[c],
                     layout.channels};
    if (!in_place) {
      auto* samples = scratch.get<uint8_t>(Scratch::kChannel, windows.rows() * width);
      rows.gather_channel(width, layout.channels, c, samples);
      task.samples = samples;
    }
    run.measure->run(task, scratch);
  }
  if (turn) scratch.trim(kKeptBytes);
}

class CpuLane final : public Lane {
 public:
  Status run(std::span<Job* const> batch) override {
    for (Job* job : batch) {
      if (job->decode) decode(*job);
      if (job->frame) job->encoded = encode_frame(*job->frame, for_codec_);
      if (job->result_count() >= kManyResults) for_codec_.trim(0);
      for (WindowRun& run : job->runs) measure(*job, run, for_measures_);
    }
    return {};
  }

 private:
  void decode(Job& job) {
    Result<RowBlock> block = decode_frame(job.encoded, for_codec_);
    job.status = block.status();
    if (block.ok()) job.decoded = *std::move(block);
  }

  Scratch for_measures_;
  Scratch for_codec_;
};

}  // namespace

std::unique_ptr<Lane> make_cpu_lane() { return std::make_unique<CpuLane>(); }

}  // namespace hartley
