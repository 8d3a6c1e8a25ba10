#include "kernels/codec/frame_gpu.h"

#include <algorithm>

namespace hartley::gpu {
namespace {

constexpr uint32_t kVectorBytes = 16;

// Says where each of a frame's groups has its values, when it is asked in their order. The channels
// of interleaved rows lie apart meanwhile, and move(rows, channels, pitch) is called for each band.
class Channels {
 public:
  Channels(Workspace& workspace, bool are_joined)
      : workspace_(workspace), are_joined_(are_joined) {}

  template <typename Byte, typename Move>
  Byte* values_of(const GroupShape& shape, DeviceRows<Byte> rows, Move move) {
    const uint32_t width = shape.width();
    Byte* const band = (shape.times ? rows.times : rows.samples) +
                       size_t{shape.first_row} * shape.row_channels * width;
    if (shape.row_channels == 1) return band;
    // A group's channels must follow one another, and otherwise each starts on a vector.
    const uint32_t pitch =
        are_joined_ ? shape.rows : round_up(shape.rows * width, kVectorBytes) / width;
    if (shape.first_channel == 0) {
      apart_ = workspace_.device<uint8_t>(size_t{pitch} * shape.row_channels * width);
      move(band, apart_, pitch);
    }
    return apart_ + size_t{shape.first_channel} * pitch * width;
  }

 private:
  Workspace& workspace_;
  const bool are_joined_;
  uint8_t* apart_ = nullptr;
};

template <typename T>
T* filled(Workspace& workspace, size_t count, T value) {
  T* const values = workspace.pinned<T>(count);
  std::fill_n(values, count, value);
  return values;
}

}  // namespace

const double* FrameEncoder::on_device(const std::vector<double>& bounds) {
  if (!bounds.empty() && bounds != bounds_) device_bounds_ = workspace_.upload(bounds_ = bounds);
  return device_bounds_;
}

void FrameEncoder::add(const FrameHeader& header, const Chain& chain,
                       DeviceRows<const uint8_t> rows, uint8_t* to) {
  plan_groups(header, shapes_);
  const auto header_at = static_cast<uint32_t>(headers_.size());
  append_header(header, shapes_, headers_);
  Channels channels(workspace_, std::ranges::any_of(shapes_, [](const GroupShape& shape) {
                      return shape.channels > 1;
                    }));
  frame_of_group_.insert(frame_of_group_.end(), shapes_.size(), frames_.size());
  frames_.push_back({to, header_at, static_cast<uint32_t>(headers_.size() - header_at),
                     static_cast<uint32_t>(groups_.size()), static_cast<uint32_t>(shapes_.size())});
  const double* const bounds = on_device(chain.loss.bounds);
  for (const GroupShape& shape : shapes_) {
    const auto split = [&](const uint8_t* band, uint8_t* apart, uint32_t pitch) {
      splits_.push_back({band, apart, shape.rows, shape.row_channels, pitch, shape.width()});
    };
    const bool is_text = chain.bytes.any() && !shape.times;
    if (is_text) texts_.push_back({groups_.size(), chain.bytes});
    groups_.push_back(
        {shape, recipe_for(chain, shape, bounds), channels.values_of(shape, rows, split),
         workspace_.device<uint8_t>(is_text ? shape.most_plain_bytes() : shape.most_bytes())});
  }
}

void FrameEncoder::launch() {
  if (frames_.empty()) return;

  lengths_ = workspace_.pinned<uint32_t>(frames_.size());
  repeats_ = filled(workspace_, groups_.size(), false);
  const auto [splits, groups, frame_of_group, frames, headers] =
      workspace_.upload_all(splits_, groups_, frame_of_group_, frames_, headers_);
  split_channels(splits_, splits, workspace_);
  auto* const outcomes = workspace_.device<EncodedGroup>(groups_.size());
  encode_groups(groups_, groups, outcomes, workspace_);
  encode_texts(texts_, groups_, outcomes, workspace_);
  assemble_frames({groups, outcomes, frame_of_group, static_cast<uint32_t>(groups_.size()), frames,
                   static_cast<uint32_t>(frames_.size()), headers, lengths_, repeats_},
                  workspace_);
}

void FrameEncoder::clear() {
  splits_.clear();
  groups_.clear();
  frame_of_group_.clear();
  frames_.clear();
  headers_.clear();
  texts_.clear();
  bounds_.clear();
}

void FrameDecoder::add(const FrameView& view, DeviceRows<uint8_t> rows) {
  Channels channels(workspace_, std::ranges::any_of(view.groups, [](const StoredGroup& group) {
                      return group.shape.channels > 1;
                    }));
  for (const auto& [shape, bytes, checksum] : view.groups) {
    const auto join = [&, &own = shape](uint8_t* band, const uint8_t* apart, uint32_t pitch) {
      joins_.push_back({apart, band, own.rows, own.row_channels, pitch, own.width()});
    };
    groups_.push_back({shape, bytes.data(), static_cast<uint32_t>(bytes.size()), checksum,
                       channels.values_of(shape, rows, join)});
  }
  first_groups_.push_back(groups_.size());
}

void FrameDecoder::launch() {
  if (groups_.empty()) return;
  outcomes_ = filled(workspace_, groups_.size(), DecodedGroup());
  are_damaged_ = filled(workspace_, groups_.size(), false);
  const auto [groups, joins] = workspace_.upload_all(groups_, joins_);
  verify_groups(groups, groups_.size(), are_damaged_, workspace_);
  decode_groups(groups_, groups, outcomes_, workspace_);
  join_channels(joins_, device_joins_ = joins, workspace_);
}

void FrameDecoder::finish() {
  std::vector<size_t> texts;
  for (size_t i = 0; i < groups_.size(); ++i) {
    if (!are_damaged_[i] && outcomes_[i].refused == static_cast<uint8_t>(Stage::kBytes))
      texts.push_back(i);
  }
  if (texts.empty()) return;
  decode_texts(texts, groups_, outcomes_, workspace_);
  join_channels(joins_, device_joins_, workspace_);
  workspace_.wait();
}

void FrameDecoder::clear() {
  groups_.clear();
  joins_.clear();
  first_groups_.resize(1);
}

bool FrameDecoder::needs_host(size_t frame) const {
  return std::any_of(
      outcomes_ + first_groups_[frame], outcomes_ + first_groups_[frame + 1],
      [](DecodedGroup outcome) { return outcome.refused == static_cast<uint8_t>(Stage::kZstd); });
}

Status FrameDecoder::status_of(size_t frame) const {
  for (size_t i = first_groups_[frame]; i < first_groups_[frame + 1]; ++i) {
    if (are_damaged_[i]) return failed_checksum(groups_[i].shape);
    if (!outcomes_[i].is_sound) return hartley::status_of(outcomes_[i], groups_[i].shape);
  }
  return {};
}

}  // namespace hartley::gpu
