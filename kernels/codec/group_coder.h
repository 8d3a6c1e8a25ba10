// A group's values, exactly, through a value map to planes. docs/format.md has the layout.
#pragma once

#include "kernels/codec/shaped.h"
#include "kernels/codec/stages/dictionary.h"
#include "kernels/codec/stages/grid.h"
#include "kernels/codec/stages/repeats.h"
#include "kernels/codec/stages/unit_fit.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// The steps of `quantize` lie where `grid` would put its planes. Only samples go on to the host.
enum class Role : uint8_t { kSamples, kRival, kSteps };

// What is beside the values has little to gain from a search.
HARTLEY_INLINE Stages stages_for_extras(Stages chain) {
  if (!chain.chooses()) return {.coder = chain.coder};
  return {chain.effort == Effort::kMax ? Effort::kMax : Effort::kFast, chain.coder};
}
// Likewise, for extras that rise.
HARTLEY_INLINE Stages stages_for_rising(Stages chain) {
  chain = stages_for_extras(chain);
  chain.deltas = chain.chooses() ? 0 : 1;
  return chain;
}

template <typename Team, typename Word>
class GroupEncoder {
 public:
  HARTLEY_TEAM GroupEncoder(Team& team, const Space& space, const GroupShape& shape,
                            const Word* words, Stages chain, Shaper shaper = {})
      : team_(team),
        space_(space),
        words_(words),
        count_(shape.values()),
        rows_(shape.rows),
        type_(shape.type),
        chain_(chain),
        shaper_(shaper) {}

  // If it does not fit, it gives one byte more than the room.
  HARTLEY_STAGE EncodedGroup encode(uint8_t* to, uint32_t room, Role role = Role::kSamples) {
    constexpr uint32_t kLeastWorthMore = 64;
    Writer best{to, room, team_.leads()};
    fit_unit();
    // A transform works on the values' sizes, which a map that a preset chose would lose.
    const bool searches = chain_.effort >= Effort::kDefault && shaper_.shaping.stage == Stage::kRaw;
    if (searches && chain_.effort == Effort::kDefault) spread_ = spread();
    const bool is_gappy = spread_ == Spread::kGappy;
    const bool is_listed =
        (chain_.dictionary || is_gappy) && by_dictionary(best, is_gappy ? count_ * 2 / 3 : count_);
    if (!is_listed && !(chain_.map == Stage::kGrid && on_grid(best))) by_digits(best);
    // A short dictionary of floats costs too little to be worth comparing.
    tries_digits_ = is_listed && (entries_ > count_ / 3 || !is_float(type_));
    EncodedGroup encoded{least(best.size, 1 + room)};
    if (searches && encoded.bytes > kLeastWorthMore) look_further(encoded, to, role, is_listed);
    return encoded;
  }

  // Whether the values are floats that count in a coarser unit than this.
  HARTLEY_TEAM bool has_unit_over(double step) {
    fit_unit();
    return fit_.pays && Decimal<uint64_t>(fit_.unit).step > step;
  }

 private:
  static constexpr uint32_t kPlanes = Planes<Word>::kCount;

  HARTLEY_TEAM bool names_unit() const {
    return chain_.map == Stage::kDecimal || chain_.map == Stage::kScale;
  }

  HARTLEY_STAGE void fit_unit() {
    if constexpr (sizeof(Word) >= 4) {
      if (!is_float(type_) || !(chain_.chooses() || names_unit())) return;
      const uint32_t samples = chain_.effort == Effort::kMax    ? 256
                               : chain_.effort == Effort::kFast ? 32
                                                                : 64;
      fit_ = UnitFitter<Team, Word>(team_, space_, words_, count_, samples)
                 .fit(chain_.effort >= Effort::kDefault || chain_.map == Stage::kScale);
    }
  }

