#include "one_core.h"

#include <zstd.h>

#include <algorithm>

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

bool tries_zstd(const Signal& signal, const Chain& chain) {
  const size_t frame_bytes =
      size_t{rows_per_frame(signal.description)} * signal.description.row_bytes();
  Scratch scratch;
  std::vector<GroupShape> groups;
  for (size_t at = 0; at < signal.samples.size(); at += frame_bytes) {
    const SpanList rows(
        ByteView(signal.samples).subspan(at, std::min(frame_bytes, signal.samples.size() - at)));
    const FrameInput input = frame_input(signal.description, chain, RowOffset(), rows, {}, {});
    plan_groups(input.header, groups);
    for (const GroupShape& shape : groups) {
      Bytes stored(shape.most_plain_bytes());
      if (codec::encode_on_cpu(shape, recipe_for(input.chain, shape, chain.loss.bounds.data()),
                               values_of(shape, rows).data(), stored.data(), scratch)
              .repeats)
        return true;
    }
  }
  return false;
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
  const size_t frame_bytes = size_t{rows_per_frame(description)} * description.row_bytes();
  const std::string changed = fmt::format("{} changed {}", spec, signal.name);
  Scratch scratch;

  std::vector<Bytes> frames;
  const auto encode = [&](ByteView rows) {
    frames.clear();
    for (size_t at = 0; at < rows.size(); at += frame_bytes) {
      const SpanList part(rows.subspan(at, std::min(frame_bytes, rows.size() - at)));
      const RowOffset first(at / description.row_bytes());
      frames.push_back(encode_frame(frame_input(description, chain, first, part, {}, {}), scratch));
    }
  };
  encode(signal.samples);
  const std::vector<Bytes> expected = frames;
  const double encoding =
      seconds_per_copy(signal.samples, encode, [&] { require(frames == expected, changed); });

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
    ByteReader rows(signal.samples);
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
