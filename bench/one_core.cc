#include "one_core.h"

#include <zstd.h>

#include <algorithm>
#include <cmath>

#include "formats/hty.h"
#include "kernels/codec/frame_cpu.h"
#include "kernels/codec/team_cpu.h"
#include "kernels/core/error.h"

namespace hartley::bench {
namespace {

constexpr size_t kLeastCopies = 3;
constexpr size_t kCacheLineBytes = 64;

bool same(ByteView a, ByteView b) { return text_of(a) == text_of(b); }

}  // namespace

size_t file_bytes(const Description& description, const std::vector<Bytes>& frames) {
  Output output("a count", [](ByteView) { return Status(); });
  HtyWriter writer(output, description);
  for (const Bytes& frame : frames) require(writer.write(frame));
  require(writer.finish());
  return output.written();
}

void each_frame(const Signal& signal, ByteView rows, const Chain& chain,
                const std::function<void(const FrameInput&)>& body) {
  const Description& description = signal.description;
  for (RowOffset first; !rows.empty();) {
    const RowOffset end = end_of_frame(description, chain, first);
    const ByteView part =
        rows.first(std::min(rows.size(), (end - first) * description.row_bytes()));
    body(frame_input(description, chain, std::exchange(first, end), SpanList(part), {}, {}));
    rows = rows.subspan(part.size());
  }
}

Bytes checked_samples(const Signal& signal, const Chain& chain, const std::vector<Bytes>& frames) {
  Scratch scratch;
  Bytes samples;
  for (const Bytes& frame : frames)
    ByteWriter(samples).raw(value_of(decode_frame(frame, scratch)).samples);
  require(chain.loss.any() ? samples.size() == signal.samples.size() : samples == signal.samples,
          "a codec changed " + signal.name);
  const uint32_t channels = signal.description.channel_count();
  with_type(signal.description.type, [&]<typename T>(T) {
    const std::vector<T> given = values_of<T>(signal.samples);
    const std::vector<T> back = values_of<T>(samples);
    for (uint32_t c = 0; c < channels && chain.loss.any(); ++c) {
      double low = HUGE_VAL;
      double high = -HUGE_VAL;
      double worst = 0;
      for (size_t i = c; i < given.size(); i += channels) {
        const auto value = static_cast<double>(given[i]);
        require(std::isnan(value) == std::isnan(static_cast<double>(back[i])),
                "a codec changed a NaN");
        low = std::fmin(low, value);
        high = std::fmax(high, value);
        worst = std::fmax(worst, std::abs(value - static_cast<double>(back[i])));
      }
      require(
          worst == 0 || worst <= chain.loss.bound_of(c) * (chain.loss.is_relative ? high - low : 1),
          "a codec passed its bound on " + signal.name);
    }
  });
  return samples;
}

bool tries_zstd(const Signal& signal, const Chain& chain) {
  Scratch scratch;
  std::vector<GroupShape> groups;
  bool repeats = false;
  each_frame(signal, signal.samples, chain, [&](const FrameInput& input) {
    plan_groups(input.header, groups);
    for (const GroupShape& shape : groups) {
      Bytes stored(shape.most_plain_bytes());
      repeats = repeats || codec::encode_on_cpu(
                               shape, recipe_for(input.chain, shape, chain.loss.bounds.data()),
                               values_of(shape, input.samples).data(), stored.data(), scratch)
                               .repeats;
    }
  });
  return repeats;
}

double OneCore::seconds_per_copy(ByteView input, const std::function<void(ByteView)>& work,
                                 const std::function<void()>& check) {
  const size_t stride = round_up(input.size(), kCacheLineBytes);
  const size_t count = ceil_div(kWalkBytes, stride);
  copies_.resize(std::max(copies_.size(), count * stride));
  for (size_t i = 0; i < count; ++i) std::ranges::copy(input, &copies_[i * stride]);
  std::vector<double> times;
  for (double spent = 0; spent < seconds_ || times.size() < kLeastCopies; spent += times.back()) {
    const ByteView copy(&copies_[times.size() % count * stride], input.size());
    times.push_back(seconds_of([&] { work(copy); }));
    check();
  }
  return median(times);
}

Figure OneCore::run_hartley(const Signal& signal, std::string_view spec) {
  const Description& description = signal.description;
  const Chain chain = value_of(parse_codec(spec)).chain;
  const std::string changed = fmt::format("{} changed {}", spec, signal.name);
  Scratch scratch;

  std::vector<Bytes> frames;
  const auto encode = [&](ByteView rows) {
    frames.clear();
    each_frame(signal, rows, chain,
               [&](const FrameInput& input) { frames.push_back(encode_frame(input, scratch)); });
  };
  encode(signal.samples);
  const std::vector<Bytes> expected = frames;
  const double encoding =
      seconds_per_copy(signal.samples, encode, [&] { require(frames == expected, changed); });

  const Bytes samples = checked_samples(signal, chain, expected);
  Bytes stored;
  for (const Bytes& frame : expected) ByteWriter(stored).raw(frame);
  std::vector<RowBlock> blocks;
  const auto decode = [&](ByteView bytes) {
    blocks.clear();
    ByteReader reader(bytes);
    for (const Bytes& frame : expected)
      blocks.push_back(value_of(decode_frame(reader.raw(frame.size()), scratch)));
  };
  const double decoding = seconds_per_copy(stored, decode, [&] {
    ByteReader rows(samples);
    for (const RowBlock& block : blocks)
      require(same(block.samples, rows.raw(block.samples.size())), changed);
    require(!rows.more(), changed);
  });

  const auto raw = static_cast<double>(signal.samples.size());
  return {raw, raw / static_cast<double>(file_bytes(description, expected)), raw / encoding,
          raw / decoding, tries_zstd(signal, chain)};
}

Figure OneCore::run_zstd(const Signal& signal) {
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> encoder(ZSTD_createCCtx(),
                                                                   ZSTD_freeCCtx);
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> decoder(ZSTD_createDCtx(),
                                                                   ZSTD_freeDCtx);
  const std::string changed = "zstd changed " + signal.name;
  size_t size = 0;

  Bytes packed(ZSTD_compressBound(signal.samples.size()));
  const auto encode = [&](ByteView rows) {
    size =
        ZSTD_compressCCtx(encoder.get(), packed.data(), packed.size(), rows.data(), rows.size(), 3);
    require(ZSTD_isError(size) == 0, changed);
  };
  encode(signal.samples);
  const Bytes stored(packed.data(), packed.data() + size);
  const double encoding = seconds_per_copy(signal.samples, encode, [&] {
    require(same(ByteView(packed).first(size), stored), changed);
  });

  Bytes back(signal.samples.size());
  const auto decode = [&](ByteView bytes) {
    size = ZSTD_decompressDCtx(decoder.get(), back.data(), back.size(), bytes.data(), bytes.size());
  };
  const double decoding = seconds_per_copy(
      stored, decode, [&] { require(size == back.size() && back == signal.samples, changed); });

  const auto raw = static_cast<double>(back.size());
  return {raw, raw / static_cast<double>(stored.size()), raw / encoding, raw / decoding};
}

}  // namespace hartley::bench
