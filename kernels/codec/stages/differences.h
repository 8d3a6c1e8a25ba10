// `lag`, `delta` and `multiple`: what turns a plane into small residuals, at the cost of a prefix
// sum to undo.
#pragma once

#include "kernels/codec/stages/sample.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

struct Differences {
  uint32_t lag = 0;     // 0 for none. The values before it have the one before subtracted.
  uint32_t deltas = 0;  // With the lag, at most two.
  uint32_t before = 0;  // What the first of those takes to lie before the plane.
  uint32_t bias = 0;
  uint32_t multiple = 1;

  HARTLEY_INLINE uint32_t count() const { return deltas + (lag > 0 ? 1 : 0); }
  HARTLEY_INLINE uint32_t first_lag() const { return lag > 0 ? lag : 1; }

  // Before the bias and the multiple.
  HARTLEY_INLINE uint32_t at(const uint32_t* plane, Index i) const {
    if (count() == 0) return plane[i];
    const auto once = [&](Index k) {
      return plane[k] - (k == 0 ? before : plane[k >= first_lag() ? k - first_lag() : k - 1]);
    };
    return once(i) - (count() == 2 && i > 0 ? once(i - 1) : 0);
  }
};

// Samples of under 32 bits wrap at their own width, which keeps their residuals as narrow.
HARTLEY_INLINE uint32_t wrapped(uint32_t value, uint32_t spare_bits) {
  return static_cast<int32_t>(value << spare_bits) >> spare_bits;
}

// Has finish(difference, residual) write each residual, and returns the bits that any call gave.
template <typename Team, typename Finish>
HARTLEY_TEAM uint32_t difference(Team& team, const uint32_t* plane, uint32_t count, Differences how,
                                 uint32_t* out, Finish finish) {
  const uint32_t head = least(count, how.count() == 0 ? 0 : how.first_lag() + 1);
  const auto put = [=](Index i, uint32_t value) { return finish(value, out[i]); };
  const uint32_t found = team.map(head, [=](Index i) { return how.at(plane, i); }, put);
  const uint32_t* const own = plane + head;
  const uint32_t* const earlier = own - least(head, how.first_lag());
  const auto over_rest = [&](auto load) {
    return found | team.map(count - head, load,
                            [=](Index i, uint32_t value) { return put(head + i, value); });
  };
  if (how.count() == 0) return over_rest([=](Index i) { return own[i]; });
  if (how.count() == 1) return over_rest([=](Index i) { return own[i] - earlier[i]; });
  return over_rest([=](Index i) { return own[i] - earlier[i] - (own - 1)[i] + (earlier - 1)[i]; });
}

// Writes the residuals, and returns whether any is not 0. A multiple that some lack is dropped.
template <typename Team>
HARTLEY_STAGE bool take_differences(Team& team, const uint32_t* plane, uint32_t count,
                                    uint32_t spare_bits, Differences& how, uint32_t* out) {
  const uint32_t bias = how.bias;
  if (const uint32_t multiple = how.multiple; multiple > 1) {
    // An exact division is a shift, and a product with the inverse of the odd part.
    const uint32_t shift = leading_bit(2 * (multiple & (0 - multiple))) - 1;
    const uint32_t odd = multiple >> shift;
    uint32_t inverse = odd;
    for (int i = 0; i < 4; ++i) inverse *= 2 - odd * inverse;
    const uint32_t most = ~0U / multiple;
    const uint32_t found =
        difference(team, plane, count, how, out, [=](uint32_t value, uint32_t& residual) {
          const uint32_t whole = wrapped(value - bias, spare_bits);
          const uint32_t part =
              static_cast<uint32_t>(static_cast<int32_t>(whole) >> shift) * inverse;
          residual = part;
          return (part * multiple != whole || zigzag(part) > most ? 2U : 0U) |
                 (part != 0 ? 1U : 0U);
        });
    if (found < 2) return found != 0;
    how.multiple = 1;
  }
  return 0 != difference(team, plane, count, how, out, [=](uint32_t value, uint32_t& residual) {
           return residual = wrapped(value - bias, spare_bits);
         });
}

template <typename Team>
HARTLEY_STAGE void undo_differences(Team& team, Differences how, uint32_t count, uint32_t* plane) {
  const auto own = [=](Index i) { return plane[i]; };
  const auto scaled = [=](Index i) { return plane[i] * how.multiple + how.bias; };
  const auto put = [=](Index i, uint32_t total) { plane[i] = total; };
  const auto put_last = [=](Index i, uint32_t total) { plane[i] = how.before + total; };
  if (how.count() == 1 && how.lag == 0) {
    team.scan(count, scaled, put_last);
    return;
  }
  if (how.count() == 2) {
    team.scan(count, scaled, put);
  } else if (how.multiple != 1 || how.bias != 0) {
    team.map(count, scaled, [=](Index i, uint32_t value) { return plane[i] = value; });
  }
  if (how.count() > 0) team.scan(how.lag > 0 ? how.lag : count, own, put_last);
  if (how.lag > 0) team.accumulate(plane, count, how.lag);
}

HARTLEY_TEAM void write_differences(Differences how, Writer& out) {
  if (how.lag > 0) {
    out.stage(Stage::kLag, [&] {
      out.varint(how.lag);
      out.varint(zigzag(how.before));
    });
  }
  for (uint32_t i = 0; i < how.deltas; ++i) {
    out.stage(Stage::kDelta, [&] {
      if (i == 0 && how.lag == 0) out.varint(zigzag(how.before));
    });
  }
  if (how.bias == 0 && how.multiple == 1) return;
  out.stage(Stage::kMultiple, [&] {
    out.varint(zigzag(how.bias));
    out.varint(how.multiple);
  });
}

template <typename Team>
HARTLEY_TEAM Differences read_differences(Team& team, Reader& in, uint32_t count) {
  Differences how;
  in.stage(team, Stage::kLag, [&] {
    how.lag = in.number(count);
    in.require(how.lag > 1);
    how.before = unzigzag(in.number());
  });
  const auto parse_delta = [&] {
    if (how.count() == 0) how.before = unzigzag(in.number());
  };
  while (how.count() < 2 && in.stage(team, Stage::kDelta, parse_delta)) ++how.deltas;
  in.stage(team, Stage::kMultiple, [&] {
    how.bias = unzigzag(in.number());
    how.multiple = in.number();
  });
  return how;
}

template <typename Word>
HARTLEY_INLINE Word common_divisor(Word a, Word b) {
  while (b != 0 && a != 1) {
    const Word rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
