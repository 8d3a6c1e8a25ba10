// `delta` and `multiple`. Differences start afresh in each stripe, from a stored value, so that the
// loop that decodes a stripe can also add them up.
#pragma once

#include "kernels/codec/group_bytes.h"
#include "kernels/codec/stripes.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// An exact division is a shift, and a product with the inverse of the odd part.
struct Divisor {
  uint32_t shift;
  uint32_t inverse;

  HARTLEY_INLINE explicit Divisor(uint32_t multiple)
      : shift(leading_bit(2 * (multiple & (0 - multiple))) - 1), inverse(multiple >> shift) {
    for (int i = 0; i < 4; ++i) inverse *= 2 - (multiple >> shift) * inverse;
  }
  HARTLEY_INLINE uint32_t divide(uint32_t whole) const {
    return static_cast<uint32_t>(static_cast<int32_t>(whole) >> shift) * inverse;
  }
};

struct Differences {
  uint32_t deltas = 0;  // At most two.
  uint32_t before = 0;  // What the first of them takes to lie before the plane.
  uint32_t bias = 0;
  uint32_t multiple = 1;

  // What is left of a value, given the two before it, until it is divided.
  HARTLEY_INLINE uint32_t of(uint32_t own, uint32_t last, uint32_t second,
                             uint32_t spare_bits) const {
    return wrapped(own - deltas * last + deltas / 2 * second - bias, spare_bits);
  }
  // Before a stripe the encoder puts what makes its first residual 0.
  HARTLEY_INLINE uint32_t start_for(uint32_t first) const { return first - bias; }
};

// Calls body(f), where f(i) is what at most one delta leaves of value i + deltas, undivided.
template <typename Body>
HARTLEY_INLINE auto with_residuals(Source plane, Differences how, Body body) {
  return plane.with_values([&]<typename Word>(Values<Word> values) {
    return body([=, later = Values<Word>{values.words + how.deltas, values.is_float},
                 mask = 0 - how.deltas, bias = how.bias](Index i) {
      return wrapped(later[i] - (values[i] & mask) - bias, 32 - 8 * sizeof(Word));
    });
  });
}

// Whether the multiple, which was found in a sample, divides every residual.
template <typename Team>
HARTLEY_STAGE bool divides_all(Team& team, Source plane, Differences how) {
  const auto fails = [=, divisor = Divisor(how.multiple), most = ~0U / how.multiple](uint32_t all) {
    const uint32_t part = divisor.divide(all);
    return uint32_t{part * how.multiple != all} | uint32_t{zigzag(part) > most};
  };
  const Differences once{least(how.deltas, 1U), 0, how.bias};
  return 0 == with_residuals(plane, once, [&](auto residual) {
           // With two deltas, a stripe's second residual has had only one.
           return team.map(plane.count - once.deltas, residual,
                           [=](Index, uint32_t own) { return fails(own); }) ||
                  (how.deltas == 2 &&
                   team.map(
                       plane.count - 2, [=](Index i) { return residual(i + 1) - residual(i); },
                       [=](Index, uint32_t own) {
                         return fails(wrapped(own, plane.spare_bits()));
                       }));
         });
}

HARTLEY_TEAM void write_differences(Differences how, Writer& out) {
  HARTLEY_ROLLED
  for (uint32_t i = 0; i < how.deltas; ++i) {
    out.stage(Stage::kDelta, [&] {
      if (i == 0) out.varint(zigzag(how.before));
    });
  }
  if (how.bias == 0 && how.multiple == 1) return;
  out.stage(Stage::kMultiple, [&] {
    out.varint(zigzag(how.bias));
    out.varint(how.multiple);
  });
}

template <typename Team>
HARTLEY_TEAM Differences read_differences(Team& team, Reader& in) {
  Differences how;
  const auto parse_delta = [&] {
    if (how.deltas == 0) how.before = unzigzag(in.number());
  };
  HARTLEY_ROLLED
  while (how.deltas < 2 && in.stage(team, Stage::kDelta, parse_delta)) ++how.deltas;
  in.stage(team, Stage::kMultiple, [&] {
    how.bias = unzigzag(in.number());
    how.multiple = in.number();
  });
  return how;
}

// How far above `before` each stripe starts, packed from the lowest bit.
struct Starts {
  const uint8_t* bytes = nullptr;
  uint32_t bits = 0;

  HARTLEY_INLINE uint32_t of(uint32_t stripe) const {
    const uint32_t first = stripe * bits;
    uint64_t held = 0;
    HARTLEY_ROLLED
    for (uint32_t at = ceil_div(first + bits, 8); at > first / 8; --at)
      held = held << 8 | bytes[at - 1];
    return static_cast<uint32_t>(held >> first % 8 & ((uint64_t{1} << bits) - 1));
  }
};

// Leaves the stripes' offsets in `offsets`, sets `before` to the least start, and returns the bits
// that an offset takes.
template <typename Team>
HARTLEY_STAGE uint32_t find_starts(Team& team, Source plane, Stripes stripes, Differences& how,
                                   uint32_t* offsets) {
  const uint32_t first = plane.at(0);
  const int32_t lowest = team.reduce(
      stripes.count(), 0,
      [=](Index s) {
        offsets[s] = wrapped(plane.at(s * stripes.steps) - first, plane.spare_bits());
        return static_cast<int32_t>(offsets[s]);
      },
      [](int32_t a, int32_t b) { return least(a, b); });
  how.before = wrapped(how.start_for(first + lowest), plane.spare_bits());
  const uint32_t used =
      any_bits(team, stripes.count(), [=](Index s) { return offsets[s] -= lowest; });
  return used < 2 ? used : leading_bit(used) + 1;
}

template <typename Team>
HARTLEY_STAGE void write_starts(Team& team, const uint32_t* offsets, uint32_t count, uint32_t bits,
                                Writer& out) {
  out.byte(bits);
  const uint32_t bytes = ceil_div(count * bits, 8);
  team.each(0, out.fits(bytes) ? bytes : 0, [=, to = out.data + out.size](Index at) {
    const uint32_t first = 8 * static_cast<uint32_t>(at);
    uint64_t held = 0;
    HARTLEY_ROLLED
    for (uint32_t s = first / bits; s < count && s * bits < first + 8; ++s)
      held |= uint64_t{offsets[s]} << 8 >> (first + 8 - s * bits);
    to[at] = static_cast<uint8_t>(held);
  });
  out.size += bytes;
}

HARTLEY_TEAM Starts read_starts(Reader& in, uint32_t count) {
  const uint32_t bits = in.number(32);
  return {in.raw(ceil_div(count * bits, 8)), bits};
}

template <typename Word>
HARTLEY_INLINE Word common_divisor(Word a, Word b) {
  HARTLEY_ROLLED
  while (b != 0 && a != 1) {
    const Word rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
