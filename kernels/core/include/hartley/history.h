// What a daemon knows of a stream's past: series, annotations, rules and their alerts. The fields
// are those of history.proto and alerts.proto, which explain them.
#pragma once

#include "hartley/stream.h"

namespace hartley {

struct Query {
  std::string stream;  // A name or a pattern.
  Labels labels;
  Position from;
  Position to;
  std::vector<uint32_t> channels;
  std::vector<std::string> channel_names;

  // With none of these three, the samples.
  bool samples = false;
  std::vector<std::string> measures;  // Stored results. "*" is all.
  Measures trial;                     // Computed for this query alone.

  // At most one of these. With none, each row or window is a point.
  uint64_t step_rows = 0;
  std::chrono::nanoseconds step_time{};
  uint32_t points = 0;
};

// Some of the points of one stream's samples, or of one of its measures.
struct Series {
  std::string stream;
  std::string stream_id;
  std::string measure;  // Empty for the samples.
  uint64_t window = 0;
  uint64_t hop = 0;
  std::vector<uint32_t> channels;
  std::vector<std::string> channel_names;
  uint32_t width = 1;
  uint64_t step_rows = 0;

  // Without steps, `mean` has the values, and the counts, last times, min and max are empty.
  std::vector<uint64_t> offsets;
  std::vector<uint64_t> counts;
  std::vector<int64_t> times;
  std::vector<int64_t> last_times;
  std::vector<double> mean;  // By point, then by channel, `width` for each.
  std::vector<double> min;
  std::vector<double> max;
  std::vector<Gap> gaps;
  std::string spec;
  bool continues = false;    // It is more of the series before it.
  bool approximate = false;  // Some may come from rows that were stored with loss.

  size_t values_per_point() const { return channels.size() * width; }
};

// The rows [first, end), or an instant if that is empty.
struct Annotation {
  RowOffset first;
  RowOffset end;
  std::string label;
  std::optional<uint32_t> channel;
  // The daemon fills these in.
  std::string id;
  std::optional<int64_t> time;
  std::optional<int64_t> last_time;
};

struct NewAnnotation {
  Position from;
  Position to;  // Left out for an instant.
  std::string label;
  std::optional<uint32_t> channel;
};

struct Rule {
  std::string name;
  std::string match;
  Labels labels;
  std::vector<std::string> channels;
  std::vector<std::string> measures;

  std::string above;
  std::string below;
  std::string away;
  bool inclusive = false;
  std::string silent;

  std::string fire_after;
  std::string clear_after;
  std::string hysteresis;
  std::string learn;
  std::string hold;
  bool disabled = false;

  bool operator==(const Rule&) const = default;
};

struct ListedRule {
  enum class Source : uint8_t { kShipped = 1, kConfiguration, kApi };

  Rule rule;
  Source source = Source::kApi;
};

// A firing or a clearing.
struct Alert {
  enum class Cause : uint8_t {
    kData = 1,
    kRuleGone,
    kRuleChanged,
    kMeasureGone,
    kRelearned,
    kStreamDeleted,
    kSilenceEnded
  };

  std::string stream;
  std::string stream_id;
  uint64_t number = 0;
  std::string rule;
  bool is_firing = true;
  std::optional<uint32_t> channel;
  std::string channel_name;
  std::string measure;
  // The rows of the windows that brought the change, and the time of the first.
  RowOffset first;
  RowOffset end;
  std::optional<int64_t> time;
  // Where it began to fire.
  RowOffset since;
  std::optional<int64_t> since_time;
  std::optional<double> value;
  std::optional<double> level;
  int64_t raised = 0;  // By the daemon's wall clock.
  bool is_silenced = false;
  std::string reason;
  std::string hold;
  Cause cause = Cause::kData;
};

struct Baseline {
  RowOffset first;
  RowOffset end;
  uint64_t windows = 0;
  // By channel.
  std::vector<double> least;
  std::vector<double> greatest;
  std::vector<double> mean;
  std::vector<double> deviation;
};

// A rule at work on one measure of one stream.
struct Watch {
  enum class State : uint8_t { kLearning = 1, kWatching, kIdle };

  std::string rule;
  std::string measure;
  State state = State::kWatching;
  std::string problem;  // Why it is idle, or which channels it cannot judge.
  std::string learn;
  std::optional<Baseline> baseline;
  uint64_t learned_windows = 0;
  // By channel.
  std::vector<double> above;
  std::vector<double> below;
};

struct RuleOutcome {
  uint32_t working_streams = 0;
  uint32_t idle_streams = 0;
  std::string problem;  // On one of those.
  std::optional<Rule> replaced;
};

struct AlertListing {
  std::vector<Alert> alerts;
  uint32_t watched_streams = 0;
  uint32_t learning_streams = 0;
  uint32_t unwatched_streams = 0;
};

struct RuleListing {
  std::vector<ListedRule> rules;
  std::vector<Watch> watches;
};

struct RuleTest {
  std::string stream;
  std::vector<Rule> rules;  // With none, the stream's own.
  std::string learn;
  Position from;
  Position to;
};

struct Silence {
  std::string name;
  // Patterns. Empty matches all.
  std::string match;
  std::string rule;
  std::string channel;
  int64_t until = 0;  // By the daemon's wall clock.
  std::string comment;
};

}  // namespace hartley
