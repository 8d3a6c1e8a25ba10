// Interleaved little-endian samples, and nothing else.
#include "formats/description.h"
#include "formats/readers.h"
#include "kernels/codec/frame.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

Status torn_row(const Input& input, const Description& description, uint64_t bytes) {
  const uint32_t row_bytes = description.row_bytes();
  return error(Code::kInvalid,
               "{} ends in a torn row: {} bytes make {} rows of {} x {} with {} bytes left over; "
               "check --dtype and --channels",
               input.name(), bytes, bytes / row_bytes, name_of(description.type),
               description.channels.size(), bytes % row_bytes);
}

class RawSource final : public Source {
 public:
  RawSource(Input& input, Description description) : input_(input) {
    description_ = std::move(description);
  }

  Result<RowBlock> next() override {
    const size_t row_bytes = description_.row_bytes();
    RowBlock block{.first = end_, .samples = std::exchange(partial_, {})};
    const size_t held = block.samples.size();
    block.samples.resize(rows_per_frame(description_) * row_bytes);
    HARTLEY_ASSIGN(const size_t count, input_.read(&block.samples[held], row_bytes - held,
                                                   block.samples.size() - held));
    block.rows = (held + count) / row_bytes;
    if (block.rows == 0 && held + count > 0)
      return torn_row(input_, description_, input_.position());
    partial_.assign(block.samples.data() + block.rows * row_bytes,
                    block.samples.data() + held + count);
    block.samples.resize(block.rows * row_bytes);
    end_ = block.end();
    return block;
  }

 private:
  Input& input_;
  RowOffset end_;
  Bytes partial_;  // The start of a row whose rest has not arrived.
};

class RawSink final : public Sink {
 public:
  explicit RawSink(Output& output) : output_(output) {}
  Status write(const RowBlock& block) override { return output_.write(block.samples); }

 private:
  Output& output_;
};

}  // namespace

Result<std::unique_ptr<Source>> open_raw_source(Input& input, const SourceOptions& options) {
  if (!options.type) {
    return error(Code::kUsage,
                 "{} does not describe itself; for raw samples give --dtype and --channels, as in "
                 "--dtype i16 --channels 2",
                 input.name());
  }
  const uint32_t channels = options.channels.value_or(1);
  if (channels == 0 || channels > kMaxChannels) {
    return error(Code::kUsage, "--channels must be from 1 to {}, not {}", kMaxChannels, channels);
  }
  Description description{.type = *options.type, .channels = std::vector<Channel>(channels)};
  if (const uint64_t size = input.size().value_or(0); size % description.row_bytes() != 0) {
    return torn_row(input, description, size);
  }
  return {std::make_unique<RawSource>(input, std::move(description))};
}

std::unique_ptr<Sink> open_raw_sink(Output& output) { return std::make_unique<RawSink>(output); }

}  // namespace hartley
