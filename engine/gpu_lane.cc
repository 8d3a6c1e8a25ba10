// A GPU lane copies a batch in, runs its kernels and brings the output back, on its own CUDA
// stream. With several lanes, one's copies overlap another's kernels.
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <future>
#include <numeric>

#include "engine/lane.h"
#include "kernels/codec/byte_layout.h"
#include "kernels/codec/frame_gpu.h"
#include "kernels/core/error.h"
#include "kernels/measures/measure_gpu.h"
#include "kernels/measures/summary_gpu.h"

namespace hartley {
namespace {

// Results up to this many are written straight to the host, which saves a copy's latency.
constexpr size_t kMostDirectResults = 4096;

// A batch's results: all the values, then all the reasons.
struct Results {
  size_t count = 0;
  const double* values = nullptr;

  size_t doubles() const { return count + ceil_div(count, sizeof(double)); }
};

// The runtime cannot tell: it answers GPU 0 for a thread that has used none.
bool thread_has_context() {
  static const auto get_current = reinterpret_cast<int (*)(void**)>(
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), "cuCtxGetCurrent"));
  void* context = nullptr;
  return get_current == nullptr || get_current(&context) != 0 || context != nullptr;
}

// Makes a GPU this thread's current one for a while. Going back to a GPU that the thread never
// used would make a context there.
class OnDevice {
 public:
  explicit OnDevice(int index) {
    gpu::check(cudaGetDevice(&before_), "use a GPU");
    moved_ = index != before_ && thread_has_context();
    if (index != before_) gpu::check(cudaSetDevice(index), "use a GPU");
  }
  ~OnDevice() {
    if (moved_) cudaSetDevice(before_);
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

 private:
  int before_ = 0;
  bool moved_ = false;
};

// Names a stretch of this thread's time in Nsight.
class Range {
 public:
  explicit Range(const char* name) { nvtxRangePushA(name); }
  ~Range() { nvtxRangePop(); }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;

  void turn_to(const char* name) const {
    nvtxRangePop();
    nvtxRangePushA(name);
  }
};

std::optional<NumaNode> node_of(int index) {
  std::array<char, 32> address{};
  gpu::check(cudaDeviceGetPCIBusId(address.data(), address.size(), index), "use a GPU");
  return NumaNode::of_device(address.data());
}

class GpuLane final : public Lane {
 public:
  // The GPU is the current one.
  GpuLane(int index, std::optional<NumaNode> node, ByteView mapped, size_t batch_bytes)
      : index_(index),
        node_(std::move(node)),
        mapped_(mapped),
        workspace_(32 * batch_bytes + (size_t{48} << 20), 2 * batch_bytes) {}

  std::optional<NumaNode> node() const override { return node_; }

  Status run(std::span<Job* const> batch) override {
    const Range range("batch");
    std::vector<Job*> computing;
    std::vector<Job*> decoding;
    for (Job* job : batch) (job->decode ? decoding : computing).push_back(job);
    try {
      const OnDevice own(index_);
      if (!computing.empty()) compute(computing);
      if (!decoding.empty()) decode(decoding);
      reset();
      return {};
    } catch (const gpu::Fault& fault) {
      // Copies that are still queued read rows that the caller may soon release.
      cudaStreamSynchronize(workspace_.stream());
      reset();
      return {Code::kIo, fault.what()};
    }
  }

 private:
  void reset() {
    encoder_.clear();
    decoder_.clear();
    workspace_.reset();
  }

  // The rows may be on another GPU, and kernels may count on the workspace's alignment.
  const uint8_t* copy_within(ByteView rows) {
    auto* const copy = workspace_.device<uint8_t>(rows.size());
    workspace_.copy(copy, rows.data(), rows.size());
    return copy;
  }

  static void need_on_host(Job& job) {
    if (const Status status = bring_to_host(job); !status.ok()) throw gpu::Fault(status.message());
  }

