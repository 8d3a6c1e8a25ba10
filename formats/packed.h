// Samples of a fixed width in a file: row by row, or channel by channel.
#pragma once

#include "formats/rows.h"

namespace hartley {

struct Packing {
  uint32_t width = 1;  // In the file. 3 becomes an i32.
  bool is_big_endian = false;
};

// Writes each sample of `from` little-endian, `stride` bytes after the one before.
void unpack(ByteView from, Packing packing, uint8_t* to, size_t stride);

// Interleaved rows, from where the input stands.
class PackedSource final : public Source {
 public:
  // Hears of an end before `rows`, or of any end without them: after how many rows, and with how
  // many bytes of another.
  using OnEnd = std::function<Status(uint64_t rows, size_t left_over)>;

  PackedSource(Input& input, Description description, Packing packing, std::optional<uint64_t> rows,
               OnEnd on_end);
  Result<RowBlock> next() override;

 private:
  Input& input_;
  const Packing packing_;
  OnEnd on_end_;
  RowOffset end_;
  Bytes partial_;  // The start of a row whose rest has not arrived.
};

// A file of equal records, in each of which a channel's samples lie together. It has a size.
class RecordReader {
 public:
  struct Shape {
    uint64_t first_byte = 0;
    uint64_t record_bytes = 0;
    Packing packing;
  };

  RecordReader(const Input& input, Shape shape) : input_(input), shape_(shape) {}

  // Valid until the next call.
  Result<ByteView> bytes(uint64_t record, uint64_t offset, size_t size);
  // Appends rows [first, first + rows) of a record, whose channels start at these offsets in it.
  Status append_rows(uint64_t record, std::span<const uint64_t> offsets, uint64_t first,
                     uint64_t rows, Bytes& samples);

 private:
  const Input& input_;
  const Shape shape_;
  Bytes held_;
  uint64_t held_from_ = 0;
};

}  // namespace hartley
