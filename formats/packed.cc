#include "formats/packed.h"

#include <algorithm>

#include "kernels/codec/frame.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

// Records up to this size are read whole, and several at a time.
constexpr uint64_t kHeldBytes = uint64_t{1} << 20;

uint32_t unpacked_width(Packing packing) { return packing.width == 3 ? 4 : packing.width; }

}  // namespace

void unpack(ByteView from, Packing packing, uint8_t* to, size_t stride) {
  if (packing.width == 3) {
    const size_t low = packing.is_big_endian ? 2 : 0;
    for (size_t at = 0; at < from.size(); at += 3, to += stride)
      store<int32_t>(
          from[at + low] + from[at + 1] * 256 + load<int8_t>(&from[at + 2 - low]) * 65536, to);
    return;
  }
  with_width(packing.width, [&]<typename Word>(Word) {
    for (size_t at = 0; at < from.size(); at += sizeof(Word), to += stride) {
      const auto word = load<Word>(&from[at]);
      store(packing.is_big_endian
                ? static_cast<Word>(__builtin_bswap64(word) >> (64 - 8 * sizeof(Word)))
                : word,
            to);
    }
  });
}

PackedSource::PackedSource(Input& input, Description description, Packing packing,
                           std::optional<uint64_t> rows, OnEnd on_end)
    : input_(input), packing_(packing), on_end_(std::move(on_end)) {
  description_ = std::move(description);
  expected_rows_ = rows;
}

Result<RowBlock> PackedSource::next() {
  const size_t row_bytes = size_t{packing_.width} * description_.channel_count();
  const uint64_t most = std::min<uint64_t>(rows_per_frame(description_),
                                           expected_rows_.value_or(UINT64_MAX) - end_.value);
  RowBlock block{.first = end_};
  if (most == 0 || !on_end_) return block;
  Bytes bytes = std::exchange(partial_, {});
  const size_t held = bytes.size();
  bytes.resize(most * row_bytes);
  HARTLEY_ASSIGN(const size_t count,
                 input_.read(&bytes[held], row_bytes - held, bytes.size() - held));
  block.rows = (held + count) / row_bytes;
  if (block.rows == 0) {
    HARTLEY_TRY(std::exchange(on_end_, nullptr)(end_.value, held + count));
    return block;
  }
  partial_.assign(bytes.data() + block.rows * row_bytes, bytes.data() + held + count);
  bytes.resize(block.rows * row_bytes);
  if (packing_.width == 3 || packing_.is_big_endian) {
    block.samples.resize(block.rows * description_.row_bytes());
    unpack(bytes, packing_, block.samples.data(), unpacked_width(packing_));
  } else {
    block.samples = std::move(bytes);
  }
  end_ = block.end();
  return block;
}

Result<ByteView> RecordReader::bytes(uint64_t record, uint64_t offset, size_t size) {
  const uint64_t start = shape_.first_byte + record * shape_.record_bytes;
  if (start + offset < held_from_ || start + offset + size > held_from_ + held_.size()) {
    const bool is_small = shape_.record_bytes <= kHeldBytes;
    held_from_ = is_small ? start : start + offset;
    held_.resize(is_small ? std::min(kHeldBytes, input_.size().value_or(0)) : size);
    HARTLEY_ASSIGN(const size_t count, input_.read_at(held_from_, held_));
    held_.resize(count);
    if (start + offset + size > held_from_ + count)
      return error(Code::kIo, "{} has become shorter while it was read", input_.name());
  }
  return ByteView(held_).subspan(start + offset - held_from_, size);
}

Status RecordReader::append_rows(uint64_t record, std::span<const uint64_t> offsets, uint64_t first,
                                 uint64_t rows, Bytes& samples) {
  const Packing packing = shape_.packing;
  const size_t row_bytes = offsets.size() * unpacked_width(packing);
  size_t at = samples.size();
  samples.resize(at + rows * row_bytes);
  for (const uint64_t offset : offsets) {
    HARTLEY_ASSIGN(const ByteView channel,
                   bytes(record, offset + first * packing.width, rows * packing.width));
    unpack(channel, packing, &samples[at], row_bytes);
    at += unpacked_width(packing);
  }
  return {};
}

}  // namespace hartley
