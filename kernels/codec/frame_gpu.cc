#include "kernels/codec/frame_gpu.h"

#include <algorithm>

#include "kernels/core/error.h"

namespace hartley::gpu {
namespace {

// A frame whose checksums hold, and where its rows are decoded to.
struct OpenFrame {
  FrameView view;
  uint8_t* rows = nullptr;  // On the device: the samples, then the times.
  const uint8_t* host_rows = nullptr;

  size_t times_at() const { return round_up(view.header.sample_bytes(), sizeof(int64_t)); }
  size_t row_bytes() const { return times_at() + view.header.time_bytes(); }
};

Result<OpenFrame> open_frame(ByteView bytes, std::vector<GroupToDecode>& groups,
                             Workspace& workspace) {
  HARTLEY_ASSIGN(FrameView view, parse_frame(bytes));
  HARTLEY_TRY(view.verify_checksums());
  OpenFrame frame{std::move(view)};
  frame.rows = workspace.zeroed<uint8_t>(frame.row_bytes());
  const uint8_t* stored = workspace.upload(bytes);
  for (const StoredGroup& group : frame.view.groups) {
    if (is_zstd(group.bytes)) continue;
    groups.push_back({group.shape, stored + (group.bytes.data() - bytes.data()),
                      static_cast<uint32_t>(group.bytes.size()),
                      frame.rows + (group.shape.times ? frame.times_at() : 0)});
  }
  return frame;
}

// Takes the frame's outcomes from `outcomes`, whatever they are.
Result<RowBlock> finish(const OpenFrame& frame, const DecodedGroup*& outcomes) {
  RowBlock block = frame.view.empty_block();
  std::copy_n(frame.host_rows, block.samples.size(), block.samples.data());
  std::copy_n(frame.host_rows + frame.times_at(), frame.view.header.time_bytes(),
              reinterpret_cast<uint8_t*>(block.times.data()));
  Status status;
  for (const StoredGroup& group : frame.view.groups) {
    Bytes values(is_zstd(group.bytes) ? group.shape.raw_bytes() : 0);
    const DecodedGroup outcome =
        values.empty() ? *outcomes++ : decode_with_zstd(group.shape, group.bytes, values.data());
    if (!values.empty()) scatter_group(group.shape, values.data(), rows_of(block, group.shape));
    if (status.ok()) status = status_of(outcome, group.shape);
  }
  HARTLEY_TRY(status);
  return block;
}

}  // namespace

FrameEncoder::FrameEncoder(std::span<const DeviceFrame> frames, Workspace& workspace) {
  for (const DeviceFrame& frame : frames) {
    for (const GroupShape& shape : plan_groups(frame.input->header)) {
      groups_.push_back({shape, frame.input->chain, shape.times ? frame.times : frame.samples,
                         workspace.pinned<uint8_t>(shape.most_bytes())});
    }
  }
  outcomes_ = workspace.pinned<EncodedGroup>(groups_.size());
  encode_groups(groups_, outcomes_, workspace);
}

Bytes FrameEncoder::take(const FrameInput& input) {
  return write_frame(input, [&](const GroupShape&) {
    const size_t index = taken_++;
    return CodedGroup{groups_[index].to, outcomes_[index]};
  });
}

std::vector<Result<RowBlock>> decode_frames(std::span<const ByteView> frames,
                                            Workspace& workspace) {
  std::vector<GroupToDecode> groups;
  std::vector<Result<OpenFrame>> opened;
  for (const ByteView bytes : frames) opened.push_back(open_frame(bytes, groups, workspace));
  auto* const written = workspace.pinned<DecodedGroup>(groups.size());
  decode_groups(groups, written, workspace);
  for (Result<OpenFrame>& frame : opened) {
    if (frame.ok()) frame->host_rows = workspace.download(frame->rows, frame->row_bytes());
  }
  workspace.wait();

  std::vector<Result<RowBlock>> blocks;
  const DecodedGroup* outcomes = written;
  for (const Result<OpenFrame>& frame : opened)
    blocks.push_back(frame.ok() ? finish(*frame, outcomes) : frame.status());
  return blocks;
}

}  // namespace hartley::gpu
