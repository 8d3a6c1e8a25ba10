#include "daemon/history/query.h"

#include <algorithm>
#include <numeric>

#include "daemon/history/measure_stored.h"
#include "engine/pipeline.h"
#include "formats/description.h"

namespace hartley {
namespace {

constexpr uint32_t kMostPoints = 1'000'000;
constexpr size_t kMostQueriedNames = 256;
// So that a point with its min and max fits in a message.
constexpr size_t kMostStepValues = size_t{1} << 17;
constexpr uint64_t kPoolBytesPerTrialByte = 32;

// The least step from `ideal` up that whole cells fill, unless it is so short that reading is
// quick.
uint64_t round_step(uint64_t ideal, uint64_t unit, uint64_t cell) {
  if (ideal < cell / 2) return round_up(ideal, unit);
  while (ideal / kCellGrowth >= 2 * cell) cell *= kCellGrowth;
  return round_up(ideal, cell);
}

// 0 if every row or window fits.
uint64_t step_for(uint32_t points, RowOffset first, RowOffset end, uint64_t unit, uint64_t cell) {
  if (first >= end || ceil_div(end - first, unit) <= points) return 0;
  const uint64_t step = round_step(ceil_div(end - first, points), unit, cell);
  // Steps start at their multiples, which can take one more.
  if (ceil_div(end.value, step) - first.value / step <= points) return step;
  return round_step(points > 1 ? ceil_div(end - first, points - 1) : end.value, unit, cell);
}

Status check_query(const Query& query) {
  if (query.points > kMostPoints)
    return error(Code::kLimit, "at most {} points may be asked for", kMostPoints);
  if (query.step_time < Duration() || query.step_rows > RowOffset::max().value)
    return error(Code::kUsage, "a step must be from 1 to 2^63 rows or ns");
  if (query.measures.size() > kMostQueriedNames || query.trial.specs.size() > kMostMeasures) {
    return error(Code::kLimit, "at most {} measures may be named, and {} tried", kMostQueriedNames,
                 kMostMeasures);
  }
  if (query.channels.size() + query.channel_names.size() > kMaxChannels)
    return error(Code::kLimit, "at most {} channels may be named", kMaxChannels);
  for (const std::string& name : query.channel_names) HARTLEY_TRY(check_pattern(name));
  if (query.trial.specs.empty() && !(query.trial.window.empty() && query.trial.hop.empty()))
    return error(Code::kUsage, "a window or a hop needs a measure to try");
  return {};
}

class StreamQuery {
 public:
  StreamQuery(const Reading& reading, const Query& query, const TakeSeries& emit)
      : reading_(reading),
        stream_(reading.stream),
        description_(stream_.description()),
        query_(query),
        emit_(emit) {}

  // Fails if the stream lacks what is asked for. Unless `is_strict`, one measure is enough.
  Status plan(bool is_strict) {
    HARTLEY_ASSIGN(range_, RowRange::between(query_.from, query_.to, stream_));
    if (query_.step_time > Duration()) HARTLEY_TRY(check_position({.time = 0}, stream_));
    head_ = {stream_.name(), to_string(stream_.id())};
    HARTLEY_ASSIGN(head_.channels,
                   choose_channels(description_, query_.channels, query_.channel_names));
    for (const uint32_t c : head_.channels)
      head_.channel_names.push_back(description_.channel_name(c));

    const auto measures = stream_.standing().measures;
    std::set<std::string_view> taken;
    for (const std::string& name : query_.measures) {
      bool is_known = name == "*" || !is_strict;
      for (const StreamMeasure& measure : *measures) {
        if (name != "*" && !answers_to(measure, name, description_.clock)) continue;
        is_known = true;
        StreamMeasures lineage = lineage_of(*measures, measure);
        if (taken.insert(measure.full_spec).second && !lineage.empty())
          stored_.push_back(std::move(lineage));
      }
      if (is_known) continue;
      return error(Code::kNotFound,
                   "stream '{}' has no measure called {}; try it once, or add it with a backfill",
                   stream_.name(), quoted_text(name));
    }
    return {};
  }

  Status run() {
    HARTLEY_ASSIGN(const auto tried,
                   parse_measures(query_.trial.specs,
                                  {description_.clock, query_.trial.window, query_.trial.hop}));
    for (const MeasureSpec& spec : tried) HARTLEY_TRY(Pipeline::check_results(description_, spec));
    if (query_.samples || (query_.measures.empty() && tried.empty())) HARTLEY_TRY(give_samples());
    for (const StreamMeasures& lineage : stored_) HARTLEY_TRY(give_stored(lineage));
    for (const MeasureSpec& spec : tried) HARTLEY_TRY(give_tried(spec));
    return {};
  }

