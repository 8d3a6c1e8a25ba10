// The codec where headers and tables count most, and its entropy coders on their own.
#include <zstd.h>

#include <algorithm>

#include "kernels/codec/frame_cpu.h"
#include "kernels/core/error.h"
#include "one_core.h"

namespace hartley::bench {
namespace {

constexpr size_t kSmallFrameBytes = 4096;
constexpr uint32_t kWideChannels = 4096;
constexpr uint32_t kWideRows = 64;

// The size of frames of `frame_bytes` of rows, over that of zstd -3 on the same rows.
double share_of_zstd(const Signal& signal, const Chain& chain, size_t frame_bytes,
                     Scratch& scratch) {
  const size_t row_bytes = signal.description.row_bytes();
  const size_t bytes =
      std::clamp(frame_bytes / row_bytes * row_bytes, row_bytes, signal.samples.size());
  Bytes packed(ZSTD_compressBound(bytes));
  Bytes back(bytes);
  size_t ours = 0;
  size_t theirs = 0;
  for (size_t at = 0; at + bytes <= signal.samples.size(); at += bytes) {
    const ByteView rows = ByteView(signal.samples).subspan(at, bytes);
    const Bytes frame = encode_frame(
        frame_input(signal.description, chain, RowOffset(at / row_bytes), SpanList(rows), {}, {}),
        scratch);
    require(std::ranges::equal(value_of(decode_frame(frame, scratch)).samples, rows),
            "a frame of " + signal.name + " came back changed");
    const size_t size = ZSTD_compress(packed.data(), packed.size(), rows.data(), bytes, 3);
    require(ZSTD_decompress(back.data(), bytes, packed.data(), size) == bytes &&
                std::ranges::equal(back, rows),
            "zstd changed " + signal.name);
    ours += frame.size();
    theirs += size;
  }
  return static_cast<double>(ours) / static_cast<double>(theirs);
}

// Each channel is another stretch of one of the signal's. Most signals are too short for 4,096, and
// give as many as they have, since stretches that overlap would only measure the finding of
// repeats.
Signal cut_into_channels(const Signal& signal) {
  const Description& from = signal.description;
  const size_t width = width_of(from.type);
  const size_t stretches = signal.samples.size() / from.row_bytes() / kWideRows;
  const size_t channels = std::min<size_t>(kWideChannels, stretches * from.channel_count());
  Signal wide{signal.name,
              {.type = from.type, .channels = std::vector<Channel>(channels)},
              Bytes(channels * kWideRows * width)};
  for (size_t c = 0; c < channels; ++c) {
    for (size_t row = 0; row < kWideRows; ++row) {
      const size_t source = (c / from.channel_count() * kWideRows + row) * from.channel_count() +
                            c % from.channel_count();
      std::memcpy(&wide.samples[(row * channels + c) * width], &signal.samples[source * width],
                  width);
    }
  }
  return wide;
}

// One frame for each type whose signals have 4,096 stretches between them.
std::vector<Signal> full_width_frames(const std::vector<Signal>& cut) {
  std::map<SampleType, std::vector<const Signal*>> by_type;
  for (const Signal& signal : cut) by_type[signal.description.type].push_back(&signal);
  std::vector<Signal> frames;
  for (const auto& [type, signals] : by_type) {
    const size_t width = width_of(type);
    Signal frame{fmt::format("the {} signals", name_of(type)),
                 {.type = type, .channels = std::vector<Channel>(kWideChannels)}};
    for (size_t row = 0; row < kWideRows; ++row) {
      size_t left = kWideChannels * width;
      for (const Signal* signal : signals) {
        const size_t row_bytes = signal->description.row_bytes();
        const size_t taken = std::min(left, row_bytes);
        ByteWriter(frame.samples).raw(ByteView(signal->samples).subspan(row * row_bytes, taken));
        left -= taken;
      }
    }
    if (frame.samples.size() == size_t{kWideRows} * kWideChannels * width)
      frames.push_back(std::move(frame));
  }
  return frames;
}

void judge_frames(const std::string& what, const std::vector<Signal>& signals, size_t frame_bytes) {
  if (signals.empty()) return report(what, "skipped: the signals are too short");
  heading(fmt::format("{}, as a share of zstd -3's size: geometric mean of {}, worst", what,
                      signals.size()));
  Scratch scratch;
  for (const char* spec : {"fast", "default", "max"}) {
    std::vector<double> shares;
    for (const Signal& signal : signals)
      shares.push_back(
          share_of_zstd(signal, value_of(parse_codec(spec)).chain, frame_bytes, scratch));
    const auto worst = std::ranges::max_element(shares);
    report(spec, fmt::format("{:.3f} of the size", geometric_mean(shares)),
           fmt::format("{:.2f} on {}", *worst, signals[worst - shares.begin()].name),
           verdict(geometric_mean(shares) <= 1, "zstd's size"));
  }
}

void judge_entropy_coders(const Setup& setup) {
  const Signal skewed = skewed_bytes();
  heading(
      fmt::format("Skewed bytes, whose entropy allows {:.3f}: ratio, encode / decode on one core",
                  8 / plain_entropy(skewed.samples)));
  OneCore core(setup.seconds / 3);
  const Figure huffman = core.run_hartley(skewed, "huffman");
  const Figure arithmetic = core.run_hartley(skewed, "arithmetic");
  report("rans", format_figure(core.run_hartley(skewed, "rans")));
  report("huffman", format_figure(huffman));
  report("arithmetic", fmt::format("{:<28}", format_figure(arithmetic)),
         fmt::format("{:.3f} of huffman's size", huffman.ratio / arithmetic.ratio),
         verdict(arithmetic.ratio > huffman.ratio, "a smaller size"));
}

}  // namespace

void bench_codec_cases(const Setup& setup) {
  judge_frames("Frames of 4 KiB", setup.signals, kSmallFrameBytes);
  std::vector<Signal> cut;
  for (const Signal& signal : setup.signals) {
    if (signal.samples.size() >= size_t{kWideRows} * signal.description.row_bytes())
      cut.push_back(cut_into_channels(signal));
  }
  judge_frames("Each signal cut into up to 4,096 channels of 64 rows", cut, kMostFrameBytes);
  judge_frames("Frames of 4,096 channels of 64 rows, one for each type", full_width_frames(cut),
               kMostFrameBytes);
  judge_entropy_coders(setup);
}

}  // namespace hartley::bench
