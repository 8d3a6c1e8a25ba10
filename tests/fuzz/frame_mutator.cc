// Changes a frame and then repairs its lengths and checksums, so that the change reaches the
// decoder. The corpus therefore holds real frames, which any other decoder can be given too.
#include <algorithm>
#include <random>

#include "kernels/codec/frame.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace hartley::fuzz {
namespace {

// From docs/format.md. Encoders put the directory last in the header.
constexpr size_t kLengthAt = 5;
constexpr size_t kHeaderLengthAt = 9;
constexpr size_t kEntryBytes = 10;
constexpr size_t kChecksumBytes = 4;
// A stage's id and parameters come first in a group, and are few beside its coded values.
constexpr size_t kFrontBytes = 48;

struct Parts {
  Bytes fields;  // The header between its prefix and the directory's entries.
  std::vector<std::pair<uint16_t, Bytes>> groups;  // Each with its count of channels.
};

Parts take_apart(ByteView frame, const FrameView& view) {
  const size_t entries =
      load<uint32_t>(&frame[kHeaderLengthAt]) - kChecksumBytes - view.groups.size() * kEntryBytes;
  Parts parts{Bytes(&frame[kFramePrefixBytes], &frame[entries])};
  for (const StoredGroup& group : view.groups) {
    parts.groups.emplace_back(group.shape.times ? 0 : group.shape.channels,
                              Bytes(group.bytes.begin(), group.bytes.end()));
  }
  return parts;
}

Bytes put_together(const Parts& parts) {
  Bytes frame;
  ByteWriter writer(frame);
  writer.raw(kFrameMarker);
  writer.fixed(kFrameVersion);
  frame.resize(kFramePrefixBytes);
  writer.raw(parts.fields);
  size_t group_bytes = 0;
  for (const auto& [channels, bytes] : parts.groups) {
    writer.fixed(channels);
    writer.fixed(static_cast<uint32_t>(bytes.size()));
    writer.fixed(crc32c(bytes));
    group_bytes += bytes.size();
  }
  const size_t header_bytes = frame.size() + kChecksumBytes;
  store(static_cast<uint32_t>(header_bytes + group_bytes), &frame[kLengthAt]);
  store(static_cast<uint32_t>(header_bytes), &frame[kHeaderLengthAt]);
  writer.fixed(crc32c(frame));
  for (const auto& group : parts.groups) writer.raw(group.second);
  return frame;
}

// Changes the first `count` bytes, which may grow by `room`.
void mutate(Bytes& bytes, size_t count, size_t room) {
  count = std::min(count, bytes.size());
  if (count + room == 0) return;
  Bytes changed(bytes.data(), bytes.data() + count);
  changed.resize(count + room);
  changed.resize(LLVMFuzzerMutate(changed.data(), count, changed.size()));
  ByteWriter(changed).raw(ByteView(bytes).subspan(count));
  bytes = std::move(changed);
}

size_t mutate_frame(uint8_t* data, size_t size, size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  const Result<FrameView> view = parse_frame({data, size});
  const unsigned choice = random() % 32;
  if (!view.ok() || choice == 0 || size > most) return LLVMFuzzerMutate(data, size, most);

  Parts parts = take_apart({data, size}, *view);
  auto& [channels, group] = parts.groups[random() % parts.groups.size()];
  // Most changes keep the size, since what follows a shift seldom means anything.
  const size_t room = random() % 4 == 0 ? most - size : 0;
  if (choice == 1) {
    channels += random() % 3 - 1;
  } else if (choice < 6) {
    mutate(parts.fields, SIZE_MAX, room);
  } else {
    mutate(group, choice < 16 ? kFrontBytes : SIZE_MAX, room);
  }
  const Bytes frame = put_together(parts);
  std::ranges::copy(frame, data);
  return frame.size();
}

}  // namespace
}  // namespace hartley::fuzz

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  return hartley::fuzz::mutate_frame(data, size, most, seed);
}
