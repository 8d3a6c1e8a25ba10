#include "kernels/codec/byte_layout.h"

#include <algorithm>
#include <numeric>

namespace hartley {
namespace {

// Short enough for its tables to suit its part of the text, and long enough to repay them.
constexpr uint32_t kMostPieceSymbols = 65536;
constexpr uint32_t kPieceUnit = 16;
constexpr size_t kListedBytes = 3;

void write_stage(Stage stage, std::optional<uint32_t> parameter, Bytes& out) {
  ByteWriter writer(out);
  writer.fixed(stage);
  Bytes body;
  if (parameter) ByteWriter(body).varint(*parameter);
  writer.sized(body);
}

void write_list(std::span<const uint32_t> numbers, Bytes& out) {
  for (const uint32_t number : numbers) {
    for (size_t i = 0; i < kListedBytes; ++i) out.push_back(static_cast<uint8_t>(number >> 8 * i));
  }
}

// Returns whether the stage is next. Its parameter, if it has one, is from `least` to `most`.
bool read_stage(ByteReader& reader, Stage stage, uint32_t* parameter = nullptr, uint32_t least = 0,
                uint32_t most = 0) {
  if (!reader.more() || reader.rest()[0] != static_cast<uint8_t>(stage)) return false;
  reader.raw(1);
  ByteReader body(reader.raw(reader.fixed<uint8_t>()));
  const uint64_t number = parameter != nullptr ? body.varint() : 0;
  if (!body.ok() || body.more() || number < least || number > most) reader.fail();
  if (parameter != nullptr && reader.ok()) *parameter = number;
  return reader.ok();
}

void read_list(ByteReader& reader, uint32_t count, std::vector<uint32_t>& numbers) {
  const ByteView bytes = reader.raw(count * kListedBytes);
  for (size_t at = 0; at < bytes.size(); at += kListedBytes)
    numbers.push_back(bytes[at] | bytes[at + 1] << 8 | bytes[at + 2] << 16);
}

}  // namespace

uint32_t ByteHead::pieces() const { return ceil_div(symbols, kMostPieceSymbols); }

GroupShape ByteHead::piece(uint32_t index) const {
  const uint32_t each = round_up(ceil_div(symbols, pieces()), kPieceUnit);
  return {.type = SampleType::kI8,
          .first_row = index * each,
          .rows = std::min(each, symbols - index * each)};
}

Recipe ByteHead::piece_recipe() const {
  return {{.coder = stages.coder, .adapts = true, .as_is = true}};
}

void ByteHead::write(Bytes& out) const {
  write_stage(Stage::kBytes, length, out);
  if (stages.bwt) {
    write_stage(Stage::kBwt, starts[0], out);
    write_list(std::span(starts).subspan(1), out);
  }
  if (stages.mtf) write_stage(Stage::kMtf, {}, out);
  if (stages.rle) write_stage(Stage::kRle, symbols, out);
  // A list that starts with any byte cannot follow a stage that may be absent.
  write_stage(Stage::kBytes, {}, out);
  write_list(piece_bytes, out);
}

DecodedGroup ByteHead::parse(const GroupShape& shape, size_t group_bytes, ByteView& start) {
  *this = {};
  ByteReader reader(start);
  if (!read_stage(reader, Stage::kBytes, &length, 1, shape.most_plain_bytes())) return {false};
  uint32_t whole = 0;
  stages.bwt = read_stage(reader, Stage::kBwt, &whole, 0, length - 1);
  if (stages.bwt) read_list(reader, walks() - 1, starts = {whole});
  stages.mtf = read_stage(reader, Stage::kMtf);
  symbols = length;
  stages.rle = read_stage(reader, Stage::kRle, &symbols, 1, 2 * length);
  if (!read_stage(reader, Stage::kBytes))
    return {false, reader.more() ? reader.rest()[0] : uint8_t{0}};
  read_list(reader, pieces(), piece_bytes);
  const size_t head_bytes = start.size() - reader.rest().size();
  start = reader.rest();
  return {reader.ok() && std::ranges::all_of(starts, [&](uint32_t at) { return at < length; }) &&
          std::accumulate(piece_bytes.begin(), piece_bytes.end(), head_bytes) == group_bytes};
}

}  // namespace hartley
