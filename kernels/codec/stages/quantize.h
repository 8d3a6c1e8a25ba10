// `quantize` takes a sample as the nearest point of its channel's lattice. A sample that would then
// be past its bound is an exception, and is kept exactly.
#pragma once

#include "kernels/codec/stages/decimal.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// Each channel's points are (origin + n) * step. The step of floats is the high half of an f64.
struct Lattices {
  uint32_t* steps;
  Planes<uint64_t> origins;
  // For encoding.
  double* bounds;
  double* widths;  // The longest step that keeps to the bound.

  HARTLEY_INLINE static Lattices in(const Space& space, uint32_t channels) {
    const uint32_t pitch = round_up(channels, kPlaneAlignment / sizeof(uint32_t));
    uint32_t* const first = space.lattices;
    auto* const doubles = reinterpret_cast<double*>(first + 3 * pitch);
    return {first, {first + pitch, first + 2 * pitch}, doubles, doubles + pitch};
  }
};

// A sample this many steps from the origin is an exception.
constexpr double kMostLatticeSteps = 0x1p30;
constexpr uint32_t kInfiniteStep = 0x7FF00000;

// 0 for a number that is out of reach, or NaN.
HARTLEY_INLINE uint32_t nearest_step(double steps) {
  const double kept = __builtin_fabs(steps) < kMostLatticeSteps ? steps : 0;
  return static_cast<uint32_t>(std::bit_cast<uint64_t>(kept + Decimal<uint64_t>::kRounder));
}

// A kind of sample has keys, which order as the samples do and are unsigned.
template <typename Bits>
struct Floats {
  using Word = Bits;
  using Float = typename Decimal<Word>::Float;
  static constexpr bool kAreFloats = true;
  static constexpr Word kSign = Word{1} << (sizeof(Word) * 8 - 1);
  static constexpr Word kInfinity = sizeof(Word) == 8 ? Word(0x7FF0000000000000) : 0x7F800000;

  HARTLEY_INLINE static Word key(Word word) { return ordered(word) ^ kSign; }
  HARTLEY_INLINE static Word word_of(Word key) { return ordered<Word>(key ^ kSign); }
  HARTLEY_INLINE static bool is_finite(Word word) { return (word & ~kSign) < kInfinity; }
  HARTLEY_INLINE static double number(Word word) { return std::bit_cast<Float>(word); }
  HARTLEY_INLINE static double step_of(uint32_t stored) {
    return std::bit_cast<double>(uint64_t{stored} << 32);
  }

  HARTLEY_INLINE static double share_of_range(double share, Word low, Word high) {
    const double range = number(word_of(high)) - number(word_of(low));
    if (range <= 0x1p1023) return share * range;
    return share * number(word_of(high)) - share * number(word_of(low));
  }
  // A point is rounded to the type, which may take it half a last place further from its sample.
  // With a step of the bound or less, that at most doubles an error of half the bound.
  HARTLEY_INLINE static double width_for(double bound, double magnitude) {
    const double rounding = magnitude * (sizeof(Word) == 8 ? 0x1p-51 : 0x1p-24);
    return least(greatest(2 * (bound - rounding), bound), 0x1p1023) * (1 - 0x1p-20);
  }
  HARTLEY_INLINE static uint32_t step_for(double width, uint32_t parts) {
    return static_cast<uint32_t>(std::bit_cast<uint64_t>(width / parts) >> 32);
  }
  HARTLEY_INLINE static uint64_t origin_near(Word word, uint32_t step) {
    const double steps = number(word) / step_of(step);
    return __builtin_fabs(steps) < 0x1p52 ? static_cast<int64_t>(steps) : 0;
  }

  struct Lattice {
    double origin;
    double step;

    HARTLEY_INLINE Word point(uint32_t n) const {
      return std::bit_cast<Word>(static_cast<Float>((origin + static_cast<int32_t>(n)) * step));
    }
    HARTLEY_INLINE uint32_t nearest(Word word, double inverse) const {
      return nearest_step(number(word) * inverse - origin);
    }
    // Strictly within, since the difference is rounded.
    HARTLEY_INLINE static bool holds(Word word, Word point, double bound) {
      return (__builtin_fabs(number(word) - number(point)) < bound) | (word == point);
    }
  };
  HARTLEY_INLINE static Lattice lattice(uint64_t origin, uint32_t step) {
    return {static_cast<double>(static_cast<int64_t>(origin)), step_of(step)};
  }
};

template <typename Bits>
struct Integers {
  using Word = Bits;
  static constexpr bool kAreFloats = false;

  Word sign;  // The top bit if they are signed, and otherwise 0.

  HARTLEY_INLINE Word key(Word word) const { return word ^ sign; }
  HARTLEY_INLINE Word word_of(Word key) const { return key ^ sign; }
  HARTLEY_INLINE static bool is_finite(Word) { return true; }
  HARTLEY_INLINE static double step_of(uint32_t stored) { return stored; }

