// The entropy coders on the GPU, beside one core.
#include <algorithm>
#include <array>
#include <queue>

#include "device_codec.h"
#include "kernels/core/error.h"
#include "one_core.h"

namespace hartley::bench {
namespace {

// Huffman coding as a textbook has it: count, merge, and append each byte's code to a bit buffer.
class SerialHuffman {
 public:
  size_t encode(ByteView bytes, Bytes& out) {
    build(bytes);
    uint8_t* next = out.data();
    uint64_t held = 0;
    uint32_t bits = 0;
    for (const uint8_t byte : bytes) {
      held = held << nodes_[byte].length | nodes_[byte].code;
      for (bits += nodes_[byte].length; bits >= 8; bits -= 8)
        *next++ = static_cast<uint8_t>(held >> (bits - 8));
    }
    *next++ = static_cast<uint8_t>(held << (8 - bits));
    return next - out.data();
  }

  Bytes decode(ByteView coded, size_t count) const {
    Bytes bytes;
    for (size_t bit = 0, node = kRoot; bytes.size() < count; ++bit) {
      node = nodes_[node].children[coded[bit / 8] >> (7 - bit % 8) & 1];
      if (node < kLeaves) bytes.push_back(static_cast<uint8_t>(std::exchange(node, kRoot)));
    }
    return bytes;
  }

 private:
  static constexpr size_t kLeaves = 256;
  static constexpr size_t kRoot = 2 * kLeaves - 2;
  struct Node {
    uint64_t code = 0;
    uint32_t length = 0;
    std::array<uint16_t, 2> children{};
  };

  void build(ByteView bytes) {
    std::array<size_t, kLeaves> counts{};
    for (const uint8_t byte : bytes) ++counts[byte];
    using Entry = std::pair<size_t, uint16_t>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
    for (size_t leaf = 0; leaf < kLeaves; ++leaf) queue.emplace(counts[leaf] + 1, leaf);
    for (size_t node = kLeaves; node <= kRoot; ++node) {
      size_t count = 0;
      for (uint16_t& child : nodes_[node].children) {
        count += queue.top().first;
        child = queue.top().second;
        queue.pop();
      }
      queue.emplace(count, node);
    }
    for (size_t node = kRoot; node >= kLeaves; --node) {
      for (const size_t bit : {0, 1}) {
        Node& child = nodes_[nodes_[node].children[bit]];
        child.code = 2 * nodes_[node].code + bit;
        child.length = nodes_[node].length + 1;
      }
    }
  }

  std::array<Node, kRoot + 1> nodes_;
};

double serial_huffman_speed(const Signal& signal) {
  SerialHuffman coder;
  Bytes coded(2 * signal.samples.size() + 1);
  size_t size = 0;
  const double seconds = median_seconds([&] { size = coder.encode(signal.samples, coded); });
  require(coder.decode(ByteView(coded).first(size), signal.samples.size()) == signal.samples,
          "the serial coder changed " + signal.name);
  return static_cast<double>(signal.samples.size()) / seconds;
}

}  // namespace

void bench_coders_gpu(const Setup& setup) {
  DeviceCodec device;
  heading("huffman on each signal's bytes: the GPU, a plain serial encoder");
  std::vector<double> speeds;
  std::vector<double> serial_speeds;
  for (Signal signal : setup.signals) {
    signal.description = {.type = SampleType::kU8, .channels = std::vector<Channel>(1)};
    speeds.push_back(device.run(signal, "huffman").encode);
    serial_speeds.push_back(serial_huffman_speed(signal));
  }
  const double gain = geometric_mean(speeds) / geometric_mean(serial_speeds);
  report("encode, geometric mean", gigabytes_per_second(geometric_mean(speeds)),
         fmt::format("{}: {:.0f} times", gigabytes_per_second(geometric_mean(serial_speeds)), gain),
         verdict(gain >= 100, "100 times"));

  heading("arithmetic on skewed bytes: the GPU, one core");
  const Figure gpu = device.run(skewed_bytes(), "arithmetic");
  const Figure core = OneCore(setup.seconds / 3).run_hartley(skewed_bytes(), "arithmetic");
  for (const auto& [way, speed] :
       {std::pair("encode", &Figure::encode), std::pair("decode", &Figure::decode)}) {
    const double times = gpu.*speed / core.*speed;
    report(way, gigabytes_per_second(gpu.*speed),
           fmt::format("{}: {:.0f} times", gigabytes_per_second(core.*speed), times),
           verdict(times >= 50, "50 times"));
  }
  bench_runs_gpu(setup);
}

}  // namespace hartley::bench
