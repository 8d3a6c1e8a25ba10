#include "engine/job.h"

#include <algorithm>

namespace hartley {

std::string_view name_of(Device device) { return device == Device::kGpu ? "gpu" : "cpu"; }

std::shared_ptr<const Layout> Layout::of(const Description& description) {
  Layout layout{description.type, description.channel_count()};
  if (std::ranges::any_of(description.channels,
                          [](const Channel& c) { return c.gain != 1 || c.zero != 0; })) {
    for (const Channel& c : description.channels) layout.scales.push_back({c.gain, c.zero});
  }
  return std::make_shared<const Layout>(std::move(layout));
}

JobPtr Job::encoding(FrameInput frame) {
  auto job = std::make_shared<Job>();
  job->layout = std::make_shared<const Layout>(Layout{frame.header.type, frame.header.channels});
  job->rows.first = frame.header.first;
  job->rows.rows = frame.header.rows;
  job->rows.samples = frame.samples;
  job->frame = std::move(frame);
  return job;
}

JobPtr Job::decoding(Bytes frame, size_t decoded_bytes) {
  auto job = std::make_shared<Job>();
  job->encoded = std::move(frame);
  job->decode = true;
  job->decoded_bytes = decoded_bytes;
  return job;
}

JobPtr Job::measuring(std::shared_ptr<const Layout> layout, SpanList rows,
                      std::span<const std::shared_ptr<const Measure>> measures) {
  auto job = std::make_shared<Job>();
  const uint64_t count = job->rows.rows = rows.size() / layout->row_bytes();
  for (const auto& measure : measures) {
    job->runs.push_back({measure,
                         {.window = count,
                          .hop = count,
                          .windows = 1,
                          .channels = layout->channels,
                          .width = measure->width()}});
  }
  job->rows.samples = std::move(rows);
  job->layout = std::move(layout);
  return job;
}

std::vector<Bundle> Job::bundles() {
  std::vector<Bundle> all;
  const auto join = [&](WindowRun& run) {
    const auto found = std::ranges::find_if(all, [&](const Bundle& bundle) {
      const WindowRun& lead = *bundle[0];
      return lead.results.first == run.results.first && lead.windows() == run.windows() &&
             lead.measure->carries(*run.measure, run.windows()) &&
             std::ranges::none_of(bundle, [&](const WindowRun* other) {
               return other->measure->name() == run.measure->name();
             });
    });
    (found == all.end() ? all.emplace_back() : *found).push_back(&run);
  };
  for (const bool leads : {true, false}) {
    for (WindowRun& run : runs) {
      if (run.measure->carries(*run.measure, run.windows()) == leads) join(run);
    }
  }
  return all;
}

size_t Job::input_bytes() const {
  return decode ? encoded.size() : rows.samples.size() + (frame ? frame->times.size() : 0);
}

size_t Job::result_count() const {
  size_t count = 0;
  for (const WindowRun& run : runs) count += run.count();
  return count;
}

size_t Job::output_bytes() const {
  constexpr size_t kResultBytes = sizeof(double) + sizeof(Reason) + sizeof(int64_t);
  return decoded_bytes + (frame ? frame->header.raw_bytes() : 0) + result_count() * kResultBytes;
}

}  // namespace hartley
