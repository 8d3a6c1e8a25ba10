#include "formats/recordings/wfdb_file.h"

#include <algorithm>
#include <cstring>

#include "formats/readers.h"
#include "kernels/core/bytes.h"
#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley {
namespace {

// A whole number of the groups of every format.
constexpr size_t kReadBytes = size_t{12} << 12;

int32_t extend_sign(uint32_t value, uint32_t bits) {
  return static_cast<int32_t>(value << (32 - bits)) >> (32 - bits);
}

// Two samples in three bytes, or three in four. The last group may be short.
void unpack_groups(ByteView bytes, uint32_t format, std::vector<int32_t>& samples) {
  const size_t width = format == 212 ? 3 : 4;
  for (size_t at = 0; at < bytes.size(); at += width) {
    const size_t size = std::min(width, bytes.size() - at);
    uint32_t word = 0;
    std::memcpy(&word, &bytes[at], size);
    std::array<uint32_t, 3> group = {word, word >> 10, word >> 20};
    size_t count = size - 1;
    if (format == 212) {
      group[1] = (word >> 16 & 0xFF) | (word >> 4 & 0xF00);
    } else if (format == 310) {
      group = {word >> 1, word >> 17, (word >> 11 & 0x1F) | (word >> 27 << 5)};
      if (size == 3) count = 1;
    }
    for (size_t i = 0; i < count; ++i) samples.push_back(extend_sign(group[i], wfdb_bits(format)));
  }
}

void unpack_words(ByteView bytes, uint32_t format, std::vector<int32_t>& samples) {
  const uint32_t bits = wfdb_bits(format);
  for (size_t at = 0; at + bits / 8 <= bytes.size(); at += bits / 8) {
    uint32_t word = 0;
    for (uint32_t i = 0; i < bits / 8; ++i) word |= uint32_t{bytes[at + i]} << 8 * i;
    if (format == 61) word = __builtin_bswap16(word);
    if (format == 80 || format == 160) word ^= 1U << (bits - 1);
    samples.push_back(extend_sign(word, bits));
  }
}

}  // namespace

WfdbFile::WfdbFile(std::unique_ptr<Input> input, std::span<const WfdbSignal> signals)
    : input_(std::move(input)), signals_(signals), position_(signals[0].first_byte) {
  for (const WfdbSignal& signal : signals) {
    frame_samples_ += signal.per_frame;
    sums_.push_back(signal.initial);
  }
}

Result<std::unique_ptr<WfdbFile>> WfdbFile::open(const std::filesystem::path& folder,
                                                 std::span<const WfdbSignal> signals,
                                                 const SourceOptions& options) {
  const WfdbSignal& first = signals[0];
  const std::filesystem::path path = (folder.empty() ? "." : folder) / first.file;
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored))
    return error(Code::kNotFound, "its signal file {} is not beside it", quoted_text(first.file));
  HARTLEY_ASSIGN(std::unique_ptr<Input> input, Input::open(path));
  std::unique_ptr<WfdbFile> file(new WfdbFile(std::move(input), signals));
  const bool is_flac = first.format > 500;
  if (std::ranges::any_of(signals, [&](const WfdbSignal& signal) {
        return signal.format != first.format || (is_flac && signal.per_frame != first.per_frame);
      }))
    return error(Code::kInvalid, "the signals of {} differ in format", quoted_text(first.file));
  if (!is_flac) return file;
  HARTLEY_ASSIGN(file->flac_, open_sound_source(*file->input_, options));
  if (const Description& found = file->flac_->description();
      found.channel_count() != signals.size() || is_float(found.type) || first.first_byte > 0)
    return error(Code::kInvalid, "{} is not as the header describes it", quoted_text(first.file));
  return file;
}

Result<bool> WfdbFile::unpack_more() {
  Bytes bytes(kReadBytes);
  HARTLEY_ASSIGN(const size_t count, input_->read_at(position_, bytes));
  position_ += count;
  const uint32_t format = signals_[0].format;
  (wfdb_bits(format) % 8 == 0 ? unpack_words : unpack_groups)(ByteView(bytes).first(count), format,
                                                              samples_);
  return count > 0;
}

// FLAC has a channel for each signal, so a frame's samples lie in several of its rows.
Result<bool> WfdbFile::decode_more() {
  HARTLEY_ASSIGN(const RowBlock block, flac_->next());
  with_type(flac_->description().type, [&]<typename T>(T) {
    for (size_t at = 0; at < block.samples.size(); at += sizeof(T))
      undealt_.push_back(static_cast<int32_t>(load<T>(&block.samples[at])));
  });
  size_t at = 0;
  for (; at + frame_samples_ <= undealt_.size(); at += frame_samples_) {
    for (size_t signal = 0; signal < signals_.size(); ++signal) {
      for (size_t i = signal; i < frame_samples_; i += signals_.size())
        samples_.push_back(undealt_[at + i]);
    }
  }
  undealt_.erase(undealt_.begin(), undealt_.begin() + static_cast<ptrdiff_t>(at));
  return block.rows > 0;
}

void WfdbFile::add_up(std::span<int32_t> frames) {
  for (size_t at = 0; at < frames.size();) {
    for (size_t signal = 0; signal < signals_.size(); ++signal) {
      for (uint32_t i = 0; i < signals_[signal].per_frame; ++i, ++at)
        frames[at] = sums_[signal] = static_cast<int32_t>(int64_t{sums_[signal]} + frames[at]);
    }
  }
}

Result<std::span<const int32_t>> WfdbFile::read(uint64_t frames) {
  samples_.erase(samples_.begin(), samples_.begin() + static_cast<ptrdiff_t>(taken_));
  for (bool has_more = true; has_more && samples_.size() < frames * frame_samples_;) {
    HARTLEY_ASSIGN(has_more, flac_ ? decode_more() : unpack_more());
  }
  taken_ = std::min(frames, samples_.size() / frame_samples_) * frame_samples_;
  if (signals_[0].format == 8) add_up(std::span(samples_).first(taken_));
  return std::span<const int32_t>(samples_).first(taken_);
}

}  // namespace hartley