 private:
  using Walk = std::function<Status(const RowRange&, Gatherer&)>;
  // Of the rows or windows that start from the first offset up to the second.
  using IsApproximate = std::function<bool(RowOffset, RowOffset)>;

  // With no start, what has expired before the first that is left is no gap.
  RowRange range_of(SeriesId series, RowOffset born) const {
    RowRange range = range_;
    range.end = std::min(range.end, stream_.standing().accepted);
    const auto gone = reading_.services.store.absence(stream_.id(), series, born);
    if (!query_.from.offset && !query_.from.time && gone && !gone->is_lost && gone->first <= born)
      born = gone->end;
    range.first = std::max(range.first, born);
    return range;
  }

  Status give_samples() {
    const bool has_all = query_.channels.empty() && query_.channel_names.empty();
    return give(
        head_, range_of(kSamples, RowOffset()), outline_samples(),
        [&](const RowRange& range, Gatherer& gatherer) {
          return walk_samples(reading_, has_all ? std::vector<uint32_t>() : head_.channels, range,
                              gatherer);
        },
        from_lossy_rows(1));
  }

  Status give_stored(const StreamMeasures& lineage) {
    const Walk walk = [&](const RowRange& range, Gatherer& gatherer) {
      return walk_results(reading_, lineage, range, gatherer);
    };
    RowRange range = range_of(lineage.front().id, lineage.front().born);
    range.end = std::min(range.end, lineage.back().end());
    return give(head_of(lineage.front()), range, walk, walk, [&](RowOffset first, RowOffset last) {
      return std::ranges::any_of(lineage, [&](const StreamMeasure& measure) {
        return stream_.has_approximate_results(measure.id, first, last);
      });
    });
  }

  Status give_tried(const MeasureSpec& spec) {
    return give(
        head_of(spec), range_of(kSamples, RowOffset()), outline_samples(),
        [&](const RowRange& range, Gatherer& gatherer) {
          return walk_trial(reading_, spec, range, gatherer);
        },
        from_lossy_rows(spec.window));
  }

  IsApproximate from_lossy_rows(uint64_t window) const {
    return [this, window](RowOffset first, RowOffset last) {
      return stream_.has_lossy_rows(first, last + window);
    };
  }

  // No row or window of the part starts after this.
  RowOffset last_start(const Series& part, const RowRange& range) const {
    RowOffset end(part.offsets.back() + 1);
    if (part.step_rows > 0) end = RowOffset(round_up(end.value, part.step_rows));
    if (query_.step_time > Duration()) end = range.end;
    return RowOffset(std::min(end, range.end).value - 1);
  }

  Walk outline_samples() const {
    return [this](const RowRange& range, Gatherer& gatherer) {
      return walk_samples(reading_, {0}, range, gatherer);
    };
  }

  Series head_of(const MeasureSpec& spec) const {
    Series head = head_;
    head.measure = spec.label();
    head.spec = spec.text();
    head.window = spec.window;
    head.hop = spec.hop;
    head.width = spec.measure->width();
    return head;
  }

  Status give(Series head, const RowRange& range, const Walk& outline, const Walk& walk,
              const IsApproximate& is_approximate) {
    head.step_rows = query_.step_rows;
    if (query_.points > 0) {
      Outline found;
      if (range.is_timed()) HARTLEY_TRY(outline(range, found));
      head.step_rows =
          step_for(query_.points, range.is_timed() ? found.first : range.first,
                   range.is_timed() ? found.end : range.end, std::max<uint64_t>(head.hop, 1),
                   head.hop == 0 ? kCellRows : kCellWindows * head.hop);
    }
    if ((head.step_rows > 0 || query_.step_time > Duration()) &&
        head.values_per_point() > kMostStepValues) {
      return error(Code::kLimit, "a step has {} values, and the limit is {}; choose fewer channels",
                   head.values_per_point(), kMostStepValues);
    }
    const TakeSeries emit = [&](const Series& part) {
      if (part.offsets.empty() ||
          !is_approximate(RowOffset(part.offsets[0]), last_start(part, range)))
        return emit_(part);
      Series marked = part;
      marked.approximate = true;
      return emit_(marked);
    };
    Steps steps(description_, std::move(head), query_.step_time, emit);
    HARTLEY_TRY(walk(range, steps));
    return steps.finish();
  }