  void compute(std::span<Job* const> jobs) {
    const Range range("copy in");
    gpu::Gather gather(workspace_, mapped_);
    std::vector<const uint8_t*> rows;
    std::vector<const uint8_t*> frames;
    std::vector<gpu::TallyTask> summaries;
    for (const Job* job : jobs) {
      rows.push_back(job->gpu ? copy_within(job->rows.samples.spans()[0])
                              : gather.add(job->rows.samples, width_of(job->layout->type)));
      if (!job->frame) continue;
      const FrameHeader& header = job->frame->header;
      auto* const frame = workspace_.pinned<uint8_t>(most_frame_bytes(header));
      encoder_.add(header, job->frame->chain,
                   {rows.back() + job->byte_of(header.first),
                    gather.add(job->frame->times, sizeof(int64_t))},
                   frame);
      frames.push_back(frame);
      if (job->summary.cells.empty()) continue;
      summaries.push_back({rows.back() + job->byte_of(header.first),
                           workspace_.pinned<Tally>(job->summary.cells.size() * header.channels),
                           header.type, header.channels, header.rows,
                           static_cast<uint32_t>(header.first.value % kCellRows)});
    }
    gather.launch();
    range.turn_to("measure");
    const Results results = measure(jobs, rows);
    gpu::tally_cells(summaries, workspace_);
    range.turn_to("encode");
    encoder_.launch();
    range.turn_to("wait");
    // Encoding outlasts any polling.
    workspace_.wait(frames.empty() ? gpu::Workspace::Wait::kPoll : gpu::Workspace::Wait::kSleep);

    range.turn_to("take output");
    const double* value = results.values;
    const auto* reason = reinterpret_cast<const Reason*>(results.values + results.count);
    size_t taken = 0;
    auto tallied = summaries.begin();
    for (Job* job : jobs) {
      if (job->frame) {
        const ByteView frame(frames[taken], encoder_.bytes_of(taken));
        const std::span<const bool> repeats = encoder_.repeats_in(taken++);
        if (std::ranges::count(repeats, true) > 0) need_on_host(*job);
        job->encoded = with_host_stages(*job->frame, frame, repeats);
        if (Summary& summary = job->summary; !summary.cells.empty()) {
          const Tally* const tallies = tallied++->tallies;
          summary.tallies.assign(tallies, tallies + summary.cells.size() * summary.channels);
        }
      }
      for (WindowRun& run : job->runs) {
        if (gpu::can_launch(*run.measure)) {
          run.results.values.assign(value, value + run.count());
          run.results.reasons.assign(reason, reason + run.count());
        } else {
          Scratch scratch;
          need_on_host(*job);
          measure_on_cpu(*job, {&run}, scratch);
        }
        value += run.count();
        reason += run.count();
      }
    }
  }

  Results measure(std::span<Job* const> jobs, std::span<const uint8_t* const> rows) {
    Results results;
    std::vector<Scale> all_scales;
    for (const Job* job : jobs) {
      results.count += job->result_count();
      all_scales.insert(all_scales.end(), job->layout->scales.begin(), job->layout->scales.end());
    }
    if (results.count == 0) return results;
    const bool direct = results.count <= kMostDirectResults;
    double* const values = direct ? workspace_.pinned<double>(results.doubles())
                                  : workspace_.zeroed<double>(results.doubles());
    auto* const reasons = reinterpret_cast<Reason*>(values + results.count);
    const Scale* scales = workspace_.upload(all_scales);

    std::vector<gpu::WindowTask> tasks;
    size_t next = 0;
    for (size_t j = 0; j < jobs.size(); ++j) {
      const Layout& layout = *jobs[j]->layout;
      std::vector<Outlet> outlets;
      for (const WindowRun& run : jobs[j]->runs) {
        outlets.push_back({values + next, reasons + next});
        next += run.count();
      }
      const auto outlet_of = [&](const WindowRun* run) {
        return outlets[run - jobs[j]->runs.data()];
      };
      for (const Bundle& bundle : jobs[j]->bundles()) {
        const WindowRun& lead = *bundle[0];
        if (!gpu::can_launch(*lead.measure)) continue;
        tasks.push_back(
            {lead.measure.get(),
             {rows[j] + jobs[j]->byte_of(lead.results.first), layout.type, layout.channels,
              layout.scales.empty() ? nullptr : scales, lead.windows()},
             outlet_of(&lead)});
        for (const WindowRun* rider : std::span(bundle).subspan(1))
          tasks.back().riders.push_back({rider->measure.get(), outlet_of(rider)});
      }
      scales += layout.scales.size();
    }
    gpu::launch_measures(tasks, workspace_);
    results.values = direct ? values : workspace_.download(values, results.doubles());
    return results;
  }

  void decode(std::span<Job* const> jobs) {
    struct Queued {
      Job* job;
      FrameView view;
      gpu::DeviceRows<uint8_t> rows;
      gpu::DeviceRows<const uint8_t> on_host;
    };
    const Range range("decode");
    std::vector<Queued> queued;
    std::vector<Job*> for_host;
    bool has_texts = false;
    for (Job* job : jobs) {
      FrameView view;
      job->status = parse_frame(job->encoded, job->encoded, view);
      if (!job->status.ok()) continue;
      if (std::ranges::any_of(view.groups, is_zstd, &StoredGroup::bytes)) {
        for_host.push_back(job);
        continue;
      }
      has_texts =
          has_texts || std::ranges::any_of(view.groups, has_byte_stages, &StoredGroup::bytes);
      const uint8_t* const stored = workspace_.upload(job->encoded);
      for (StoredGroup& group : view.groups)
        group.bytes = {stored + (group.bytes.data() - job->encoded.data()), group.bytes.size()};
      const gpu::DeviceRows<uint8_t> rows{workspace_.zeroed<uint8_t>(view.header.sample_bytes()),
                                          workspace_.zeroed<uint8_t>(view.header.time_bytes())};
      decoder_.add(view, rows);
      queued.push_back({job, std::move(view), rows});
    }
    decoder_.launch();
    if (has_texts) {
      workspace_.wait();
      decoder_.finish();
    }
    for (auto& [job, view, rows, on_host] : queued) {
      on_host = {workspace_.download(rows.samples, view.header.sample_bytes()),
                 workspace_.download(rows.times, view.header.time_bytes())};
    }
    if (!for_host.empty()) HARTLEY_CHECK(make_cpu_lane()->run(for_host).ok());
    range.turn_to("wait");
    workspace_.wait();
    range.turn_to("take output");
    for (size_t i = 0; i < queued.size(); ++i) {
      const auto& [job, view, rows, on_host] = queued[i];
      if (job->status = decoder_.status_of(i); job->status.ok()) {
        RowBlock& block = job->decoded = view.empty_block();
        std::copy_n(on_host.samples, block.samples.size(), block.samples.data());
        std::copy_n(on_host.times, view.header.time_bytes(),
                    reinterpret_cast<uint8_t*>(block.times.data()));
      }
    }
  }

