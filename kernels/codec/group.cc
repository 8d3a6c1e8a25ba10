#include "kernels/codec/group.h"

#include "kernels/core/bytes.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

Status malformed(std::string_view what) { return error(Code::kDamaged, "a group has {}", what); }

Bytes rans_parameters(const CodedGroup& coded) {
  uint32_t first = 0;
  uint32_t last = rans::kTokens - 1;
  while (coded.table.frequency(first) == 0) ++first;
  while (coded.table.frequency(last) == 0) --last;
  Bytes parameters{static_cast<uint8_t>(coded.mantissa), static_cast<uint8_t>(first)};
  ByteWriter writer(parameters);
  for (uint32_t token = first; token <= last; ++token) writer.varint(coded.table.frequency(token));
  return parameters;
}

Status parse_rans_parameters(ByteView parameters, uint32_t width, CodedGroup& coded) {
  ByteReader reader(parameters);
  coded.mantissa = reader.fixed<uint8_t>();
  uint32_t token = reader.fixed<uint8_t>();
  if (coded.mantissa > 7) return malformed("a mantissa of over 7 bits");
  const uint32_t tokens = std::min(rans::token_count(width, coded.mantissa), rans::kTokens);
  uint64_t total = 0;
  for (; reader.more(); ++token) {
    const uint64_t frequency = reader.varint();
    if (token >= tokens || frequency > rans::kScale - total) return malformed("an overfull table");
    total += frequency;
    coded.table.start[token + 1] = static_cast<uint16_t>(total);
  }
  if (!reader.ok() || total != rans::kScale) return malformed("an incomplete table");
  for (; token < rans::kTokens; ++token) coded.table.start[token + 1] = rans::kScale;
  return {};
}

Status parse_stages(ByteReader& reader, uint32_t count, uint32_t width, CodedGroup& coded) {
  for (uint32_t i = 0; i < count; ++i) {
    const auto id = reader.fixed<uint8_t>();
    const ByteView parameters = reader.sized();
    if (!reader.ok()) return malformed("a stage that is cut short");
    if (coded.chain.rans) return malformed("a stage after its entropy coder");
    if (id == static_cast<uint8_t>(Stage::kDelta)) {
      if (coded.chain.delta || !parameters.empty()) return malformed("a wrong delta stage");
      coded.chain.delta = true;
    } else if (id == static_cast<uint8_t>(Stage::kRans)) {
      HARTLEY_TRY(parse_rans_parameters(parameters, width, coded));
      coded.chain.rans = true;
    } else {
      return unknown_stage(id);
    }
  }
  return coded.chain.rans ? Status() : malformed("no entropy coder");
}

}  // namespace

void gather_group(const GroupShape& shape, const SpanList& rows, uint8_t* out) {
  for (uint32_t c = 0; c < shape.channels; ++c) {
    rows.gather_channel(shape.width(), shape.row_channels, shape.first_channel + c,
                        out + size_t{c} * shape.rows * shape.width());
  }
}

void scatter_group(const GroupShape& shape, ByteView values, uint8_t* rows) {
  if (shape.row_channels == 1) {
    std::memcpy(rows, values.data(), values.size());
    return;
  }
  with_width(shape.width(), [&]<typename Word>(Word) {
    const size_t stride = shape.row_channels * sizeof(Word);
    const uint32_t count = shape.rows;
    const uint8_t* from = values.data();
    for (uint32_t c = 0; c < shape.channels; ++c) {
      uint8_t* to = rows + (shape.first_channel + c) * sizeof(Word);
#pragma GCC unroll 4
      for (uint32_t row = 0; row < count; ++row, from += sizeof(Word), to += stride) {
        store(load<Word>(from), to);
      }
    }
  });
}

void write_group(const GroupShape& shape, const CodedGroup& coded, const SpanList& rows,
                 Bytes& out) {
  const size_t start = out.size();
  if (coded.chain.rans) {
    ByteWriter writer(out);
    writer.fixed<uint8_t>(coded.chain.delta ? 2 : 1);
    writer.fixed(static_cast<uint8_t>(coded.tile_bits));
    if (coded.chain.delta) {
      writer.fixed(Stage::kDelta);
      writer.sized({});
    }
    writer.fixed(Stage::kRans);
    writer.sized(rans_parameters(coded));
    size_t tile_bytes = 0;
    for (const ByteView tile : coded.tiles) {
      writer.varint((tile.size() - rans::kStateBytes) / 2);
      tile_bytes += tile.size();
    }
    if (out.size() - start + tile_bytes <= shape.raw_bytes()) {
      for (const ByteView tile : coded.tiles) writer.raw(tile);
      return;
    }
  }
  out.resize(start + 1 + shape.raw_bytes());
  out[start] = 0;
  gather_group(shape, rows, out.data() + start + 1);
}

Result<CodedGroup> parse_group(const GroupShape& shape, ByteView stored) {
  CodedGroup coded;
  ByteReader reader(stored);
  const auto stages = reader.fixed<uint8_t>();
  if (stages == 0) {
    coded.raw = reader.raw(shape.raw_bytes());
  } else {
    coded.tile_bits = reader.fixed<uint8_t>();
    HARTLEY_TRY(parse_stages(reader, stages, shape.width(), coded));
    if (coded.tile_bits < rans::kLeastTileBits || coded.tile_bits > rans::kMostTileBits) {
      return malformed("a tile size out of range");
    }
    const uint32_t tile = 1U << coded.tile_bits;
    std::vector<uint64_t> words(ceil_div(shape.values(), tile));
    for (uint64_t& count : words) {
      count = reader.varint();
      if (count > rans::most_words(tile, shape.width())) return malformed("an overlong tile");
    }
    for (const uint64_t count : words) {
      coded.tiles.push_back(reader.raw(rans::kStateBytes + 2 * count));
    }
  }
  if (!reader.ok() || reader.more()) return malformed("the wrong length");
  return coded;
}

}  // namespace hartley