  const Reading reading_;
  const Stream& stream_;
  const Description& description_;
  const Query& query_;
  const TakeSeries& emit_;
  RowRange range_;
  Series head_;
  std::vector<StreamMeasures> stored_;
};

}  // namespace

Result<std::vector<uint32_t>> choose_channels(const Description& description,
                                              std::vector<uint32_t> indexes,
                                              std::span<const std::string> patterns) {
  if (indexes.empty() && patterns.empty()) {
    indexes.resize(description.channel_count());
    std::iota(indexes.begin(), indexes.end(), 0);
  }
  std::vector<bool> is_chosen(description.channel_count());
  for (const uint32_t index : indexes) {
    if (index >= is_chosen.size()) {
      return error(Code::kUsage, "{} has no channel {}; its last is {}",
                   description.name.empty() ? "the input" : "stream '" + description.name + "'",
                   index, is_chosen.size() - 1);
    }
    is_chosen[index] = true;
  }
  const std::vector<std::string> names =
      patterns.empty() ? std::vector<std::string>() : channel_names(description);
  for (const std::string& pattern : patterns) {
    bool is_found = false;
    for (uint32_t c = 0; c < names.size(); ++c) {
      if (!matches_pattern(pattern, names[c])) continue;
      if (!is_chosen[c]) indexes.push_back(c);
      is_chosen[c] = is_found = true;
    }
    if (is_found) continue;
    return error(Code::kUsage, "stream '{}' has no channel called {}", description.name,
                 quoted_text(pattern));
  }
  if (indexes.size() <= is_chosen.size()) return indexes;
  return error(Code::kUsage, "more channels are asked for than stream '{}' has", description.name);
}

Status walk_trial(const Reading& reading, const MeasureSpec& spec, RowRange range,
                  Gatherer& gatherer) {
  const uint64_t bytes = uint64_t{spec.window} * reading.stream.description().row_bytes();
  const uint64_t most = reading.services.config.pool_bytes / kPoolBytesPerTrialByte;
  if (bytes > most) {
    return error(Code::kLimit,
                 "a window of {} is too large to try, where the limit is {}; shorten it, or raise "
                 "memory.pool",
                 format_size(bytes), format_size(most));
  }
  const Budget::Share slot = reading.services.trials.hold(1);
  if (reading.services.trials.is_spent()) {
    return error(Code::kLimit, "{} measures are being tried already; wait for one to end",
                 Services::kMostTrials);
  }
  if (range.is_timed()) {
    Outline rows;
    HARTLEY_TRY(walk_samples(reading, {0}, range, rows));
    range = {rows.first, rows.end, range.times};
  }
  const RowOffset accepted = reading.stream.standing().accepted;
  if (range.first >= std::min(range.end, accepted)) return {};
  return measure_stored(reading,
                        {{{0, spec}},
                         range.first,
                         std::min(std::min(range.end, accepted) + (spec.window - 1), accepted),
                         [&](const ResultBlock& block) {
                           for (uint32_t k = 0; k < block.windows; ++k) {
                             if (!range.is_timed() || range.times.contains(block.times[k]))
                               HARTLEY_TRY(gatherer.take(block, k));
                           }
                           return Status();
                         },
                         [&](const Gap& gap) { return gatherer.take(gap); }});
}

Status run_query(const Call& call, const Query& query, const TakeSeries& emit) {
  HARTLEY_TRY(check_query(query));
  const bool by_pattern = query.stream.empty() || is_pattern(query.stream);
  if (!by_pattern) HARTLEY_TRY(call.find(Right::kRead, query.stream).status());
  HARTLEY_ASSIGN(const std::vector<StreamPtr> streams, call.select(query.stream, query.labels));
  Status unfit;
  bool has_any = false;
  for (const StreamPtr& stream : streams) {
    const auto check = [&] {
      HARTLEY_TRY(call.check());
      HARTLEY_TRY(stream->standing().ended);
      return call.caller.may(Right::kRead, stream->name());
    };
    StreamQuery own({call.services(), *stream, check}, query, emit);
    if (const Status planned = own.plan(!by_pattern); !planned.ok()) {
      unfit = planned;
      continue;
    }
    has_any = true;
    Status status = own.run();
    // A pattern passes over a stream that is deleted, but not one that has moved.
    if (!status.ok() && (!by_pattern || stream->standing().ended.code() != Code::kNotFound))
      return status;
  }
  return has_any ? Status() : unfit;
}

}  // namespace hartley
