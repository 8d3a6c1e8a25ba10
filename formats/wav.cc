// WAV in and out, through libsndfile. Samples are never rescaled.
#include <sndfile.h>
#include <unistd.h>

#include <algorithm>

#include "formats/readers.h"
#include "kernels/codec/frame.h"
#include "kernels/core/error.h"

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
// This label marks i32 samples that came from a 24-bit file, so that they go back into one.
constexpr const char* kBitsLabel = "wav_bits";
constexpr uint64_t kMostHeaderBytes = uint64_t{16} << 20;
constexpr uint64_t kMostDataBytes = (uint64_t{1} << 32) - 4096;

using SoundFile = std::unique_ptr<SNDFILE, decltype(&sf_close)>;

class WavSource final : public Source {
 public:
  explicit WavSource(Input& input) : input_(input) {}

  Status open() {
    SF_VIRTUAL_IO io{
        .get_filelen = [](void* self) { return from(self).length(); },
        .seek = [](sf_count_t by, int whence, void* self) { return from(self).seek(by, whence); },
        .read =
            [](void* out, sf_count_t count, void* self) {
              const Result<size_t> done = from(self).read(static_cast<uint8_t*>(out), count);
              if (!done.ok()) from(self).failure_ = done.status();
              return static_cast<sf_count_t>(done.ok() ? *done : 0);
            },
        .tell = [](void* self) { return from(self).position_; }};
    SF_INFO info{};
    file_.reset(sf_open_virtual(&io, SFM_READ, &info, this));
    HARTLEY_TRY(failure_);
    if (!file_)
      return error(Code::kInvalid, "{} cannot be read as WAV: {}", input_.name(),
                   sf_strerror(nullptr));
    const auto* encoding =
        std::ranges::find(kEncodings, info.format & SF_FORMAT_SUBMASK, &Encoding::format);
    if (encoding == kEncodings.end() ||
        sf_command(file_.get(), SFC_RAW_DATA_NEEDS_ENDSWAP, nullptr, 0) != 0) {
      return error(Code::kUnsupported,
                   "{} holds neither PCM nor floats; convert it to one of those", input_.name());
    }
    width_ = encoding->width;
    description_ = {
        .type = encoding->type,
        .channels = std::vector<Channel>(info.channels),
        .clock = {Clock::Kind::kRate, {static_cast<uint64_t>(info.samplerate), 1}, true}};
    if (width_ == 3) description_.labels[kBitsLabel] = "24";
    left_ = info.frames;
    return check_length();
  }

  // A recorder that stops short leaves a header that counts no samples, or too many.
  Status check_length() {
    const auto start = static_cast<size_t>(position_);
    HARTLEY_ASSIGN(const ByteView head, input_.peek(start + (left_ == 0 ? 1 : 0)));
    if (start < 8 || head.size() < start || text_of(head.subspan(start - 8, 4)) != "data")
      return {};
    const uint64_t counted = load<uint32_t>(&head[start - 4]);
    const std::string_view next = text_of(head.subspan(start));
    if (left_ == 0 && !next.empty() && counted == 0 && !next.starts_with("LIST")) {
      notes_.emplace_back("its header counts no samples, so it is read to its end");
      left_ = UINT64_MAX;
    } else if (counted != UINT32_MAX && start + counted > input_.size().value_or(UINT64_MAX)) {
      notes_.push_back(fmt::format("it is cut short: {} of its {} bytes of samples are there",
                                   *input_.size() - start, counted));
    }
    return {};
  }

  Result<RowBlock> next() override {
    const size_t file_row = size_t{width_} * description_.channel_count();
    // A live recording arrives a tenth of a second at a time.
    const uint64_t most =
        input_.size() ? left_ : std::min(left_, description_.clock.rate.rows / 10 + 1);
    Bytes bytes(std::min<uint64_t>(rows_per_frame(description_), most) * file_row);
    HARTLEY_ASSIGN(const size_t count, bytes.empty() ? 0 : read(bytes.data(), bytes.size()));
    RowBlock block{.first = end_, .rows = count / file_row};
    bytes.resize(block.rows * file_row);
    if (width_ == 3) {
      block.samples.resize(bytes.size() / 3 * 4);
      for (size_t i = 0; i < bytes.size() / 3; ++i) {
        store<int32_t>(load<uint16_t>(&bytes[3 * i]) + load<int8_t>(&bytes[3 * i + 2]) * 65536,
                       &block.samples[4 * i]);
      }
    } else {
      block.samples = std::move(bytes);
    }
    left_ -= block.rows;
    end_ = block.end();
    return block;
  }

 private:
  static WavSource& from(void* self) { return *static_cast<WavSource*>(self); }

  sf_count_t length() const {
    return static_cast<sf_count_t>(input_.size().value_or(uint64_t{1} << 62));
  }

  sf_count_t seek(sf_count_t by, int whence) {
    return position_ = by + (whence == SEEK_SET ? 0 : whence == SEEK_CUR ? position_ : length());
  }

  // The header is parsed with seeks, so until it is done the input is only peeked at. What lies
  // beyond the samples reads as the end.
  Result<size_t> read(uint8_t* out, size_t count) {
    const uint64_t ahead = position_ - input_.position();
    if (ahead > kMostHeaderBytes) return 0;
    HARTLEY_ASSIGN(const ByteView bytes, input_.peek(ahead + (file_ ? 0 : count)));
    if (bytes.size() < ahead) return 0;
    if (file_) {
      input_.skip(ahead);
      HARTLEY_ASSIGN(count, input_.read(out, count, count));
    } else {
      count = std::min(count, bytes.size() - ahead);
      std::copy_n(bytes.data() + ahead, count, out);
    }
    position_ += static_cast<sf_count_t>(count);
    return count;
  }

  Input& input_;
  sf_count_t position_ = 0;
  Status failure_;
  SoundFile file_{nullptr, sf_close};
  uint32_t width_ = 0;
  uint64_t left_ = 0;
  RowOffset end_;
};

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
              value, kBitsLabel);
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

Result<std::unique_ptr<Source>> open_wav_source(Input& input) {
  auto source = std::make_unique<WavSource>(input);
  HARTLEY_TRY(source->open());
  return {std::move(source)};
}

Result<std::unique_ptr<Sink>> open_wav_sink(Output& output, const Description& description) {
  const auto* encoding = std::ranges::find(kEncodings, description.type, &Encoding::type);
  if (encoding == kEncodings.end()) {
    return error(Code::kUsage, "WAV cannot hold {} samples unchanged; use raw or csv",
                 name_of(description.type));
  }
  if (const auto bits = description.labels.find(kBitsLabel); description.type == SampleType::kI32 &&
                                                             bits != description.labels.end() &&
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