  const int index_;
  const std::optional<NumaNode> node_;
  ByteView mapped_;
  gpu::Workspace workspace_;
  gpu::FrameEncoder encoder_{workspace_};
  gpu::FrameDecoder decoder_{workspace_};
};

class CudaGpu final : public Gpu {
 public:
  CudaGpu(std::span<uint8_t> pool, std::vector<int> indexes)
      : pool_(pool), mapped_(pool), indexes_(std::move(indexes)) {
    std::vector<NumaNode> nodes;
    for (const int index : indexes_) {
      if (const std::optional<NumaNode> node = node_of(index)) nodes.push_back(*node);
      cudaDeviceProp properties{};
      gpu::check(cudaGetDeviceProperties(&properties, index), "use a GPU");
      name_ += (name_.empty() ? "" : ", ") + std::string(properties.name);
      if (properties.canUseHostPointerForRegisteredMem == 0) mapped_ = {};
    }
    place_on(pool, nodes);
    // The pool is ours and only registered, so it outlives a context that has failed.
    const OnDevice first(indexes_[0]);
    gpu::check(cudaHostRegister(pool.data(), pool.size(),
                                cudaHostRegisterMapped | cudaHostRegisterPortable),
               "pin the pool (is the memlock limit below memory.pool?)");
  }
  ~CudaGpu() override { cudaHostUnregister(pool_.data()); }

  std::string name() const override { return name_; }
  size_t count() const override { return indexes_.size(); }

  Result<std::unique_ptr<Lane>> make_lane(size_t batch_bytes) override {
    try {
      const int index = indexes_[lanes_++ % indexes_.size()];
      // On a thread of the GPU's node, so that the lane's pinned memory is there too.
      return std::async(std::launch::async,
                        [&]() -> std::unique_ptr<Lane> {
                          const std::optional<NumaNode> node = node_of(index);
                          if (node) node->adopt_thread();
                          gpu::check(cudaSetDevice(index), "use a GPU");
                          return std::make_unique<GpuLane>(index, node, mapped_, batch_bytes);
                        })
          .get();
    } catch (const gpu::Fault& fault) {
      return Status(Code::kIo, fault.what());
    }
  }

  std::shared_ptr<void> pin(std::span<uint8_t> memory) override {
    const int index = indexes_[0];
    if (cudaSetDevice(index) != cudaSuccess ||
        cudaHostRegister(memory.data(), memory.size(), cudaHostRegisterPortable) != cudaSuccess)
      return nullptr;
    return {memory.data(), [index](void* pinned) {
              cudaSetDevice(index);
              cudaHostUnregister(pinned);
            }};
  }

 private:
  std::span<uint8_t> pool_;
  ByteView mapped_;
  std::vector<int> indexes_;
  size_t lanes_ = 0;
  std::string name_;
};

}  // namespace

Status copy_from_gpu(int index, ByteView bytes, uint8_t* to) {
  try {
    const OnDevice own(index);
    gpu::check(cudaMemcpy(to, bytes.data(), bytes.size(), cudaMemcpyDefault), "copy from the GPU");
    return {};
  } catch (const gpu::Fault& fault) {
    return {Code::kIo, fault.what()};
  }
}

Status wait_for_gpu(int index) {
  try {
    const OnDevice own(index);
    gpu::check(cudaDeviceSynchronize(), "wait for the GPU");
    return {};
  } catch (const gpu::Fault& fault) {
    return {Code::kIo, fault.what()};
  }
}

Result<std::unique_ptr<Gpu>> Gpu::open(std::span<uint8_t> pool, std::vector<int> indexes) {
  if (int driver = 0; cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return error(Code::kUnsupported, "no NVIDIA driver is installed");
  }
  int present = 0;
  try {
    gpu::check(cudaGetDeviceCount(&present), "use a GPU");
    for (const int index : indexes) {
      if (index >= present)
        return error(Code::kUnsupported, "there is no GPU {}; the last is {}", index, present - 1);
    }
    if (indexes.empty()) {
      indexes.resize(present);
      std::iota(indexes.begin(), indexes.end(), 0);
    }
    return {std::make_unique<CudaGpu>(pool, std::move(indexes))};
  } catch (const gpu::Fault& fault) {
    return Status(present > 0 ? Code::kIo : Code::kUnsupported, fault.what());
  }
}

}  // namespace hartley
