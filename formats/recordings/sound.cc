// Coded sound in, through libsndfile: FLAC, and WAV that is companded or ADPCM. Samples come out as
// the integers that were coded.
#include <sndfile.h>

#include "formats/readers.h"
#include "kernels/codec/frame.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

class SoundSource final : public Source {
 public:
  SoundSource(Input& input, const SourceOptions& options) : input_(input), options_(options) {}

  Status open() {
    SF_VIRTUAL_IO io{
        .get_filelen = [](void* self) { return from(self).length(); },
        .seek = [](sf_count_t by, int whence, void* self) { return from(self).seek(by, whence); },
        .read = [](void* out, sf_count_t count, void* self) { return from(self).read(out, count); },
        .tell = [](void* self) { return from(self).position_; }};
    SF_INFO info{};
    file_.reset(sf_open_virtual(&io, SFM_READ, &info, this));
    HARTLEY_TRY(failure_);
    if (!file_) {
      return error(Code::kInvalid, "{} cannot be read as sound: {}", input_.name(),
                   printable(sf_strerror(nullptr)));
    }
    description_ = {
        .channels = std::vector<Channel>(info.channels),
        .clock = {Clock::Kind::kRate, {static_cast<uint64_t>(info.samplerate), 1}, true}};
    choose_type(info.format & SF_FORMAT_SUBMASK);
    if (info.frames < SF_COUNT_MAX) expected_rows_ = info.frames;
    return {};
  }

  Result<RowBlock> next() override {
    RowBlock block{.first = end_};
    if (!file_) return block;
    const uint32_t most = rows_per_frame(description_);
    with_type(description_.type, [&]<typename T>(T) {
      using Given = std::conditional_t<std::is_integral_v<T>, int, double>;
      std::vector<Given> given(size_t{most} * description_.channel_count());
      if constexpr (std::is_integral_v<T>) {
        block.rows = sf_readf_int(file_.get(), given.data(), most);
        for (int& sample : given) sample >>= 32 - bits_;
      } else {
        block.rows = sf_readf_double(file_.get(), given.data(), most);
      }
      block.samples.resize(block.rows * description_.row_bytes());
      for (size_t i = 0; i < block.samples.size() / sizeof(T); ++i)
        store(static_cast<T>(given[i]), &block.samples[i * sizeof(T)]);
    });
    HARTLEY_TRY(failure_);
    end_ = block.end();
    const bool has_failed = sf_error(file_.get()) != SF_ERR_NO_ERROR;
    if (has_failed && position_ < length()) {
      return error(Code::kDamaged, "{} is damaged at or before row {}: {}", input_.name(), end_,
                   printable(sf_strerror(file_.get())));
    }
    if (block.rows == most && !has_failed) return block;
    file_.reset();
    if (has_failed || end_.value < expected_rows_.value_or(0)) {
      options_.note(
          fmt::format("it is cut short, or damaged near its end: {} of its {} rows are there", end_,
                      expected_rows_.value_or(end_.value)));
    }
    return block;
  }

 private:
  static SoundSource& from(void* self) { return *static_cast<SoundSource*>(self); }

  // libsndfile gives an integer in the high bits.
  void choose_type(int encoding) {
    description_.type = SampleType::kI16;
    if (encoding == SF_FORMAT_PCM_S8 || encoding == SF_FORMAT_PCM_U8) {
      description_.type = SampleType::kI8;
    } else if (encoding == SF_FORMAT_PCM_24 || encoding == SF_FORMAT_PCM_32) {
      description_.type = SampleType::kI32;
    } else if (encoding == SF_FORMAT_FLOAT || encoding == SF_FORMAT_DOUBLE) {
      description_.type = encoding == SF_FORMAT_FLOAT ? SampleType::kF32 : SampleType::kF64;
    }
    bits_ = encoding == SF_FORMAT_PCM_24 ? 24 : 8 * width_of(description_.type);
    if (bits_ == 24) description_.labels[kWavBitsLabel] = "24";
  }

  sf_count_t length() const { return static_cast<sf_count_t>(input_.size().value_or(0)); }

  sf_count_t seek(sf_count_t by, int whence) {
    const sf_count_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? position_ : length();
    sf_count_t wanted = 0;
    return __builtin_add_overflow(base, by, &wanted) || wanted < 0 ? -1 : position_ = wanted;
  }

  sf_count_t read(void* out, sf_count_t count) {
    const Result<size_t> done =
        input_.read_at(position_, {static_cast<uint8_t*>(out), static_cast<size_t>(count)});
    if (!done.ok()) failure_ = done.status();
    count = done.ok() ? static_cast<sf_count_t>(*done) : 0;
    position_ += count;
    return count;
  }

  const Input& input_;
  const SourceOptions& options_;
  sf_count_t position_ = 0;
  Status failure_;
  std::unique_ptr<SNDFILE, decltype(&sf_close)> file_{nullptr, sf_close};
  uint32_t bits_ = 0;
  RowOffset end_;
};

}  // namespace

Result<std::unique_ptr<Source>> open_sound_source(Input& input, const SourceOptions& options) {
  auto source = std::make_unique<SoundSource>(input, options);
  HARTLEY_TRY(source->open());
  return {std::move(source)};
}

}  // namespace hartley
