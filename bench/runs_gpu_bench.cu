// The `rle` stage beside CUB's run-length encode. Both turn bytes into lists of values and lengths.
#include <cub/device/device_run_length_encode.cuh>
#include <random>

#include "device_codec.h"
#include "kernels/codec/loops.cuh"
#include "kernels/codec/rans.cuh"
#include "kernels/codec/stages/runs.h"

namespace hartley::bench {
namespace {

constexpr uint32_t kGroups = kDeviceBytes / kMostGroupValues;
constexpr uint32_t kThreads = 512;

// A group's lists, each with room for `most`.
struct Lists {
  uint32_t* flags;
  uint32_t* places;
  uint32_t* values;
  uint32_t* gaps;
  uint32_t* counts;
  size_t most;
};

__global__ void __launch_bounds__(kThreads, 2) runs_kernel(const uint8_t* bytes, Lists lists) {
  codec::BlockTeam& team = codec::BlockTeam::instance();
  const size_t group = blockIdx.x;
  const codec::Source plane{bytes + group * kMostGroupValues, kMostGroupValues, 1};
  const codec::Differences how{.deltas = 1};
  codec::Space space;
  space.flags = lists.flags + group * kMostGroupValues / codec::kLanes;
  uint32_t* const places = lists.places + group * lists.most;
  const codec::Runs runs{codec::find_runs(team, space, plane, how, places),
                         lists.values + group * lists.most, lists.gaps + group * lists.most};
  if (runs.count > 0) codec::describe_runs(team, plane, how, places, runs);
  if (team.leads()) lists.counts[group] = runs.count;
}

// A group's worth of bytes, each held for `mean` of them on average.
Signal held_bytes(uint32_t mean) {
  Signal signal{"runs of " + std::to_string(mean),
                {.type = SampleType::kU8, .channels = std::vector<Channel>(1)}};
  std::mt19937 random(mean);
  for (uint8_t value = 0; signal.samples.size() < kMostGroupValues;) {
    if (random() % mean == 0) value += 1 + random() % 255;
    signal.samples.push_back(value);
  }
  return signal;
}

double stage_speed(const Signal& signal, const uint8_t* bytes, size_t most,
                   gpu::Workspace& workspace) {
  const auto list = [&] { return workspace.device<uint32_t>(kGroups * most); };
  const Lists lists{workspace.device<uint32_t>(kDeviceBytes / codec::kLanes),
                    list(),
                    list(),
                    list(),
                    workspace.pinned<uint32_t>(kGroups),
                    most};
  const double seconds = median_seconds([&] {
    runs_kernel<<<kGroups, kThreads, 0, workspace.stream()>>>(bytes, lists);
    workspace.wait(gpu::Workspace::Wait::kSpin);
  });
  const uint32_t count = lists.counts[kGroups - 1];
  const auto* const steps =
      workspace.download(reinterpret_cast<uint8_t*>(lists.values + (kGroups - 1) * most), count);
  const uint32_t* const gaps = workspace.download(lists.gaps + (kGroups - 1) * most, count);
  workspace.wait();
  Bytes back;
  uint8_t value = signal.samples[0];
  for (uint32_t k = 0; k < count; ++k) {
    back.insert(back.end(), gaps[k] << 1 ^ (0 - (gaps[k] >> 31)), value);
    back.push_back(value += steps[k]);
  }
  back.resize(kMostGroupValues, value);
  require(back == signal.samples, "rle changed " + signal.name);
  return kDeviceBytes / seconds;
}

double cub_speed(const Signal& signal, const uint8_t* bytes, size_t most,
                 gpu::Workspace& workspace) {
  auto* const values = workspace.device<uint8_t>(kGroups * most);
  auto* const lengths = workspace.device<int>(kGroups * most);
  auto* const count = workspace.device<int>(1);
  size_t scratch_bytes = 0;
  void* scratch = nullptr;
  const auto encode = [&] {
    gpu::check(cub::DeviceRunLengthEncode::Encode(scratch, scratch_bytes, bytes, values, lengths,
                                                  count, int{kDeviceBytes}, workspace.stream()),
               "run CUB");
    workspace.wait(gpu::Workspace::Wait::kSpin);
  };
  encode();
  scratch = workspace.device<uint8_t>(scratch_bytes);
  const double seconds = median_seconds(encode);
  const uint8_t* const first_values = workspace.download(values, most);
  const int* const first_lengths = workspace.download(lengths, most);
  workspace.wait();
  Bytes back;
  for (size_t k = 0; back.size() < kMostGroupValues; ++k)
    back.insert(back.end(), first_lengths[k], first_values[k]);
  back.resize(kMostGroupValues);
  require(back == signal.samples, "CUB changed " + signal.name);
  return kDeviceBytes / seconds;
}

}  // namespace

void bench_runs_gpu(const Setup& /*setup*/) {
  heading("Finding runs in 1 GiB of bytes: the rle stage, CUB; and whole frames with rle+rans");
  gpu::Workspace workspace(8 * kDeviceBytes, size_t{16} << 20);
  DeviceCodec device;
  for (const uint32_t mean : {8, 64, 1024}) {
    const Signal signal = held_bytes(mean);
    const size_t most = round_up(2 * kMostGroupValues / mean, 32);
    workspace.reset();
    auto* const bytes = workspace.device<uint8_t>(kDeviceBytes);
    repeat_on_device({signal.samples.data(), kMostGroupValues}, kMostGroupValues,
                     {bytes, kDeviceBytes}, workspace);
    const double ours = stage_speed(signal, bytes, most, workspace);
    const double cub = cub_speed(signal, bytes, most, workspace);
    report(
        signal.name, gigabytes_per_second(ours),
        gigabytes_per_second(cub) + "; " + gigabytes_per_second(device.run(signal, "rle").encode),
        verdict(ours >= cub, "CUB's speed"));
  }
}

}  // namespace hartley::bench
