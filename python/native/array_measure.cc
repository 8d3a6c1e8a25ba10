#include "native/array_measure.h"

#include <algorithm>

#include "kernels/core/error.h"

namespace hartley::python {
namespace {

// A job is kept to about these, so that every lane has some and none is long in stopping.
constexpr uint64_t kJobBytes = uint64_t{1} << 20;
constexpr uint64_t kJobResults = uint64_t{1} << 17;
constexpr uint64_t kJobWork = 4'000'000;

// Measures with the same windows, which may share a pass.
struct Group {
  std::vector<Measured*> members;

  Windows windows(uint64_t count) const {
    return {members[0]->spec.window, members[0]->spec.hop, static_cast<uint32_t>(count)};
  }
  // For one channel.
  uint64_t work(uint64_t count) const {
    uint64_t sum = 0;
    for (const Measured* member : members) sum += member->spec.measure->cpu_work(windows(count));
    return sum;
  }
};

class Cutter {
 public:
  Cutter(const Stack& stack, Runner& runner) : stack_(stack), runner_(runner) {}

  Status add(const Group& group) {
    const Measured& lead = *group.members[0];
    // Where windows tile the epochs exactly, the stack is one long signal.
    const bool is_tiled =
        lead.windows * lead.spec.hop == stack_.rows && lead.spec.hop >= lead.spec.window;
    const uint64_t each = lead.windows * (is_tiled ? stack_.epochs : 1);
    const uint64_t step = windows_in_job(group, each);
    for (uint64_t epoch = 0; epoch < (is_tiled ? 1 : stack_.epochs); ++epoch) {
      for (uint64_t k = 0; k < each; k += step) {
        HARTLEY_TRY(add_windows(group, epoch * stack_.rows + k * lead.spec.hop, epoch * each + k,
                                std::min(step, each - k)));
      }
    }
    return {};
  }

 private:
  uint64_t row_bytes() const { return uint64_t{stack_.channels} * width_of(stack_.type); }

  uint64_t windows_in_job(const Group& group, uint64_t available) const {
    const MeasureSpec& spec = group.members[0]->spec;
    uint64_t results = 0;
    for (const Measured* member : group.members) results += member->spec.measure->width();
    const uint64_t rows = std::max<uint64_t>(kJobBytes / row_bytes(), spec.window / 2);
    uint64_t count =
        std::min({available, rows / spec.hop + 1, kJobResults / results / stack_.channels + 1});
    // Sliding a long window costs several passes over it before it moves at all.
    const uint64_t most_work = std::max(kJobWork / stack_.channels, uint64_t{64} * spec.window);
    while (count > 1 && group.work(count) > most_work) count /= 2;
    return std::max<uint64_t>(count, 1);
  }

  Status add_windows(const Group& group, uint64_t row, uint64_t window, uint64_t count) {
    const uint64_t rows = group.windows(count).rows();
    const SpanList all(stack_.samples.bytes.subspan(row * row_bytes(), rows * row_bytes()));
    if (stack_.channels == 1 || stack_.samples.gpu || group.work(count) < kJobWork / 4)
      return add_job(group, job_of(group, all, stack_.channels, count), window, 0);
    for (uint32_t c = 0; c < stack_.channels; ++c) {
      const auto apart = std::make_shared<Bytes>(rows * width_of(stack_.type));
      all.gather_channel(width_of(stack_.type), stack_.channels, c, apart->data());
      const JobPtr job = job_of(group, SpanList(*apart), 1, count);
      job->owner = apart;
      HARTLEY_TRY(add_job(group, job, window, c));
    }
    return {};
  }

  JobPtr job_of(const Group& group, SpanList rows, uint32_t channels, uint64_t count) const {
    const JobPtr job = Job::measuring(std::make_shared<Layout>(Layout{stack_.type, channels}),
                                      std::move(rows), {});
    job->gpu = stack_.samples.gpu;
    for (const Measured* member : group.members) {
      job->runs.push_back({member->spec.measure,
                           {.window = member->spec.window,
                            .hop = member->spec.hop,
                            .windows = static_cast<uint32_t>(count),
                            .channels = channels,
                            .width = member->spec.measure->width()}});
    }
    return job;
  }

  Status add_job(const Group& group, const JobPtr& job, uint64_t window, uint32_t channel) {
    return runner_.add(job, [&group, window, channel, channels = stack_.channels](Job& done) {
      for (size_t m = 0; m < group.members.size(); ++m) {
        const ResultBlock& block = done.runs[m].results;
        Measured& measured = *group.members[m];
        const size_t each = block.values_per_window();
        for (uint32_t k = 0; k < block.windows; ++k) {
          std::copy_n(&block.values[k * each], each,
                      &measured.values[((window + k) * channels + channel) * block.width]);
        }
        for (size_t at = 0; at < block.reasons.size(); at += block.width) {
          if (block.reasons[at] != Reason::kNone) ++measured.reasons[block.reasons[at]];
        }
      }
      return Status();
    });
  }

  const Stack& stack_;
  Runner& runner_;
};

}  // namespace

Result<std::vector<Measured>> measure_stack(const Stack& stack, std::span<const std::string> specs,
                                            WindowDefaults defaults, const Call& call) {
  defaults.rows = stack.rows;
  std::vector<Measured> all(specs.size());
  std::vector<Group> groups;
  for (size_t i = 0; i < specs.size(); ++i) {
    Measured& own = all[i];
    own.is_windowed = !defaults.window.empty() || names_window(specs[i]);
    HARTLEY_ASSIGN(own.spec, parse_measure(specs[i], defaults));
    HARTLEY_TRY(
        Pipeline::check_results({.channels = std::vector<Channel>(stack.channels)}, own.spec));
    if (!own.is_windowed && own.spec.hop != own.spec.window)
      return error(Code::kUsage, "a hop needs a window");
    if (own.spec.window > stack.rows) {
      return error(Code::kUsage, "the window has {} rows, and the signal only {}", own.spec.window,
                   stack.rows);
    }
    own.windows = (stack.rows - own.spec.window) / own.spec.hop + 1;
    own.values.resize(stack.epochs * own.windows * stack.channels * own.spec.measure->width());
    const auto group = std::ranges::find_if(groups, [&](const Group& other) {
      return other.windows(1) == Windows{own.spec.window, own.spec.hop, 1};
    });
    (group == groups.end() ? groups.emplace_back() : *group).members.push_back(&own);
  }
  double work = 0;
  for (const Group& group : groups) {
    const uint64_t windows = group.members[0]->windows;
    const uint64_t some = std::min<uint64_t>(windows, 65536);
    work += static_cast<double>(group.work(some)) / static_cast<double>(some) *
            static_cast<double>(windows * stack.epochs * stack.channels);
  }
  HARTLEY_ASSIGN(const auto runner, Runner::start(call, static_cast<uint64_t>(std::min(work, 1e18)),
                                                  stack.samples.gpu));
  Cutter cutter(stack, *runner);
  for (const Group& group : groups) HARTLEY_TRY(cutter.add(group));
  HARTLEY_TRY(runner->finish());
  return all;
}

}  // namespace hartley::python
