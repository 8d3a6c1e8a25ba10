// Interleaved little-endian samples, and nothing else.
#include "formats/packed.h"
#include "formats/readers.h"
#include "kernels/core/error.h"
#include "kernels/core/sample.h"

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
  const auto on_end = [&input, description](uint64_t /*rows*/, size_t left_over) {
    return left_over == 0 ? Status() : torn_row(input, description, input.position());
  };
  return {std::make_unique<PackedSource>(input, description, Packing{width_of(description.type)},
                                         std::nullopt, on_end)};
}

std::unique_ptr<Sink> open_raw_sink(Output& output) { return std::make_unique<RawSink>(output); }

}  // namespace hartley
