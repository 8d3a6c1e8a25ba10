#include "engine/cost_model.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "kernels/core/error.h"

namespace hartley {
namespace {

constexpr uint32_t kFewestSamples = 256;
constexpr uint32_t kMostSamples = 1U << 20;
// Of the measures that are timed on many windows rather than one.
constexpr uint32_t kProbeWindow = 1024;
constexpr size_t kUsualWidth = 2;  // In kTypes.
constexpr int kTimings = 4;
// Once the GPU is this much faster, larger sizes would change no choice.
constexpr double kDecisive = 8;
constexpr std::array kTypes = {SampleType::kU8, SampleType::kI16, SampleType::kF32,
                               SampleType::kF64};

// A drifting level with noise on it, as most sensors give.
void fill_with_signal(SampleType type, uint8_t* out) {
  std::minstd_rand random(1);
  with_type(type, [&]<typename T>(T) {
    int64_t level = 0;
    for (size_t i = 0; i < kMostSamples; ++i) {
      const auto bits = static_cast<int64_t>(random());
      level += (bits >> 16 & 31) - (bits >> 24 & 31);
      store(static_cast<T>(level + (bits & 63)), out + i * sizeof(T));
    }
  });
}

// The least of a few runs, since the first loads code and any may be interrupted.
Result<double> time_on(Lane& lane, Job& job) {
  Job* const batch[] = {&job};
  double least = std::numeric_limits<double>::infinity();
  for (int i = 0; i < kTimings; ++i) {
    const Instant start = Instant::clock::now();
    HARTLEY_TRY(lane.run(batch));
    least = std::min(least, static_cast<double>(Duration(Instant::clock::now() - start).count()));
  }
  return least;
}

}  // namespace

double CostModel::Curve::at(double samples) const {
  const auto above = times.lower_bound(samples);
  if (above == times.begin()) return above->second;
  const auto [size, time] = *std::prev(above);
  if (above != times.end())
    return std::lerp(time, above->second, (samples - size) / (above->first - size));
  const double least = times.begin()->second;
  return least + std::max(time - least, 0.0) * samples / size;
}

Windows CostModel::Work::windows_for(uint32_t samples) const {
  const uint32_t length = depends_on_width() ? samples : std::min(samples, kProbeWindow);
  return {length, length, samples / length};
}

Job CostModel::probe(const Work& work, SampleType type, uint32_t samples, const uint8_t* memory) {
  const Description description{.type = type, .channels = {{}}};
  Job job{.layout = Layout::of(description),
          .rows = {RowOffset(), samples, SpanList({memory, size_t{samples} * width_of(type)})}};
  if (work.measure) {
    const auto [length, hop, count] = work.windows_for(samples);
    job.runs.push_back(
        {work.measure, {.window = length, .hop = hop, .windows = count, .channels = 1}});
  } else {
    job.frame = frame_input(description, {{work.effort, Stage::kRans}}, RowOffset(),
                            job.rows.samples, {}, {});
  }
  return job;
}

Result<CostModel> CostModel::calibrate(Lane& cpu, Lane& gpu, std::span<uint8_t> pinned) {
  HARTLEY_CHECK(pinned.size() >= kMostSamples * sizeof(double));
  CostModel model;
  model.works_ = {{"encode:fast", Effort::kFast}, {"encode:default", Effort::kDefault}};
  for (const std::string& text : measure_variants()) {
    HARTLEY_ASSIGN(const MeasureSpec spec, parse_measure(text, {}));
    model.works_.push_back({text, Effort::kNamed, spec.measure});
  }
  model.gpu_trip_ = std::numeric_limits<double>::infinity();
  for (size_t w = 0; w < kTypes.size(); ++w) {
    fill_with_signal(kTypes[w], pinned.data());
    for (Work& work : model.works_) {
      if (!work.depends_on_width() && w != kUsualWidth) continue;
      Curves& curves = work.by_width[w];
      for (uint32_t samples = kFewestSamples; samples <= kMostSamples;) {
        Job job = probe(work, kTypes[w], samples, pinned.data());
        HARTLEY_ASSIGN(const double on_cpu, time_on(cpu, job));
        HARTLEY_ASSIGN(const double on_gpu, time_on(gpu, job));
        curves.cpu.times[samples] = on_cpu;
        curves.gpu.times[samples] = on_gpu;
        model.gpu_trip_ = std::min(model.gpu_trip_, on_gpu);
        if (on_cpu > kDecisive * on_gpu ||
            samples >= (work.measure ? kMostSamples : kMostGroupValues))
          break;
        // Small steps where the devices are close, since that is where a choice can go wrong.
        const bool close = on_cpu > on_gpu / 4 && on_cpu < on_gpu * 2;
        samples = std::min(kMostSamples, !work.measure || !work.depends_on_width() ? samples * 4
                                         : close ? samples + samples / 2
                                                 : samples * 2);
      }
    }
  }
  for (Work& work : model.works_) {
    if (!work.depends_on_width()) work.by_width.fill(Curves(work.by_width[kUsualWidth]));
  }
  model.least_crossover_ = kMostSamples;
  for (const auto& [spec, width, samples] : model.crossovers()) {
    const Work& work = *std::ranges::find(model.works_, spec, &Work::spec);
    if (!work.measure || samples > kMostSamples) continue;
    model.least_crossover_ =
        std::min(model.least_crossover_,
                 work.measure->work_afresh(work.windows_for(static_cast<uint32_t>(samples))));
  }
  return model;
}

bool CostModel::is_tiny(const Job& job) const {
  uint64_t work = 0;
  for (const WindowRun& run : job.runs)
    work += run.measure->work_afresh(run.windows()) * run.results.channels;
  return work < least_crossover_ && !job.frame && !job.decode;
}

const CostModel::Work& CostModel::work_like(const Measure& measure) const {
  const auto work = std::ranges::find(works_, measure.priced_as(), &Work::spec);
  HARTLEY_CHECK(work != works_.end());
  return *work;
}

Cost CostModel::cost(const Job& job) const {
  Cost cost;
  const auto add = [&](const Curves& of, uint64_t cpu_samples, uint64_t gpu_samples) {
    cost.cpu += of.cpu.at(static_cast<double>(cpu_samples));
    cost.gpu += of.gpu.at(static_cast<double>(gpu_samples)) - gpu_trip_;
  };
  // Decoding costs about what fast encoding does, and max is as much slower on both devices.
  if (job.decode) add(works_[0].by_width[1], job.decoded_bytes / 2, job.decoded_bytes / 2);
  if (job.frame) {
    const uint32_t width = width_of(job.layout->type);
    const uint64_t samples = job.frame->header.raw_bytes() / width;
    // A frame's groups run side by side on the GPU.
    const uint64_t longest = std::min<uint64_t>(
        samples, std::clamp(job.frame->header.rows, kMostGroupValues / 8, kMostGroupValues));
    add(works_[job.frame->chain.effort >= Effort::kDefault ? 1 : 0]
            .by_width[std::countr_zero(width)],
        samples, longest);
  }
  for (const WindowRun& run : job.runs) {
    const Windows windows = run.windows();
    const Work& like = work_like(*run.measure);
    const double samples_per_work =
        static_cast<double>(kProbeWindow * run.results.channels) /
        static_cast<double>(like.measure->work_afresh({kProbeWindow, 1, 1}));
    const auto as_samples = [=](uint64_t work) {
      return static_cast<uint64_t>(static_cast<double>(work) * samples_per_work);
    };
    add(like.by_width[std::countr_zero(width_of(job.layout->type))],
        as_samples(run.measure->cpu_work(windows)),
        std::max(as_samples(run.measure->work_afresh(windows)),
                 windows.rows() * run.results.channels));
  }
  return cost;
}

std::vector<CostModel::Crossover> CostModel::crossovers() const {
  std::vector<Crossover> all;
  for (const Work& work : works_) {
    for (size_t w = 0; w < work.by_width.size(); ++w) {
      const Curves& of = work.by_width[w];
      uint64_t samples = kFewestSamples;
      while (samples <= kMaxWindow &&
             of.cpu.at(static_cast<double>(samples)) <= of.gpu.at(static_cast<double>(samples))) {
        samples += samples / 16;
      }
      all.push_back({work.spec, 1U << w,
                     samples > kMaxWindow ? std::numeric_limits<double>::infinity()
                                          : static_cast<double>(samples)});
    }
  }
  return all;
}

}  // namespace hartley
