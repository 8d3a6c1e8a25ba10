#include "proto/convert_history.h"

#include "kernels/core/error.h"

namespace hartley {
namespace {

static_assert(static_cast<int>(ListedRule::Source::kApi) == v1::RULE_SOURCE_API);
static_assert(static_cast<int>(Watch::State::kIdle) == v1::WATCH_STATE_IDLE);
static_assert(static_cast<int>(Alert::Cause::kSilenceEnded) == v1::ALERT_CAUSE_SILENCE_ENDED);

template <typename Field>
auto list_of(const Field& field) {
  return std::vector<typename Field::value_type>(field.begin(), field.end());
}

template <typename Item, typename Field>
void put_list(const std::vector<Item>& items, Field* out) {
  out->Add(items.begin(), items.end());
}

template <typename T>
std::optional<T> given(bool is_present, T value) {
  return is_present ? std::optional(value) : std::nullopt;
}

// For the messages that have a start and an end.
template <typename Message>
void put_range(const Position& from, const Position& to, Message& out) {
  if (from.offset || from.time) to_proto(from, *out.mutable_start());
  if (to.offset || to.time) to_proto(to, *out.mutable_end());
}

}  // namespace

void to_proto(const Query& query, v1::QueryRequest& out) {
  out.set_stream(query.stream);
  out.mutable_labels()->insert(query.labels.begin(), query.labels.end());
  put_range(query.from, query.to, out);
  put_list(query.channels, out.mutable_channels());
  put_list(query.channel_names, out.mutable_channel_names());
  out.set_samples(query.samples);
  put_list(query.measures, out.mutable_measures());
  to_proto(query.trial, *out.mutable_trial());
  if (query.step_rows != 0) out.set_step_rows(query.step_rows);
  if (query.step_time.count() != 0) out.set_step_time(query.step_time.count());
  if (query.points != 0) out.set_points(query.points);
}

Result<Query> from_proto(const v1::QueryRequest& message) {
  if (message.resolution_case() != v1::QueryRequest::RESOLUTION_NOT_SET &&
      message.step_rows() == 0 && message.step_time() == 0 && message.points() == 0)
    return error(Code::kUsage, "a step, or a count of points, must be above 0");
  return Query{message.stream(),
               {message.labels().begin(), message.labels().end()},
               from_proto(message.start()),
               from_proto(message.end()),
               list_of(message.channels()),
               list_of(message.channel_names()),
               message.samples(),
               list_of(message.measures()),
               from_proto(message.trial()),
               message.step_rows(),
               std::chrono::nanoseconds(message.step_time()),
               message.points()};
}

void to_proto(const Series& series, v1::Series& out) {
  out.set_stream(series.stream);
  out.set_stream_id(series.stream_id);
  out.set_measure(series.measure);
  out.set_window(series.window);
  out.set_hop(series.hop);
  put_list(series.channels, out.mutable_channels());
  put_list(series.channel_names, out.mutable_channel_names());
  out.set_width(series.width);
  out.set_step_rows(series.step_rows);
  put_list(series.offsets, out.mutable_offsets());
  put_list(series.counts, out.mutable_counts());
  put_list(series.times, out.mutable_times());
  put_list(series.last_times, out.mutable_last_times());
  put_list(series.mean, out.mutable_mean());
  put_list(series.min, out.mutable_min());
  put_list(series.max, out.mutable_max());
  to_proto(series.gaps, *out.mutable_gaps());
  out.set_spec(series.spec);
  out.set_continues(series.continues);
  out.set_approximate(series.approximate);
}

Result<Series> from_proto(const v1::Series& message) {
  Series series{message.stream(),
                message.stream_id(),
                message.measure(),
                message.window(),
                message.hop(),
                list_of(message.channels()),
                list_of(message.channel_names()),
                message.width(),
                message.step_rows(),
                list_of(message.offsets()),
                list_of(message.counts()),
                list_of(message.times()),
                list_of(message.last_times()),
                list_of(message.mean()),
                list_of(message.min()),
                list_of(message.max()),
                from_proto(message.gaps()),
                message.spec(),
                message.continues(),
                message.approximate()};
  const size_t points = series.offsets.size();
  const size_t steps = series.counts.empty() ? 0 : points;
  if (series.channel_names.size() != series.channels.size() || series.counts.size() != steps ||
      (!series.times.empty() && series.times.size() != points) ||
      series.last_times.size() != (series.times.empty() ? 0 : steps) ||
      series.mean.size() != points * series.values_per_point() ||
      series.min.size() != steps * series.values_per_point() ||
      series.max.size() != series.min.size())
    return error(Code::kInvalid, "the daemon sent a series of the wrong size");
  return series;
}

void to_proto(const Annotation& annotation, v1::Annotation& out) {
  out.set_id(annotation.id);
  out.set_first_offset(annotation.first.value);
  out.set_end_offset(annotation.end.value);
  out.set_label(annotation.label);
  if (annotation.channel) out.set_channel(*annotation.channel);
  if (annotation.time) out.set_time(*annotation.time);
  if (annotation.last_time) out.set_last_time(*annotation.last_time);
}

Annotation from_proto(const v1::Annotation& message) {
  return {RowOffset(message.first_offset()),
          RowOffset(message.end_offset()),
          message.label(),
          given(message.has_channel(), message.channel()),
          message.id(),
          given(message.has_time(), message.time()),
          given(message.has_last_time(), message.last_time())};
}

void to_proto(const NewAnnotation& annotation, v1::NewAnnotation& out) {
  put_range(annotation.from, annotation.to, out);
  out.set_label(annotation.label);
  if (annotation.channel) out.set_channel(*annotation.channel);
}

NewAnnotation from_proto(const v1::NewAnnotation& message) {
  return {from_proto(message.start()), from_proto(message.end()), message.label(),
          given(message.has_channel(), message.channel())};
}

void to_proto(const Rule& rule, v1::Rule& out) {
  out.set_name(rule.name);
  out.set_match(rule.match);
  out.mutable_labels()->insert(rule.labels.begin(), rule.labels.end());
  put_list(rule.channels, out.mutable_channels());
  put_list(rule.measures, out.mutable_measures());
  out.set_above(rule.above);
  out.set_below(rule.below);
  out.set_away(rule.away);
  out.set_inclusive(rule.inclusive);
  out.set_silent(rule.silent);
  out.set_fire_after(rule.fire_after);
  out.set_clear_after(rule.clear_after);
  out.set_hysteresis(rule.hysteresis);
  out.set_learn(rule.learn);
  out.set_hold(rule.hold);
  out.set_disabled(rule.disabled);
}

Rule from_proto(const v1::Rule& message) {
  return {message.name(),
          message.match(),
          {message.labels().begin(), message.labels().end()},
          list_of(message.channels()),
          list_of(message.measures()),
          message.above(),
          message.below(),
          message.away(),
          message.inclusive(),
          message.silent(),
          message.fire_after(),
          message.clear_after(),
          message.hysteresis(),
          message.learn(),
          message.hold(),
          message.disabled()};
}

void to_proto(const ListedRule& listed, v1::ListedRule& out) {
  to_proto(listed.rule, *out.mutable_rule());
  out.set_source(static_cast<v1::RuleSource>(listed.source));
}

ListedRule from_proto(const v1::ListedRule& message) {
  return {from_proto(message.rule()), static_cast<ListedRule::Source>(message.source())};
}

void to_proto(const RuleOutcome& outcome, v1::SetRuleResponse& out) {
  out.set_working_streams(outcome.working_streams);
  out.set_idle_streams(outcome.idle_streams);
  out.set_problem(outcome.problem);
  if (outcome.replaced) to_proto(*outcome.replaced, *out.mutable_replaced());
}

RuleOutcome from_proto(const v1::SetRuleResponse& message) {
  return {message.working_streams(), message.idle_streams(), message.problem(),
          given(message.has_replaced(), from_proto(message.replaced()))};
}

void to_proto(const Alert& alert, v1::Alert& out) {
  out.set_stream(alert.stream);
  out.set_stream_id(alert.stream_id);
  out.set_number(alert.number);
  out.set_rule(alert.rule);
  out.set_state(alert.is_firing ? v1::ALERT_STATE_FIRING : v1::ALERT_STATE_CLEARED);
  if (alert.channel) out.set_channel(*alert.channel);
  out.set_channel_name(alert.channel_name);
  out.set_measure(alert.measure);
  out.set_first_offset(alert.first.value);
  out.set_end_offset(alert.end.value);
  if (alert.time) out.set_time(*alert.time);
  out.set_since_offset(alert.since.value);
  if (alert.since_time) out.set_since_time(*alert.since_time);
  if (alert.value) out.set_value(*alert.value);
  if (alert.level) out.set_level(*alert.level);
  out.set_raise_time(alert.raised);
  out.set_silenced(alert.is_silenced);
  out.set_reason(alert.reason);
  out.set_hold(alert.hold);
  out.set_cause(static_cast<v1::AlertCause>(alert.cause));
}

Alert from_proto(const v1::Alert& message) {
  return {message.stream(),
          message.stream_id(),
          message.number(),
          message.rule(),
          message.state() == v1::ALERT_STATE_FIRING,
          given(message.has_channel(), message.channel()),
          message.channel_name(),
          message.measure(),
          RowOffset(message.first_offset()),
          RowOffset(message.end_offset()),
          given(message.has_time(), message.time()),
          RowOffset(message.since_offset()),
          given(message.has_since_time(), message.since_time()),
          given(message.has_value(), message.value()),
          given(message.has_level(), message.level()),
          message.raise_time(),
          message.silenced(),
          message.reason(),
          message.hold(),
          static_cast<Alert::Cause>(message.cause())};
}

void to_proto(const Baseline& baseline, v1::Baseline& out) {
  out.set_first_offset(baseline.first.value);
  out.set_end_offset(baseline.end.value);
  out.set_windows(baseline.windows);
  put_list(baseline.least, out.mutable_least());
  put_list(baseline.greatest, out.mutable_greatest());
  put_list(baseline.mean, out.mutable_mean());
  put_list(baseline.deviation, out.mutable_std());
}

Baseline from_proto(const v1::Baseline& message) {
  return {RowOffset(message.first_offset()),
          RowOffset(message.end_offset()),
          message.windows(),
          list_of(message.least()),
          list_of(message.greatest()),
          list_of(message.mean()),
          list_of(message.std())};
}

void to_proto(const Watch& watch, v1::Watch& out) {
  out.set_rule(watch.rule);
  out.set_measure(watch.measure);
  out.set_state(static_cast<v1::WatchState>(watch.state));
  out.set_problem(watch.problem);
  out.set_learn(watch.learn);
  if (watch.baseline) to_proto(*watch.baseline, *out.mutable_baseline());
  out.set_learned_windows(watch.learned_windows);
  put_list(watch.above, out.mutable_above());
  put_list(watch.below, out.mutable_below());
}

Watch from_proto(const v1::Watch& message) {
  Watch watch{message.rule(),
              message.measure(),
              static_cast<Watch::State>(message.state()),
              message.problem(),
              message.learn(),
              {},
              message.learned_windows(),
              list_of(message.above()),
              list_of(message.below())};
  if (message.has_baseline()) watch.baseline = from_proto(message.baseline());
  return watch;
}

void to_proto(const RuleTest& test, v1::TestRulesRequest& out) {
  out.set_stream(test.stream);
  to_proto(test.rules, *out.mutable_rules());
  out.set_learn(test.learn);
  put_range(test.from, test.to, out);
}

RuleTest from_proto(const v1::TestRulesRequest& message) {
  return {message.stream(), from_proto(message.rules()), message.learn(),
          from_proto(message.start()), from_proto(message.end())};
}

void to_proto(const Silence& silence, v1::Silence& out) {
  out.set_name(silence.name);
  out.set_match(silence.match);
  out.set_rule(silence.rule);
  out.set_channel(silence.channel);
  out.set_end_time(silence.until);
  out.set_comment(silence.comment);
}

Silence from_proto(const v1::Silence& message) {
  return {message.name(),    message.match(),    message.rule(),
          message.channel(), message.end_time(), message.comment()};
}

}  // namespace hartley
