// Writing and reading the bytes of a group, as a team.
#pragma once

#include "kernels/codec/team.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// Every member counts the bytes, and one writes them. Those past the room are only counted.
struct Writer {
  uint8_t* data;
  uint32_t room;
  bool writes;
  uint32_t size = 0;

  HARTLEY_TEAM bool fits(uint32_t more = 0) const { return size + more <= room; }
  HARTLEY_TEAM void byte(uint32_t value) {
    if (writes && size < room) data[size] = static_cast<uint8_t>(value);
    ++size;
  }
  HARTLEY_TEAM void varint(uint64_t value) {
    HARTLEY_ROLLED
    for (; value >= 0x80; value >>= 7) byte(static_cast<uint32_t>(value) | 0x80);
    byte(static_cast<uint32_t>(value));
  }
  // An id, the length of the parameters, and what `fill` writes.
  template <typename Fill>
  HARTLEY_TEAM void stage(Stage id, Fill fill) {
    byte(static_cast<uint8_t>(id));
    const uint32_t length_at = size++;
    fill();
    if (writes && length_at < room) data[length_at] = static_cast<uint8_t>(size - length_at - 1);
  }
};

// Reads untrusted bytes. Past the end it yields zeros and stops being ok.
struct Reader {
  const uint8_t* data;
  uint32_t size;
  uint32_t at = 0;
  bool ok = true;
  uint8_t refused = 0;  // The stage that stood where it cannot, if that was the fault.

  HARTLEY_TEAM bool more() const { return ok && at < size; }
  HARTLEY_TEAM bool require(bool holds) { return ok = ok && holds; }
  HARTLEY_TEAM uint32_t byte() { return require(at < size) ? data[at++] : 0; }
  HARTLEY_TEAM uint64_t varint(uint64_t most = ~uint64_t{0}) {
    uint64_t value = 0;
    HARTLEY_ROLLED
    for (uint32_t shift = 0, next = 0x80; next >= 0x80 && require(shift < 64); shift += 7) {
      next = byte();
      require(shift < 63 || next < 2);
      value |= uint64_t{next & 0x7F} << shift;
    }
    return require(value <= most) ? value : 0;
  }
  HARTLEY_TEAM uint32_t number(uint32_t most = ~0U) { return static_cast<uint32_t>(varint(most)); }
  HARTLEY_TEAM const uint8_t* raw(uint32_t bytes) {
    const uint8_t* start = data + at;
    if (require(bytes <= size - at)) at += bytes;
    return start;
  }
  HARTLEY_TEAM Stage next_stage() const { return static_cast<Stage>(more() ? data[at] : 0); }
  // If the next stage is `id`, has `parse` read exactly its parameters.
  template <typename Team, typename Parse>
  HARTLEY_TEAM bool stage(Team& team, Stage id, Parse parse) {
    if (!more() || next_stage() != id) return false;
    team.note(id, at++);
    const uint32_t length = byte();
    const uint32_t end = at + length;
    parse();
    return require(at == end);
  }
};

// Has one member write what only a serial loop can.
template <typename Team, typename Fill>
HARTLEY_TEAM void write_once(Team& team, Writer& out, Fill fill) {
  out.size = team.once([=, own = out]() mutable {
    fill(own);
    return own.size;
  });
}
// Likewise for reading, where `parse` writes to memory.
template <typename Team, typename Parse>
HARTLEY_TEAM bool read_once(Team& team, Reader& in, Parse parse) {
  const uint32_t end = team.once([=, own = in]() mutable {
    parse(own);
    return own.ok ? own.at : ~0U;
  });
  if (in.require(end != ~0U)) in.at = end;
  return in.ok;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