  HARTLEY_STAGE void look_further(EncodedGroup& encoded, uint8_t* to, Role role, bool is_listed) {
    const bool max = chain_.effort == Effort::kMax;
    const auto consider = [&](auto encode) {
      Writer other{space_.output, encoded.bytes - 1 - encoded.bytes / 128, team_.leads()};
      if (!encode(other) || !other.fits()) return;
      encoded.bytes = other.size;
      team_.copy(1, [=](Index) { return Copy{other.data, to, other.size}; });
    };
    if (role != Role::kSteps) consider([&](Writer& out) { return on_grid(out); });

    if (max) {
      // With no gaps to close, it pays only if its entries are few for the bits that a value takes.
      const uint32_t few = 4U << least(8 * encoded.bytes / count_, 16U);
      const uint32_t most =
          least(count_ * 2 / 3, is_float(type_) || spread() == Spread::kGappy ? count_ : few);
      consider([&](Writer& out) { return by_dictionary(out, most); });
    }
    if (tries_digits_ && quick_digits() < encoded.bytes + encoded.bytes / 8)
      consider([&](Writer& out) { return by_digits(out); });
    if (shaper_.shaping.image.width > 0) {
      shaper_.shaping.stage = Stage::kSpatial;
      consider(
          [&](Writer& out) { return is_listed ? by_dictionary(out, count_) : by_digits(out); });
    }
    if (spread_ == Spread::kDistinct || role != Role::kSamples) return;
    const uint32_t probed =
        max ? count_ : least(least(count_, 16384U), greatest(count_ / 2, 4096U));
    // In 256ths. With fewer repeats, zstd seldom wins by enough to repay its time, and less so
    // where little is left to win. Text wins by more than the probe sees.
    const bool may_be_text = sizeof(Word) == 1 && encoded.bytes > count_ / 4;
    if constexpr (sizeof(Word) == 1)
      encoded.repeats = max && may_be_text && is_text(team_, words_, count_);
    encoded.repeats =
        encoded.repeats ||
        share_repeated(team_, space_, words_, probed,
                       ceil_div<uint64_t>(uint64_t{encoded.bytes} * probed, count_)) >=
            (may_be_text                         ? 32U
             : max && encoded.bytes > count_ / 2 ? 64U
                                                 : 192U);
  }

  // The size that by_digits() comes to with no search.
  HARTLEY_TEAM uint32_t quick_digits() {
    GroupEncoder quick(team_, space_, {.type = type_, .rows = count_}, words_,
                       stages_for_extras(chain_));
    quick.fit_ = fit_;
    Writer out{space_.output, count_ * static_cast<uint32_t>(sizeof(Word)), team_.leads()};
    quick.by_digits(out);
    return out.size;
  }

  HARTLEY_STAGE Spread spread() {
    if constexpr (sizeof(Word) >= 4) {
      if (fit_.pays) {
        return spread_of(team_, space_, words_, count_,
                         [decimal = Decimal<Word>(fit_.unit)](Word word) {
                           return ordered(decimal.nearest(decimal.steps(word) + 1));
                         });
      }
    }
    // Gaps that are even are left to `multiple`.
    const Word step = is_float(type_) ? 1 : even_gap(team_, words_, count_);
    if (step == 0 || (sizeof(Word) == 1 && chain_.effort != Effort::kMax) ||
        (!is_float(type_) && moves_by(team_, words_, count_, step))) {
      return Spread::kDense;
    }
    return spread_of(team_, space_, words_, count_,
                     [step](Word word) { return static_cast<Word>(word + step); });
  }

  HARTLEY_TEAM void put_values(Source plane, const Shaper& shaper, Writer& out) {
    if (shaper.shaping.stage == Stage::kRaw)
      return encode_plane(team_, space_, plane, rows_, chain_, out);
    encode_shaped(team_, space_, plane, rows_, shaper, chain_, out);
  }
  // With no count, they are the values' own planes, and otherwise so many extras.
  HARTLEY_TEAM void put(Planes<Word> planes, Writer& out, uint32_t extras = 0) {
    HARTLEY_ROLLED
    for (uint32_t i = 0; i < kPlanes; ++i) {
      if (const uint32_t* plane = i == 0 ? planes.low : planes.high; plane != nullptr) {
        extras == 0
            ? put_values({plane, count_}, shaper_, out)
            : encode_plane(team_, space_, {plane, extras}, extras == count_ ? rows_ : extras,
                           stages_for_extras(chain_), out);
      } else {
        write_constant(i == 0 ? planes.first_low : planes.first_high, out);
      }
    }
  }

