// A .hty file as a source and a sink of rows, on the calling thread.
#include <algorithm>

#include "formats/hty.h"
#include "formats/readers.h"
#include "kernels/codec/loss.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

class HtySource final : public Source {
 public:
  HtySource(HtyReader reader, const SourceOptions& options)
      : reader_(std::move(reader)), on_loss_(options.on_note) {
    description_ = reader_.description();
  }

  Result<RowBlock> next() override {
    HARTLEY_ASSIGN(const auto frame, reader_.next());
    if (!frame) return RowBlock();
    Result<RowBlock> block = decode_with_bounds(frame->bytes, scratch_);
    if (!block.ok()) return at_frame(block.status(), frame->place);
    if (!block->error_bounds.empty() && on_loss_) {
      std::exchange(on_loss_, nullptr)(fmt::format(
          "rows from {} were stored with loss, so what is made of them is approximate, and does "
          "not record that loss",
          block->first));
    }
    return block;
  }

 private:
  HtyReader reader_;
  std::function<void(const std::string&)> on_loss_;  // Until it has been told.
  Scratch scratch_;
};

// Rows come out in frames as the encoder would cut them from a file of the same rows.
class HtySink final : public Sink {
 public:
  HtySink(Output& output, Description description)
      : description_(std::move(description)), writer_(output, description_) {}

  Status write(const RowBlock& block) override {
    if (held_.end() != block.first || held_.error_bounds != block.error_bounds)
      HARTLEY_TRY(write_held());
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

  Status finish() override {
    HARTLEY_TRY(write_held());
    return writer_.finish();
  }

 private:
  Status write_held() {
    const RowBlock rows = std::exchange(held_, {});
    if (rows.rows == 0) return {};
    FrameInput input = frame_input(description_, chain_, rows);
    std::vector<double>& bounds = input.header.loss.bounds = rows.error_bounds;
    if (std::ranges::adjacent_find(bounds, std::not_equal_to()) == bounds.end() && !bounds.empty())
      bounds = {rows.error_bounds[0]};
    return writer_.write(encode_frame(input, scratch_));
  }

  const Description description_;
  const Chain chain_ = Codec().chain;
  HtyWriter writer_;
  RowBlock held_;
  Scratch scratch_;
};

}  // namespace

Result<std::unique_ptr<Source>> open_hty_source(Input& input, const SourceOptions& options) {
  HARTLEY_ASSIGN(HtyReader reader, HtyReader::open(input));
  return {std::make_unique<HtySource>(std::move(reader), options)};
}

std::unique_ptr<Sink> open_hty_sink(Output& output, const Description& description) {
  return std::make_unique<HtySink>(output, description);
}

}  // namespace hartley
