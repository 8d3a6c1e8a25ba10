#include "kernels/codec/byte_stages.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "kernels/sort/suffixes.h"

namespace hartley {
namespace {

// The text's last byte, and then the byte before each suffix but the whole, in their order.
Bytes sort_block(ByteView text, std::vector<uint32_t>& starts, Scratch& scratch) {
  const auto length = static_cast<uint32_t>(text.size());
  const int32_t* const order = sort_suffixes({text.data(), length, 1}, scratch);
  Bytes sorted(length, text.back());
  starts.resize(ceil_div(length, kWalkBytes));
  for (uint32_t rank = 0, place = 1; rank < length; ++rank) {
    const auto suffix = static_cast<uint32_t>(order[rank]);
    if (suffix % kWalkBytes == 0) starts[suffix / kWalkBytes] = suffix == 0 ? rank : place;
    if (suffix > 0) sorted[place++] = text[suffix - 1];
  }
  return sorted;
}

// Several walks take turns, since each waits for memory at every step.
void unsort_block(std::span<uint8_t> bytes, std::span<const uint32_t> starts, Scratch& scratch) {
  constexpr size_t kAtOnce = 16;
  std::array<uint32_t, 256> ranks{};
  for (const uint8_t byte : bytes) ++ranks[byte];
  std::exclusive_scan(ranks.begin(), ranks.end(), ranks.begin(), 0U);
  auto* const links = scratch.get<uint32_t>(Scratch::kSorted, bytes.size());
  for (size_t i = 0; i < bytes.size(); ++i) {
    const uint32_t rank = ranks[bytes[i]]++;
    links[i] = (rank + (rank < starts[0] ? 1 : 0)) << 8 | bytes[i];
  }
  const auto walk = [&, to = bytes.data()](std::span<uint32_t> places, size_t first, size_t steps) {
    while (steps-- > 0) {
      for (size_t k = 0; k < places.size(); ++k) {
        const uint32_t link = links[places[k]];
        to[(first + k) * kWalkBytes + steps] = static_cast<uint8_t>(link);
        places[k] = link >> 8;
      }
    }
  };
  std::vector<uint32_t> places(starts.begin() + 1, starts.end());
  const size_t full = places.size();
  for (size_t first = 0; first < full; first += kAtOnce)
    walk(std::span(places).subspan(first, std::min(kAtOnce, full - first)), first, kWalkBytes);
  uint32_t last = 0;
  walk({&last, 1}, full, bytes.size() - full * kWalkBytes);
}

// The first eight lie in a word, since most ranks are small.
class FrontList {
 public:
  FrontList() { std::iota(rest_.begin(), rest_.end(), uint8_t{kInFront}); }

  uint32_t rank_of(uint8_t byte) const {
    constexpr uint64_t kOnes = 0x0101010101010101;
    const uint64_t others = front_ ^ byte * kOnes;
    if (const uint64_t zeros = (others - kOnes) & ~others & kOnes << 7; zeros != 0)
      return std::countr_zero(zeros) / 8;
    return kInFront + (static_cast<const uint8_t*>(std::memchr(rest_.data(), byte, rest_.size())) -
                       rest_.data());
  }
  uint8_t take(uint32_t rank) {
    if (rank < kInFront) {
      const auto byte = static_cast<uint8_t>(front_ >> 8 * rank);
      const uint64_t behind = ~uint64_t{0xFF} << 8 * rank;
      front_ = (front_ & behind) | (front_ << 8 & ~behind) | byte;
      return byte;
    }
    const uint8_t byte = rest_[rank - kInFront];
    std::memmove(&rest_[1], rest_.data(), rank - kInFront);
    rest_[0] = static_cast<uint8_t>(front_ >> 56);
    front_ = front_ << 8 | byte;
    return byte;
  }

 private:
  static constexpr uint32_t kInFront = 8;

