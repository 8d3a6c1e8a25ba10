// The engine alone, fed from its own pinned pool.
#include <algorithm>
#include <cmath>
#include <latch>

#include "engine/engine.h"
#include "harness.h"
#include "kernels/codec/frame_cpu.h"
#include "kernels/core/error.h"

namespace hartley::bench {
namespace {

std::unique_ptr<Engine> start(DeviceChoice device, unsigned lanes = 4) {
  return value_of(Engine::start({.device = device,
                                 .pool_bytes = 256 << 20,
                                 .cpu_lanes = 1,
                                 .gpu_lanes = lanes,
                                 .on_gpu_failure = [](const Status& status) { require(status); }}));
}

// A job on rows that lie `at` bytes into the pool.
Job job_on(Engine& engine, const Description& description, size_t at, uint32_t rows,
           const char* measure, uint32_t window) {
  const SpanList samples(
      engine.pool().memory().subspan(at, size_t{rows} * description.row_bytes()));
  Job job{.layout = Layout::of(description), .rows = {RowOffset(), rows, samples}};
  if (measure != nullptr) {
    job.runs.push_back({value_of(parse_measure(measure, {})).measure,
                        {.window = window,
                         .hop = window,
                         .windows = rows / window,
                         .channels = description.channel_count()}});
  }
  return job;
}

// The first channel of a signal of this type, or of any signal taken as this type.
Bytes one_channel(const Setup& setup, SampleType type, size_t samples) {
  const auto of_type = [&](const Signal& s) { return s.description.type == type; };
  // The last, since a logic capture comes first and is nearly constant.
  const auto found = std::find_if(setup.signals.rbegin(), setup.signals.rend(), of_type);
  require(found != setup.signals.rend(), fmt::format("no signal is of type {}", name_of(type)));
  const Bytes rows = found->repeated(samples);
  Bytes channel(samples * width_of(type));
  SpanList(rows).gather_channel(width_of(type), found->description.channel_count(), 0,
                                channel.data());
  return channel;
}

// The median time of one window on each engine, taking turns so that drift hits them alike.
std::vector<double> time_window(std::span<const std::unique_ptr<Engine>> engines, SampleType type,
                                const char* measure, uint32_t samples) {
  std::vector<Job> jobs;
  for (const auto& engine : engines) {
    jobs.push_back(job_on(*engine, {.type = type, .channels = {{}}}, 0, samples, measure, samples));
  }
  const int repeats = samples <= 10'000 ? 20 : 3;
  std::vector<std::vector<double>> times(engines.size());
  for (int round = 0; round < 31; ++round) {
    for (size_t e = 0; e < engines.size(); ++e) {
      engines[e]->run(jobs[e]);
      times[e].push_back(seconds_of([&] {
                           for (int i = 0; i < repeats; ++i) engines[e]->run(jobs[e]);
                         }) /
                         repeats);
    }
  }
  std::vector<double> medians;
  for (size_t e = 0; e < engines.size(); ++e) {
    const double value = jobs[e].runs[0].results.values.at(0);
    require(value == jobs[0].runs[0].results.values[0], "the devices disagree");
    require(type != SampleType::kU8 ||
                std::abs(value - plain_entropy(jobs[e].rows.samples.spans()[0])) < 1e-9,
            "the entropy is wrong");
    medians.push_back(median(times[e]));
  }
  return medians;
}

std::string microseconds(double seconds) { return fmt::format("{:.1f} us", seconds * 1e6); }

// Encodes frames of the signal with their entropy, and checks some of the output.
double encode(Engine& engine, const Signal& signal, size_t total_bytes, const char* codec) {
  const char* const measure = "shannon";
  const Description& description = signal.description;
  // No frame holds a row twice.
  const auto rows = static_cast<uint32_t>(std::min<size_t>(
      signal.samples.size() / description.row_bytes(), rows_per_frame(description)));
  const ByteView original = ByteView(signal.samples).first(size_t{rows} * description.row_bytes());
  const size_t pitch = round_up(original.size(), Pool::kBlockBytes);
  const size_t places = std::min(engine.pool().memory().size(), total_bytes) / pitch;
  for (size_t i = 0; i < places; ++i)
    std::ranges::copy(original, &engine.pool().memory()[i * pitch]);

  std::vector<JobPtr> jobs(total_bytes / pitch);
  std::latch left(std::ssize(jobs));
  for (size_t i = 0; i < jobs.size(); ++i) {
    jobs[i] =
        std::make_shared<Job>(job_on(engine, description, i % places * pitch, rows, measure, 1024));
    Job& job = *jobs[i];
    job.frame = frame_input(description, value_of(parse_codec(codec)).chain, RowOffset(),
                            job.rows.samples, {}, {});
    job.on_done = [&left, &job, keep = i % 97 == 0] {
      if (!keep) job.encoded = Bytes();
      left.count_down();
    };
  }
  const double seconds = seconds_of([&] {
    for (const JobPtr& job : jobs) engine.submit(job);
    left.wait();
  });

  Scratch scratch;
  Job on_cpu = *jobs[0];
  Job* const batch[] = {&on_cpu};
  require(make_cpu_lane()->run(batch));
  require(std::ranges::equal(value_of(decode_frame(on_cpu.encoded, scratch)).samples, original),
          "a frame does not decode to its rows");
  for (size_t i = 0; i < jobs.size(); i += 97) {
    require(jobs[i]->encoded == on_cpu.encoded, "a frame differs from the CPU's");
    require(bytes_of(jobs[i]->runs[0].results.values).size() ==
                SpanList(bytes_of(jobs[i]->runs[0].results.values))
                    .mismatch(SpanList(bytes_of(on_cpu.runs[0].results.values))),
            "an entropy differs from the CPU's");
  }
  return static_cast<double>(original.size() * jobs.size()) / seconds;
}

}  // namespace

void bench_window(const Setup& setup) {
  const std::unique_ptr<Engine> engines[] = {start(DeviceChoice::kCpu), start(DeviceChoice::kGpu),
                                             start(DeviceChoice::kAuto)};
  const auto load_all = [&](SampleType type) {
    const Bytes samples = one_channel(setup, type, 1'000'000);
    for (const auto& engine : engines) std::ranges::copy(samples, engine->pool().memory().data());
  };
  heading("One window of 1M bytes, from pinned memory to a result on the host");
  load_all(SampleType::kU8);
  const auto large = time_window(engines, SampleType::kU8, "shannon", 1'000'000);
  report("GPU", microseconds(large[1]), "one core " + microseconds(large[0]),
         verdict(large[1] < 1e-4, "under 100 us"));

  for (const auto& [type, measure] :
       {std::pair(SampleType::kU8, "shannon"), std::pair(SampleType::kI16, "shannon:bins=256"),
        std::pair(SampleType::kF32, "shannon")}) {
    heading(fmt::format("Device auto for one window of {}, {}", name_of(type), measure));
    load_all(type);
    for (const uint32_t samples :
         {100, 1'000, 3'000, 10'000, 30'000, 100'000, 300'000, 1'000'000}) {
      const auto times = time_window(engines, type, measure, samples);
      const double share = times[2] / std::min(times[0], times[1]);
      report(fmt::format("{} samples", samples),
             fmt::format("{} ({:.2f})", microseconds(times[2]), share),
             fmt::format("CPU {}, GPU {}", microseconds(times[0]), microseconds(times[1])),
             verdict(share <= 1.2, "1.2 of the faster"));
    }
  }
}

void bench_lanes(const Setup& setup) {
  for (const char* codec : {"fast", "default"}) {
    heading(fmt::format(
        "GPU lanes fed from pinned memory: {} frames and entropy of 1,024, geometric mean", codec));
    double one = 0;
    for (const unsigned lanes : {1, 3, 4}) {
      const auto engine = start(DeviceChoice::kGpu, lanes);
      encode(*engine, setup.signals[0], 64 << 20, codec);
      std::vector<double> speeds;
      for (const Signal& signal : setup.signals)
        speeds.push_back(encode(*engine, signal, 256 << 20, codec));
      const double speed = geometric_mean(speeds);
      if (lanes == 1) one = speed;
      report(fmt::format("{} lanes", lanes), gigabytes_per_second(speed),
             fmt::format("{:.2f} times one lane", speed / one),
             lanes == 3 ? verdict(speed >= 1.5 * one, "1.5 times") : "");
    }
  }
}

}  // namespace hartley::bench