  HARTLEY_INLINE static double share_of_range(double share, Word low, Word high) {
    return share * static_cast<double>(static_cast<Word>(high - low));
  }
  HARTLEY_INLINE static double width_for(double bound, double) {
    return 2 * static_cast<uint32_t>(least(bound, 0x1p29)) + 1;
  }
  // It is odd, so that no sample lies halfway.
  HARTLEY_INLINE static uint32_t step_for(double width, uint32_t parts) {
    return (static_cast<uint32_t>(width) / parts - 1) | 1;
  }
  HARTLEY_INLINE uint64_t origin_near(Word word, uint32_t step) const {
    return (word & sign) != 0 ? 0 - uint64_t{static_cast<Word>(0 - word)} / step : word / step;
  }

  struct Lattice {
    Word base;  // The point at the origin.
    uint32_t step;
    Word sign;

    HARTLEY_INLINE Word point(uint32_t n) const {
      using Wide = std::conditional_t<sizeof(Word) == 8, uint64_t, uint32_t>;
      return static_cast<Word>(base + static_cast<Wide>(static_cast<int32_t>(n)) * step);
    }
    HARTLEY_INLINE uint32_t nearest(Word word, double inverse) const {
      if constexpr (sizeof(Word) == 8)
        return nearest_step(static_cast<double>(static_cast<int64_t>(word - base)) * inverse);
      const auto number = [&](Word own) -> double {
        return static_cast<int32_t>(static_cast<uint32_t>(own ^ sign) ^ 1U << 31);
      };
      return nearest_step((number(word) - number(base)) * inverse);
    }
    HARTLEY_INLINE bool holds(Word word, Word point, double bound) const {
      const Word low = least<Word>(word ^ sign, point ^ sign);
      const Word high = greatest<Word>(word ^ sign, point ^ sign);
      return static_cast<Word>(high - low) <= static_cast<uint32_t>(least(bound, 0x1p29));
    }
  };
  HARTLEY_INLINE Lattice lattice(uint64_t origin, uint32_t step) const {
    return {static_cast<Word>(origin * step), step, sign};
  }
};

// Calls `body` with the kind that samples of this width and type are.
template <typename Word, typename Body>
HARTLEY_INLINE auto with_kind(SampleType type, Body body) {
  if constexpr (sizeof(Word) >= 4) {
    if (is_float(type)) return body(Floats<Word>());
  }
  return body(Integers<Word>{static_cast<Word>(Word{is_signed(type)} << (sizeof(Word) * 8 - 1))});
}

// The median of three. Samples that are not finite count as 0.
template <typename Kind, typename Word>
HARTLEY_INLINE Word middle_of(Kind kind, const Word* words, uint32_t count) {
  const auto key = [&](uint32_t quarter) {
    const Word word = words[count / 4 * quarter];
    return kind.key(kind.is_finite(word) ? word : 0);
  };
  return kind.word_of(greatest(least(key(1), key(2)), least(greatest(key(1), key(2)), key(3))));
}

// Sets a channel's bound and width. most(f) gives the greatest f(word) among its samples.
template <typename Kind, typename Word, typename Most>
HARTLEY_INLINE void fit_bound(Kind kind, const Word* words, uint32_t count, bool is_relative,
                              Most most, double& bound, double& width) {
  double magnitude = 0;
  if (is_relative) {
    const Word high =
        most([=](Word word) -> Word { return kind.is_finite(word) ? kind.key(word) : 0; });
    const Word low =
        ~most([=](Word word) -> Word { return kind.is_finite(word) ? ~kind.key(word) : 0; });
    // A little less, for the rounding of the product.
    bound = high > low ? kind.share_of_range(bound * (1 - 0x1p-40), low, high) : 0;
    if constexpr (Kind::kAreFloats)
      magnitude = high > low
                      ? greatest(kind.number(kind.word_of(high)), -kind.number(kind.word_of(low)))
                      : 0;
  } else if constexpr (Kind::kAreFloats) {
    // A marker such as 1e38 is an exception whatever the step.
    magnitude = kind.number(most([=, middle = kind.number(middle_of(kind, words, count)),
                                  reach = bound * 2 * kMostLatticeSteps](Word word) -> Word {
      return __builtin_fabs(kind.number(word) - middle) < reach ? word & ~Kind::kSign : 0;
    }));
  }
  width = kind.width_for(bound, magnitude);
}

// Shorter channels take one member each.
constexpr uint32_t kLeastSharedRows = 1024;

