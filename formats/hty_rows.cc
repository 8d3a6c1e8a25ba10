// A .hty file as a source and a sink of rows, on the calling thread.
#include "formats/hty.h"
#include "formats/readers.h"
#include "kernels/codec/frame_cpu.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

class HtySource final : public Source {
 public:
  explicit HtySource(HtyReader reader) : reader_(std::move(reader)) {
    description_ = reader_.description();
  }

  Result<RowBlock> next() override {
    HARTLEY_ASSIGN(const auto frame, reader_.next());
    if (!frame) return RowBlock();
    Result<RowBlock> block = decode_frame(frame->bytes, scratch_);
    if (!block.ok()) return at_frame(block.status(), frame->place);
    return block;
  }

 private:
  HtyReader reader_;
  Scratch scratch_;
};

// Rows come out in frames as the encoder would cut them from a file of the same rows.
class HtySink final : public Sink {
 public:
  HtySink(Output& output, Description description)
      : description_(std::move(description)), writer_(output, description_) {}

  Status write(const RowBlock& block) override {
    if (held_.end() != block.first) HARTLEY_TRY(write_held());
    for (RowOffset at = block.first; at < block.end();) {
      const RowOffset full = end_of_frame(description_, chain_, held_.rows > 0 ? held_.first : at);
      const RowOffset stop = std::min(block.end(), full);
      extend(held_, slice(block, std::exchange(at, stop), stop));
      if (stop == full) HARTLEY_TRY(write_held());
    }
    return {};
  }

  Status write_frame(ByteView frame) override {
    HARTLEY_TRY(write_held());
    return writer_.write(frame);
  }

  Status note_loss(const Loss& loss) override {
    if (loss != loss_) HARTLEY_TRY(write_held());
    loss_ = loss;
    return {};
  }

  Status finish() override {
    HARTLEY_TRY(write_held());
    return writer_.finish();
  }

 private:
  Status write_held() {
    const RowBlock rows = std::exchange(held_, {});
    if (rows.rows == 0) return {};
    FrameInput input = frame_input(description_, chain_, rows);
    input.header.loss = loss_;
    return writer_.write(encode_frame(input, scratch_));
  }

  const Description description_;
  const Chain chain_ = Codec().chain;
  HtyWriter writer_;
  RowBlock held_;
  Loss loss_;  // That the held rows have had.
  Scratch scratch_;
};

}  // namespace

Result<std::unique_ptr<Source>> open_hty_source(Input& input) {
  HARTLEY_ASSIGN(HtyReader reader, HtyReader::open(input));
  return {std::make_unique<HtySource>(std::move(reader))};
}

std::unique_ptr<Sink> open_hty_sink(Output& output, const Description& description) {
  return std::make_unique<HtySink>(output, description);
}

}  // namespace hartley