  uint64_t front_ = 0x0706050403020100;
  std::array<uint8_t, 256 - kInFront> rest_{};
};

Bytes shorten_runs(ByteView bytes) {
  Bytes symbols(2 * bytes.size());
  uint8_t* next = symbols.data();
  uint32_t run = 0;
  const auto end_run = [&] {
    for (; run > 0; run = (run - 1) / 2) *next++ = (run - 1) % 2;
  };
  for (const uint8_t byte : bytes) {
    if (byte == 0) {
      ++run;
      continue;
    }
    end_run();
    if (byte > kEscaped) *next++ = kEscape;
    *next++ = byte + 1 - (byte > kEscaped ? kEscaped : 0);
  }
  end_run();
  symbols.resize(next - symbols.data());
  return symbols;
}

// Returns whether the symbols fill the bytes, which are 0, exactly.
bool lengthen_runs(ByteView symbols, std::span<uint8_t> bytes) {
  uint64_t at = 0;
  uint32_t digits = 0;
  uint32_t added = 0;
  for (const uint8_t symbol : symbols) {
    if (symbol < 2) at += (symbol + uint64_t{1}) << std::min(digits, kMostRunDigits);
    if (symbol >= 2 && symbol != kEscape && at++ < bytes.size()) bytes[at - 1] = symbol - 1 + added;
    digits = symbol < 2 ? digits + 1 : 0;
    added = symbol == kEscape ? kEscaped : 0;
  }
  return at == bytes.size();
}

}  // namespace

Bytes encode_text(ByteView text, ByteStages stages, Scratch& scratch) {
  ByteHead head{stages, static_cast<uint32_t>(text.size())};
  Bytes symbols =
      stages.bwt ? sort_block(text, head.starts, scratch) : Bytes(text.begin(), text.end());
  if (FrontList list; stages.mtf) {
    for (uint8_t& byte : symbols) list.take(byte = list.rank_of(byte));
  }
  if (stages.rle) symbols = shorten_runs(symbols);
  std::ranges::transform(symbols, symbols.begin(), residual_of);
  head.symbols = symbols.size();
  Bytes pieces(head.symbols + head.pieces());
  size_t used = 0;
  for (uint32_t i = 0; i < head.pieces(); ++i) {
    const GroupShape piece = head.piece(i);
    used += head.piece_bytes.emplace_back(codec::encode_on_cpu(piece, head.piece_recipe(),
                                                               &symbols[piece.first_row],
                                                               &pieces[used], scratch)
                                              .bytes);
  }
  Bytes group;
  head.write(group);
  ByteWriter(group).raw(ByteView(pieces).first(used));
  return group;
}

DecodedGroup decode_text(const GroupShape& shape, ByteView stored, ByteHead& head, Bytes& text,
                         Scratch& scratch, codec::Trace* trace) {
  ByteView rest = stored;
  if (const DecodedGroup parsed = head.parse(shape, stored.size(), rest); !parsed.is_sound)
    return parsed;
  Bytes symbols(head.symbols);
  for (uint32_t i = 0; i < head.pieces(); rest = rest.subspan(head.piece_bytes[i++])) {
    const GroupShape piece = head.piece(i);
    const size_t known = trace != nullptr ? trace->steps.size() : 0;
    const DecodedGroup decoded = codec::decode_on_cpu(piece, rest.first(head.piece_bytes[i]),
                                                      &symbols[piece.first_row], scratch, trace);
    if (!decoded.is_sound) return decoded;
    if (trace == nullptr) continue;
    for (codec::Step& step : std::span(trace->steps).subspan(known))
      step.position += stored.size() - rest.size();
  }
  std::ranges::transform(symbols, symbols.begin(), symbol_of);
  if (head.stages.rle) {
    text.assign(head.length, 0);
    if (!lengthen_runs(symbols, text)) return {false};
  } else {
    text = std::move(symbols);
  }
  if (FrontList list; head.stages.mtf) {
    for (uint8_t& byte : text) byte = list.take(byte);
  }
  if (head.stages.bwt) unsort_block(text, head.starts, scratch);
  return {};
}

}  // namespace hartley