template <typename Team, typename Kind, typename Word>
HARTLEY_STAGE void fit_bounds(Team& team, Kind kind, const GroupShape& shape, const Word* words,
                              const Recipe& recipe, Lattices lattices) {
  const uint32_t rows = shape.rows;
  const auto fit = [=](Index channel, auto most, auto store) {
    double bound = recipe.bounds[channel * recipe.bounds_pitch];
    double width = 0;
    fit_bound(kind, words + channel * rows, rows, recipe.is_relative, most, bound, width);
    store([=] {
      lattices.bounds[channel] = bound;
      lattices.widths[channel] = width;
      return 0U;
    });
  };
  if (rows < kLeastSharedRows && shape.channels > 1) {
    return team.each(0, shape.channels, [=](Index channel) {
      const auto most = [=](auto f) {
        Word found = 0;
        HARTLEY_ROLLED
        for (Index i = 0; i < rows; ++i) found = greatest(found, f(words[channel * rows + i]));
        return found;
      };
      fit(channel, most, [](auto store) { store(); });
    });
  }
  using Wide = std::conditional_t<sizeof(Word) == 8, uint64_t, uint32_t>;
  HARTLEY_ROLLED
  for (Index channel = 0; channel < shape.channels; ++channel) {
    const auto most = [&](auto f) {
      return static_cast<Word>(team.reduce(
          rows, Wide{0},
          [=, own = words + channel * rows](Index i) -> Wide { return f(Team::read_on(own + i)); },
          [](Wide a, Wide b) { return greatest(a, b); }));
    };
    fit(channel, most, [&](auto store) { team.once(store); });
  }
}

// A transform does best on a finer lattice, where it may move each value by up to half as many
// points as this returns. Without `is_fine` that is 1.
template <typename Team, typename Kind, typename Word>
HARTLEY_STAGE uint32_t lay_lattices(Team& team, Kind kind, const GroupShape& shape,
                                    const Word* words, bool is_fine, Lattices lattices) {
  constexpr uint32_t kParts = 15;
  const uint32_t parts = team.reduce(
      shape.channels, ~0U,
      [=](Index channel) {
        const double width = lattices.widths[channel];
        return !is_fine                                      ? 1
               : Kind::kAreFloats || width > kParts * kParts ? kParts
                                                             : static_cast<uint32_t>(width);
      },
      [](uint32_t a, uint32_t b) { return least(a, b); });
  team.each(0, shape.channels, [=, rows = shape.rows](Index channel) {
    const uint32_t step = lattices.steps[channel] = kind.step_for(lattices.widths[channel], parts);
    lattices.origins.put(channel,
                         kind.origin_near(middle_of(kind, words + channel * rows, rows), step));
  });
  return parts;
}

template <typename Kind>
struct Quantizer {
  typename Kind::Lattice lattice;
  double inverse;
  double bound;
};

// Calls body(of), where of(i) is what make() gives for the channel of value i.
template <typename Make, typename Body>
HARTLEY_INLINE auto with_channels(const GroupShape& shape, Make make, Body body) {
  if (shape.channels == 1) return body([only = make(0)](Index) { return only; });
  return body([=, rows = shape.rows](Index i) { return make(static_cast<uint32_t>(i) / rows); });
}

template <typename Kind>
HARTLEY_INLINE auto quantizers_of(Kind kind, Lattices lattices) {
  return [=](Index channel) {
    const uint32_t step = lattices.steps[channel];
    return Quantizer<Kind>{kind.lattice(lattices.origins.get(channel), step),
                           1 / kind.step_of(step), lattices.bounds[channel]};
  };
}

// Returns whether any sample is an exception.
template <typename Team, typename Kind, typename Word>
HARTLEY_STAGE bool take_steps(Team& team, Kind kind, const GroupShape& shape, const Word* words,
                              Lattices lattices, uint32_t* steps) {
  return 0 != with_channels(shape, quantizers_of(kind, lattices), [&](auto of) {
           return team.map(
               shape.values(), [=](Index i) { return Team::read_on(words + i); },
               [=](Index i, Word word) {
                 const auto [lattice, inverse, bound] = of(i);
                 const uint32_t n = steps[i] = lattice.nearest(word, inverse);
                 return uint32_t{!lattice.holds(word, lattice.point(n), bound)};
               });
         });
}

// Lists the samples that their points miss, and how far each is from its point.
template <typename Team, typename Kind, typename Word>
HARTLEY_STAGE uint32_t find_misses(Team& team, const Space& space, Kind kind,
                                   const GroupShape& shape, const Word* words, Lattices lattices,
                                   const uint32_t* steps, Exceptions<Word> misses) {
  const auto make = quantizers_of(kind, lattices);
  const uint32_t count = with_channels(shape, make, [&](auto of) {
    const auto is_missed = [=](Index i) {
      const auto own = of(i);
      return !own.lattice.holds(words[i], own.lattice.point(steps[i]), own.bound);
    };
    return select(team, space, shape.values(), is_missed, misses.places);
  });
  team.each(0, count, [=, rows = shape.rows](Index k) {
    const uint32_t i = misses.places[k];
    misses.distances.put(k, ordered(words[i], Kind::kAreFloats) -
                                ordered(make(i / rows).lattice.point(steps[i]), Kind::kAreFloats));
  });
  return count;
}

template <typename Team, typename Kind, typename Word>
HARTLEY_STAGE void put_points(Team& team, Kind kind, const GroupShape& shape, Lattices lattices,
                              const uint32_t* steps, Word* words) {
  const auto make = [=](Index channel) {
    return kind.lattice(lattices.origins.get(channel), lattices.steps[channel]);
  };
  with_channels(shape, make, [&](auto of) {
    team.map(
        shape.values(), [=](Index i) { return Team::read_on(steps + i); },
        [=](Index i, uint32_t n) {
          words[i] = of(i).point(n);
          return 0U;
        });
  });
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
