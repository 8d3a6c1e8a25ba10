#include "daemon/http/json.h"

#include <array>

namespace hartley {
namespace {

template <typename T>
void put_given(Json& json, const char* key, const std::optional<T>& value) {
  if (value) json[key] = *value;
}

void put_given(Json& json, const char* key, const std::string& text) {
  if (!text.empty()) json[key] = text;
}

template <typename T>
void append_all(Json& series, const char* key, const std::vector<T>& values) {
  if (values.empty()) return;
  Json& list = series[key];
  for (const T value : values) list.push_back(value);
}

Json head_json(const Series& series) {
  Json json = {{"stream", series.stream}};
  if (!series.measure.empty())
    json.update({{"measure", series.measure},
                 {"spec", series.spec},
                 {"window", series.window},
                 {"hop", series.hop}});
  if (series.step_rows > 0) json["step"] = series.step_rows;
  json["offsets"] = json["channels"] = json["gaps"] = Json::array();
  for (size_t c = 0; c < series.channels.size(); ++c) {
    json["channels"].push_back({{"channel", series.channels[c]},
                                {"name", series.channel_names[c]},
                                {"mean", Json::array()}});
  }
  return json;
}

}  // namespace

Json to_json(const Alert& alert) {
  Json json = {{"stream", alert.stream},
               {"stream_id", alert.stream_id},
               {"number", alert.number},
               {"rule", alert.rule},
               {"state", alert.is_firing ? "firing" : "cleared"},
               {"channel", alert.channel ? Json(*alert.channel) : Json()}};
  put_given(json, "channel_name", alert.channel_name);
  put_given(json, "measure", alert.measure);
  json["start"] = alert.first.value;
  json["end"] = alert.end.value;
  put_given(json, "time", alert.time);
  json["since"] = alert.since.value;
  put_given(json, "since_time", alert.since_time);
  put_given(json, "value", alert.value);
  put_given(json, "level", alert.level);
  json["raised"] = alert.raised;
  json["silenced"] = alert.is_silenced;
  constexpr std::array kCauseNames = {"",
                                      "",
                                      "rule_gone",
                                      "rule_changed",
                                      "measure_gone",
                                      "relearned",
                                      "stream_deleted",
                                      "silence_ended"};
  put_given(json, "cause", kCauseNames.at(static_cast<size_t>(alert.cause) % kCauseNames.size()));
  put_given(json, "reason", alert.reason);
  put_given(json, "hold", alert.hold);
  return json;
}

Json to_json(const Annotation& annotation) {
  Json json = {{"id", annotation.id},
               {"start", annotation.first.value},
               {"end", annotation.end.value},
               {"label", annotation.label}};
  put_given(json, "channel", annotation.channel);
  put_given(json, "time", annotation.time);
  put_given(json, "last_time", annotation.last_time);
  return json;
}

Json to_json(const Watch& watch) {
  constexpr std::array kWatchStates = {"", "learning", "watching", "idle"};
  Json json = {{"rule", watch.rule},
               {"measure", watch.measure},
               {"state", kWatchStates.at(static_cast<size_t>(watch.state))}};
  put_given(json, "problem", watch.problem);
  put_given(json, "learn", watch.learn);
  if (watch.state == Watch::State::kLearning) json["learned_windows"] = watch.learned_windows;
  if (watch.baseline)
    json.update({{"start", watch.baseline->first.value}, {"end", watch.baseline->end.value}});
  return json;
}

void add_series(const Series& part, Json& all) {
  if (!part.continues) all.push_back(head_json(part));
  Json& series = all.back();
  if (part.approximate) series["approximate"] = true;
  append_all(series, "offsets", part.offsets);
  append_all(series, "counts", part.counts);
  append_all(series, "times", part.times);
  append_all(series, "last_times", part.last_times);
  for (size_t c = 0; c < part.channels.size(); ++c) {
    for (const auto& [key, values] : {std::pair("min", &part.min), std::pair("mean", &part.mean),
                                      std::pair("max", &part.max)}) {
      if (values->empty()) continue;
      Json& list = series["channels"][c][key];
      for (size_t at = c * part.width; at < values->size(); at += part.values_per_point()) {
        const std::span own = std::span(*values).subspan(at, part.width);
        list.push_back(part.width == 1 ? Json(own[0]) : Json(std::vector(own.begin(), own.end())));
      }
    }
  }
  for (const Gap& gap : part.gaps) {
    series["gaps"].push_back(
        {{"start", gap.first.value}, {"end", gap.end.value}, {"cause", gap.cause.message()}});
  }
}

std::string json_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace hartley
