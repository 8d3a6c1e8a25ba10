// The codec on one core, beside zstd.
#include <zstd.h>

#include <algorithm>

#include "formats/hty.h"
#include "harness.h"
#include "kernels/codec/frame_cpu.h"
#include "kernels/core/error.h"

namespace hartley::bench {
namespace {

struct Figures {
  std::vector<double> ratios;
  std::vector<double> encoding;
  std::vector<double> decoding;

  // `encode` gives a size.
  void add(const Signal& signal, const std::function<size_t()>& encode,
           const std::function<void()>& decode) {
    const auto bytes = static_cast<double>(signal.samples.size());
    const auto speed_of = [&](const std::function<void()>& work) {
      std::vector<double> times(5);
      for (double& time : times) time = seconds_of(work);
      return bytes / median(times);
    };
    ratios.push_back(bytes / static_cast<double>(encode()));
    encoding.push_back(speed_of(encode));
    decoding.push_back(speed_of(decode));
  }
};

Figures run_zstd(const Setup& setup) {
  Figures figures;
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> encoder(ZSTD_createCCtx(),
                                                                   ZSTD_freeCCtx);
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> decoder(ZSTD_createDCtx(),
                                                                   ZSTD_freeDCtx);
  for (const Signal& signal : setup.signals) {
    const Bytes& rows = signal.samples;
    Bytes packed(ZSTD_compressBound(rows.size()));
    Bytes back(rows.size());
    size_t size = 0;
    figures.add(
        signal,
        [&] {
          return size = ZSTD_compressCCtx(encoder.get(), packed.data(), packed.size(), rows.data(),
                                          rows.size(), 3);
        },
        [&] { ZSTD_decompressDCtx(decoder.get(), back.data(), back.size(), packed.data(), size); });
    require(back == rows, "zstd changed " + signal.name);
  }
  return figures;
}

Figures run_codec(const Setup& setup, const char* spec) {
  constexpr size_t kTrailerBytes = 8;
  Figures figures;
  Scratch scratch;
  for (const Signal& signal : setup.signals) {
    const FrameInput input = frame_input(signal.description, value_of(parse_codec(spec)).chain,
                                         RowOffset(), SpanList(signal.samples), {}, {});
    const size_t around = hty_header(signal.description, Ending::kClosed).size() + kTrailerBytes;
    Bytes frame;
    RowBlock back;
    figures.add(
        signal, [&] { return (frame = encode_frame(input, scratch)).size() + around; },
        [&] { back = value_of(decode_frame(frame, scratch)); });
    require(back.samples == signal.samples, fmt::format("{} changed {}", spec, signal.name));
  }
  return figures;
}

// The mean size of frames of 4 KiB, over that of zstd's.
double small_frames_against_zstd(const Signal& signal, Scratch& scratch) {
  const size_t bytes = 4096 / signal.description.row_bytes() * signal.description.row_bytes();
  Bytes packed(ZSTD_compressBound(bytes));
  double ours = 0;
  double theirs = 0;
  for (size_t at = 0; at + bytes <= signal.samples.size(); at += bytes) {
    const ByteView rows = ByteView(signal.samples).subspan(at, bytes);
    const Bytes frame = encode_frame(
        frame_input(signal.description, Codec().chain, RowOffset(), SpanList(rows), {}, {}),
        scratch);
    require(std::ranges::equal(value_of(decode_frame(frame, scratch)).samples, rows),
            "a small frame changed");
    ours += static_cast<double>(frame.size());
    theirs +=
        static_cast<double>(ZSTD_compress(packed.data(), packed.size(), rows.data(), bytes, 3));
  }
  return ours / theirs;
}

}  // namespace

void bench_codec(const Setup& setup) {
  heading("The ratio of each signal's .hty file: fast, default, max");
  const Figures zstd = run_zstd(setup);
  std::vector<std::pair<const char*, Figures>> all;
  for (const char* spec :
       {"fast", "default", "max", "delta+rans", "delta+huffman", "delta+arithmetic"})
    all.emplace_back(spec, run_codec(setup, spec));
  for (size_t i = 0; i < setup.signals.size(); ++i) {
    report(setup.signals[i].name,
           fmt::format("{:.2f}, {:.2f}, {:.2f}", all[0].second.ratios[i], all[1].second.ratios[i],
                       all[2].second.ratios[i]),
           fmt::format("zstd -3 {:.2f}", zstd.ratios[i]));
  }
  heading("One core, geometric mean: ratio, encode, decode");
  all.emplace_back("zstd -3", zstd);
  for (const auto& [spec, figures] : all) {
    report(spec, fmt::format("{:.3f}", geometric_mean(figures.ratios)),
           gigabytes_per_second(geometric_mean(figures.encoding)),
           gigabytes_per_second(geometric_mean(figures.decoding)));
  }
  Scratch scratch;
  std::vector<double> shares;
  for (const Signal& signal : setup.signals)
    shares.push_back(small_frames_against_zstd(signal, scratch));
  report("frames of 4 KiB, default",
         fmt::format("{:.2f} of zstd -3's size", geometric_mean(shares)), "",
         verdict(geometric_mean(shares) <= 1, "zstd's size"));
}

}  // namespace hartley::bench
