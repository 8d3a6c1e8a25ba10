// `lag`: each value less the one that lies a lag before it, or else less the one just before.
#pragma once

#include "kernels/codec/group_bytes.h"
#include "kernels/codec/stripes.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

struct Lag {
  uint32_t length = 0;  // 0 for none.
  uint32_t before = 0;
};

// Writes the stage, and returns the plane that it leaves in `to`.
template <typename Team>
HARTLEY_STAGE Source take_lag(Team& team, Source plane, uint32_t lag, void* to, Writer& out) {
  out.stage(Stage::kLag, [&] {
    out.varint(lag);
    out.varint(zigzag(wrapped(plane.at(0), plane.spare_bits())));
  });
  plane.with_values([&]<typename Word>(Values<const Word> values) {
    const auto subtract = [&](Index back, Index end) {
      team.map(
          end - back, [=](Index i) { return values[back + i] - values[i]; },
          [own = static_cast<Word*>(to) + back](Index i, uint32_t value) {
            own[i] = static_cast<Word>(value);
            return 0U;
          });
    };
    team.once([=] { return *static_cast<Word*>(to) = 0; });
    subtract(1, lag);
    subtract(lag, plane.count);
  });
  return {to, plane.count, plane.width};
}

template <typename Team>
HARTLEY_TEAM Lag read_lag(Team& team, Reader& in, uint32_t count) {
  Lag lag;
  in.stage(team, Stage::kLag, [&] {
    lag = {in.number(count), unzigzag(in.number())};
    in.require(lag.length > 1);
  });
  return lag;
}

// The plane holds the differences as plain integers, even if it is of floats.
template <typename Team>
HARTLEY_STAGE void undo_lag(Team& team, Lag lag, Target plane) {
  plane.with_values([&]<typename Word>(Values<Word> values) {
    Word* const words = values.words;
    team.scan(
        lag.length, [=](Index i) { return uint32_t{words[i]}; },
        [=](Index i, uint32_t total) { words[i] = static_cast<Word>(lag.before + total); });
    team.accumulate(words, plane.count, lag.length);
    team.map(
        plane.is_float ? plane.count : 0, [=](Index i) { return words[i]; },
        [=](Index i, Word word) { return uint32_t{words[i] = ordered(word)}; });
  });
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