  // By `decimal`, `scale` or `wide_delta`, or with no map.
  HARTLEY_STAGE bool by_digits(Writer& out) {
    if constexpr (sizeof(Word) >= 4) {
      if (is_float(type_) && (fit_.pays || names_unit())) return by_decimals(out);
    }
    if constexpr (sizeof(Word) == 8) {
      Planes<Word> planes = split_plainly(team_, space_, words_, count_, is_float(type_));
      if (!is_float(type_) && count_ > 1 &&
          (chain_.chooses() ? planes.high != nullptr : chain_.map == Stage::kWideDelta)) {
        const uint64_t before = 2 * words_[0] - words_[1];
        out.stage(Stage::kWideDelta, [&] { out.varint(before); });
        planes = split_deltas(team_, space_, words_, count_, before);
      }
      put(planes, out);
    } else {
      put_values({words_, count_, sizeof(Word), is_float(type_)}, shaper_, out);
    }
    return true;
  }

  HARTLEY_TEAM bool by_decimals(Writer& out) {
    const Decimal<Word> decimal(fit_.unit);
    const Planes<Word> steps = split_steps(team_, space_, words_, count_, decimal);
    const auto exceptions = Exceptions<Word>::in(space_, count_flags(team_, space_.flags, count_));
    const bool are_few = exceptions.count <= exceptions.most_in(count_);
    out.stage(decimal.divides ? Stage::kDecimal : Stage::kScale, [&] {
      out.varint(decimal.divides ? fit_.unit.exponent : std::bit_cast<uint64_t>(fit_.unit.scale));
      out.varint(are_few ? 1 + exceptions.count : 0);
    });
    if (are_few) list_flags(team_, space_.flags, count_, exceptions.places);
    put(steps, out);
    if (!are_few) {
      put(split_distances(team_, Planes<Word>::in(space_, kPlanes), count_, decimal,
                          [words = words_](Index i) { return Team::read_on(words + i); }),
          out, count_);
    } else if (const uint32_t few = exceptions.count; few > 0) {
      encode_plane(team_, space_, {exceptions.places, few}, few, stages_for_rising(chain_), out);
      put(split_distances(team_, exceptions.distances, few, decimal,
                          [=, words = words_](Index k) { return words[exceptions.places[k]]; }),
          out, few);
    }
    return true;
  }

  // These two return false, with nothing written, if their map does not suit the group.
  HARTLEY_STAGE bool by_dictionary(Writer& out, uint32_t most) {
    const uint32_t entries = entries_ =
        most == 0
            ? 0
            : build_dictionary(team_, space_, words_, count_, type_, least(most, kMostEntries));
    if (entries == 0) return false;
    out.stage(Stage::kDictionary, [&] { out.varint(entries); });
    put_values({space_.places, count_, sizeof(uint16_t)}, {shaper_.shaping}, out);
    GroupEncoder listed(team_, space_, {.type = type_, .rows = entries}, space_.entries<Word>(),
                        stages_for_rising(chain_));
    listed.fit_ = fit_;
    return listed.by_digits(out);
  }

  HARTLEY_STAGE bool on_grid(Writer& out) {
    if constexpr (sizeof(Word) >= 4) {
      const Grid grid = is_float(type_) ? Grid() : find_grid(team_, space_, words_, count_);
      if (grid.step == 0) return false;
      out.stage(Stage::kGrid, [&] {
        out.varint(grid.origin);
        out.varint(grid.step);
      });
      put(split_on_grid(team_, space_, words_, count_, grid), out);
      encode_plane(team_, space_, {space_.planes[kPlanes], count_}, rows_, chain_, out);
    }
    return sizeof(Word) >= 4;
  }

  Team& team_;
  const Space& space_;
  const Word* const words_;
  const uint32_t count_;
  const uint32_t rows_;
  const SampleType type_;
  const Stages chain_;
  Shaper shaper_;
  UnitFit fit_;
  Spread spread_ = Spread::kDense;
  uint32_t entries_ = 0;
  bool tries_digits_ = false;
};

