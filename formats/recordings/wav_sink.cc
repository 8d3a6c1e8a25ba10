// WAV out, through libsndfile. Samples are never rescaled.
#include <sndfile.h>
#include <unistd.h>

#include <algorithm>

#include "formats/readers.h"
#include "kernels/core/clock.h"
#include "kernels/core/error.h"
#include "kernels/core/sample.h"

namespace hartley {
namespace {

struct Encoding {
  int format;
  SampleType type;
  uint32_t width;  // In the file.
};
constexpr std::array<Encoding, 6> kEncodings = {{{SF_FORMAT_PCM_U8, SampleType::kU8, 1},
                                                 {SF_FORMAT_PCM_16, SampleType::kI16, 2},
                                                 {SF_FORMAT_PCM_32, SampleType::kI32, 4},
                                                 {SF_FORMAT_FLOAT, SampleType::kF32, 4},
                                                 {SF_FORMAT_DOUBLE, SampleType::kF64, 8},
                                                 {SF_FORMAT_PCM_24, SampleType::kI32, 3}}};
constexpr uint64_t kMostDataBytes = (uint64_t{1} << 32) - 4096;

using SoundFile = std::unique_ptr<SNDFILE, decltype(&sf_close)>;

class WavSink final : public Sink {
 public:
  WavSink(Output& output, SoundFile file, uint32_t width)
      : output_(output), file_(std::move(file)), width_(width) {}

  Status write(const RowBlock& block) override {
    ByteView bytes = block.samples;
    Bytes narrowed;
    if (width_ == 3) {
      for (size_t at = 0; at < bytes.size(); at += 4) {
        if (const auto value = load<int32_t>(&bytes[at]); value < -(1 << 23) || value >= 1 << 23) {
          return error(
              Code::kInvalid,
              "the sample {} does not fit the 24 bits of the label {}; remove the label or use raw",
              value, kWavBitsLabel);
        }
        narrowed.insert(narrowed.end(), &bytes[at], &bytes[at] + 3);
      }
      bytes = narrowed;
    }
    if ((written_ += bytes.size()) > kMostDataBytes) {
      return error(Code::kLimit, "a WAV file holds at most 4 GiB; take a shorter range or use raw");
    }
    const auto size = static_cast<sf_count_t>(bytes.size());
    if (sf_write_raw(file_.get(), bytes.data(), size) == size) return {};
    return error(Code::kIo, "cannot write {}: {}", output_.name(), sf_strerror(file_.get()));
  }

  Status finish() override {
    const int problem = sf_close(file_.release());
    if (problem == 0) return {};
    return error(Code::kIo, "cannot write {}: {}", output_.name(), sf_error_number(problem));
  }

 private:
  Output& output_;
  SoundFile file_;
  const uint32_t width_;
  uint64_t written_ = 0;
};

}  // namespace

Result<std::unique_ptr<Sink>> open_wav_sink(Output& output, const Description& description) {
  const auto* encoding = std::ranges::find(kEncodings, description.type, &Encoding::type);
  if (encoding == kEncodings.end()) {
    return error(Code::kUsage, "WAV cannot hold {} samples unchanged; use raw or csv",
                 name_of(description.type));
  }
  if (const auto bits = description.labels.find(kWavBitsLabel);
      description.type == SampleType::kI32 && bits != description.labels.end() &&
      bits->second == "24") {
    encoding = &kEncodings.back();
  }
  const Rate rate = description.clock.rate;
  if (description.clock.kind != Clock::Kind::kRate || rate.rows % rate.seconds != 0 ||
      rate.rows / rate.seconds > std::numeric_limits<int>::max()) {
    return error(Code::kUsage,
                 "WAV needs a rate in whole Hz, and these rows have {}; use raw or csv",
                 describe(description.clock));
  }
  if (lseek(output.descriptor(), 0, SEEK_CUR) < 0) {
    return error(Code::kUsage, "WAV cannot be written to a pipe; name a file with -o");
  }
  SF_INFO info{.samplerate = static_cast<int>(rate.rows / rate.seconds),
               .channels = static_cast<int>(description.channel_count()),
               .format = SF_FORMAT_WAV | encoding->format};
  SoundFile file(sf_open_fd(dup(output.descriptor()), SFM_WRITE, &info, SF_TRUE), sf_close);
  if (!file)
    return error(Code::kUsage, "cannot write {} as WAV: {}", output.name(), sf_strerror(nullptr));
  sf_command(file.get(), SFC_SET_ADD_PEAK_CHUNK, nullptr, SF_FALSE);
  return {std::make_unique<WavSink>(output, std::move(file), encoding->width)};
}

}  // namespace hartley