// Returns those that are not constant.
template <typename Team, typename Word>
HARTLEY_TEAM Planes<Word> decode_planes(Team& team, const Space& space, Reader& in,
                                        Planes<Word> planes, uint32_t count) {
  const auto decode = [&](uint32_t*& plane, uint32_t& constant) {
    if (in.next_stage() != Stage::kConstant) return decode_shaped(team, space, in, {plane, count});
    team.note_plane(in.at);
    plane = nullptr;
    return read_constant(team, in, constant);
  };
  if (in.ok) decode(planes.low, planes.first_low);
  if (in.ok && planes.kCount == 2) decode(planes.high, planes.first_high);
  return planes;
}

template <typename Team, typename Word>
HARTLEY_TEAM void decode_decimals(Team& team, const Space& space, Reader& in, uint32_t count,
                                  Word* words) {
  const Stage id = in.next_stage();
  Unit unit;
  uint32_t listed = 0;  // One more than the exceptions, or 0 if every value has a distance.
  in.stage(team, id, [&] {
    unit = id == Stage::kDecimal ? Unit{in.number(kMostExponent)}
                                 : Unit{.scale = std::bit_cast<double>(in.varint())};
    in.require(id == Stage::kDecimal || Unit::is_scale(unit.scale));
    listed = in.number(1 + Exceptions<Word>::most_in(count));
  });
  const Planes<Word> steps = decode_planes(team, space, in, Planes<Word>::in(space, 0), count);
  const Planes<Word> distances =
      listed > 0 ? Planes<Word>()
                 : decode_planes(team, space, in, Planes<Word>::in(space, steps.kCount), count);
  if (in.ok) join_decimals(team, steps, distances, count, Decimal<Word>(unit), words);
  if (!in.ok || listed < 2) return;
  auto exceptions = Exceptions<Word>::in(space, listed - 1);
  decode_plane(team, space, in, {exceptions.places, exceptions.count});
  exceptions.distances = decode_planes(team, space, in, exceptions.distances, exceptions.count);
  in.require(in.ok && add_exceptions(team, exceptions, count, true, words));
}

// By any map but `dictionary`.
template <typename Team, typename Word>
HARTLEY_TEAM void decode_digits(Team& team, const Space& space, Reader& in, Role role, bool floats,
                                uint32_t count, Word* words) {
  constexpr uint32_t kPlanes = Planes<Word>::kCount;
  const auto first_planes = [&] {
    return decode_planes(team, space, in, Planes<Word>::in(space, 0), count);
  };
  if (floats && (in.next_stage() == Stage::kDecimal || in.next_stage() == Stage::kScale)) {
    if constexpr (sizeof(Word) >= 4) decode_decimals(team, space, in, count, words);
  } else if (Grid grid; sizeof(Word) >= 4 && !floats && role != Role::kSteps &&
                        in.stage(team, Stage::kGrid, [&] { grid = {in.varint(), in.number()}; })) {
    const Planes<Word> points = first_planes();
    if (in.ok && decode_plane(team, space, in, {space.planes[kPlanes], count}))
      join_on_grid(team, points, space.planes[kPlanes], count, grid, words);
  } else if constexpr (sizeof(Word) == 8) {
    uint64_t before = 0;
    const bool has_deltas =
        !floats && in.stage(team, Stage::kWideDelta, [&] { before = in.varint(); });
    const Planes<Word> planes = first_planes();
    if (in.ok && has_deltas) join_deltas(team, planes, count, before, words);
    if (in.ok && !has_deltas) join_plainly(team, planes, count, floats, words);
  } else if (in.ok) {
    decode_shaped(team, space, in, {words, count, sizeof(Word), floats});
  }
}

template <typename Team, typename Word>
HARTLEY_STAGE void decode_exact(Team& team, const Space& space, Reader& in, Role role, bool floats,
                                uint32_t count, Word* words) {
  uint32_t entries = 0;
  const bool is_listed =
      in.stage(team, Stage::kDictionary, [&] { entries = in.number(least(count, kMostEntries)); });
  if (is_listed && in.require(entries > 0))
    decode_shaped(team, space, in, {space.places, count, sizeof(uint16_t)});
  decode_digits(team, space, in, role, floats, is_listed ? entries : count,
                is_listed ? space.entries<Word>() : words);
  if (is_listed)
    in.require(in.ok && look_up(team, space.places, count, space.entries<Word>(), entries, words));
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
