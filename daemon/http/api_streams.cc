// The routes that tell how things stand now.
#include <algorithm>
#include <ctime>

#include "daemon/alerts/alerts.h"
#include "daemon/http/api.h"
#include "daemon/http/json.h"
#include "formats/time_text.h"

namespace hartley {
namespace {

constexpr uint64_t kListedAlerts = 1000;

Json stream_json(const Stream& stream, const Alerts::Standing& alerts) {
  constexpr std::array kClocks = {"none", "rate", "timestamps"};
  const Description& description = stream.description();
  const Stream::Gauges now = stream.gauges(false);
  Json json = Json::object();
  json["name"] = stream.name();
  json["id"] = to_string(stream.id());
  json["type"] = name_of(description.type);
  json["channels"] = description.channel_count();
  json["clock"] = kClocks.at(static_cast<size_t>(description.clock.kind));
  if (description.clock.kind == Clock::Kind::kRate) json["rate"] = description.clock.rate.hertz();
  json["relative"] = description.clock.relative;
  if (const ImageShape image = description.image; image.pixels() > 0)
    json["image"] = {{"width", image.width}, {"height", image.height}};
  json["labels"] = now.labels;
  json["first"] = now.first.value;
  json["rows"] = now.standing.accepted.value;
  json["raw_bytes"] = now.raw_bytes;
  json["stored_bytes"] = now.stored_bytes;
  json["ratio"] = StreamInfo{.raw_bytes = now.raw_bytes, .stored_bytes = now.stored_bytes}.ratio();
  for (const LossyRange& range : now.lossy) {
    Json& added =
        json["lossy"].emplace_back(Json{{"start", range.first.value}, {"bound", range.bound}});
    if (range.end != RowOffset::max()) added["end"] = range.end.value;
  }
  if (now.standing.last_row != 0) json["last_row"] = now.standing.last_row;
  json["state"] = !now.standing.failure.ok() ? "failed"
                  : !alerts.firing.empty()   ? "firing"
                  : alerts.is_learning       ? "learning"
                  : alerts.is_watched        ? "ok"
                                             : "unwatched";
  json["firing"] = alerts.firing.size();
  std::set<std::string> rules;
  for (const Alert& alert : alerts.firing) rules.insert(alert.rule);
  json["rules"] = rules;
  return json;
}

void add_levels(const Watch& watch, std::span<const uint32_t> channels, Json& json) {
  if (watch.above.empty() && watch.below.empty()) return;
  for (const uint32_t channel : channels) {
    Json levels = {{"channel", channel}};
    if (!watch.above.empty()) levels["above"] = watch.above[channel];
    if (!watch.below.empty()) levels["below"] = watch.below[channel];
    json["levels"].push_back(std::move(levels));
  }
}

Status add_times(const Reading& reading, const StreamInfo& info, Json& json) {
  Timeline timeline(reading);
  HARTLEY_ASSIGN(const auto first, timeline.time_of(info.first));
  HARTLEY_ASSIGN(const auto last,
                 timeline.time_of(RowOffset(std::max<uint64_t>(info.accepted.value, 1) - 1)));
  if (first) json["first_time"] = *first;
  if (last) json["last_time"] = *last;
  return {};
}

}  // namespace

Result<HttpServer::Reply> reply_streams(const Call& call, const Arguments& arguments) {
  HARTLEY_ASSIGN(const Labels labels, arguments.labels());
  HARTLEY_ASSIGN(const bool only_firing, arguments.flag("firing"));
  HARTLEY_ASSIGN(const uint64_t skip, arguments.count("skip", 0));
  HARTLEY_ASSIGN(const uint64_t limit, arguments.count("limit", UINT64_MAX));
  constexpr std::array<std::string_view, 2> kOrders = {"name", "state"};
  const std::string& order = arguments.text("order");
  if (!order.empty() && std::ranges::count(kOrders, order) == 0)
    return unknown_name("order", order, kOrders);
  HARTLEY_ASSIGN(const std::vector<StreamPtr> matching,
                 call.select(arguments.text("match"), labels));

  std::vector<StreamPtr> streams;
  std::vector<StreamPtr> later;
  size_t firing = 0;
  for (const StreamPtr& stream : matching) {
    const bool fires = !call.alerts.standing(*stream).firing.empty();
    firing += fires ? 1 : 0;
    if (fires || !only_firing) (fires || order != "state" ? streams : later).push_back(stream);
  }
  streams.insert(streams.end(), later.begin(), later.end());
  // A stream at a time, since a tree of them all would take many times the text's memory.
  std::string text = fmt::format(R"({{"total":{},"firing":{},"streams":[)", streams.size(), firing);
  for (uint64_t i = skip; i < streams.size() && i - skip < limit && text.size() <= kMostReplyBytes;
       ++i)
    text += (i > skip ? "," : "") +
            json_text(stream_json(*streams[i], call.alerts.standing(*streams[i])));
  return json_reply(text + "]}\n");
}

Result<HttpServer::Reply> reply_stream(const Call& call, const Arguments& arguments) {
  HARTLEY_ASSIGN(const StreamPtr stream, named_stream(call, arguments));
  HARTLEY_ASSIGN(const std::vector<uint32_t> channels,
                 named_channels(stream->description(), arguments));
  // With a store that fails, the rest is still worth showing.
  const Result<std::vector<Watch>> watches = call.alerts.watches(stream);
  Json json = stream_json(*stream, call.alerts.standing(*stream));
  const StreamInfo info = stream->info();
  const Stream::Standing standing = stream->standing();
  json["channel_list"] = json["measures"] = json["watches"] = Json::array();
  for (uint32_t c = 0; c < info.description.channel_count(); ++c) {
    json["channel_list"].push_back(
        {{"name", info.description.channel_name(c)}, {"unit", info.description.channels[c].unit}});
  }
  for (const StreamMeasure& measure : *standing.measures) {
    if (!measure.is_live()) continue;
    json["measures"].push_back({{"name", measure.label()},
                                {"kind", measure.measure->name()},
                                {"spec", measure.full_spec},
                                {"window", measure.window},
                                {"hop", measure.hop},
                                {"width", measure.measure->width()}});
  }
  json["codec"] = info.codec;
  json["backfill_rows"] = info.backfill_rows;
  if (!standing.failure.ok()) json["failure"] = standing.failure.message();
  HARTLEY_TRY(add_times(call.reading(*stream), info, json));
  const auto rules = call.alerts.book()->rules_for(stream->name(), info.description.labels);
  for (const Watch& watch : watches.ok() ? *watches : std::vector<Watch>()) {
    Json& added = json["watches"].emplace_back(to_json(watch));
    add_levels(watch, channels, added);
    for (const RuleBook::Entry& entry : rules) {
      if (entry.condition->rule.name == watch.rule) added["condition"] = entry.condition->text();
    }
  }
  return json_reply(json_text(json));
}

Result<uint64_t> listed_alerts(const Arguments& arguments) {
  constexpr uint64_t kMostListed = 20'000;
  HARTLEY_ASSIGN(const uint64_t asked, arguments.count("limit", kListedAlerts));
  return std::min(asked, kMostListed);
}

Result<HttpServer::Reply> reply_alerts(const Call& call, const Arguments& arguments) {
  HARTLEY_ASSIGN(const Labels labels, arguments.labels());
  HARTLEY_ASSIGN(const uint64_t limit, listed_alerts(arguments));
  HARTLEY_ASSIGN(const std::vector<StreamPtr> streams,
                 call.select(arguments.text("match"), labels));
  HARTLEY_ASSIGN(const uint64_t each, arguments.count("each", UINT64_MAX, 1));
  std::vector<Alert> newest;
  bool has_more = false;
  const auto keep = [&](std::vector<Alert>& alerts, uint64_t most) {
    std::ranges::sort(
        alerts, std::greater(),
        [](const Alert& a) {  // This keeps a channel's together, and the first channels first.
          return std::tuple(a.raised, std::string_view(a.stream), ~a.channel.value_or(0), a.number);
        });
    has_more = has_more || alerts.size() > most;
    alerts.resize(std::min<uint64_t>(alerts.size(), most));
  };
  for (const StreamPtr& stream : streams) {
    std::vector<Alert> own = call.alerts.standing(*stream).firing;
    keep(own, each);
    std::ranges::move(own, std::back_inserter(newest));
    if (newest.size() > 2 * (limit + kListedAlerts)) keep(newest, limit);
  }
  keep(newest, limit);
  Json alerts = Json::array();
  for (const Alert& alert : newest) alerts.push_back(to_json(alert));
  return json_reply(json_text({{"alerts", std::move(alerts)}, {"more", has_more}}));
}

Result<HttpServer::Reply> reply_status(const Call& call, const Arguments&) {
  constexpr std::array kGpuStates = {"absent", "ready", "failed"};
  HARTLEY_TRY(call.caller.may_some(Right::kRead));
  const Services& services = call.services();
  Engine& engine = services.engine;
  return json_reply(
      json_text({{"version", HARTLEY_VERSION},
                 {"started", services.started},
                 {"now", wall_time()},
                 {"store", services.config.backend_name()},
                 {"rows_in", static_cast<uint64_t>(services.metrics.rows_in.Value())},
                 {"bytes_in", static_cast<uint64_t>(services.metrics.bytes_in.Value())},
                 {"pool_bytes", engine.pool().memory().size()},
                 {"pool_used_bytes", engine.pool().used_bytes()},
                 {"cpu",
                  {{"cores", available_cores()},
                   {"seconds", static_cast<double>(std::clock()) / CLOCKS_PER_SEC}}},
                 {"gpu",
                  {{"state", kGpuStates.at(static_cast<size_t>(engine.gpu_state()))},
                   {"name", engine.gpu_note()},
                   {"lanes", engine.gpu_lanes()},
                   {"seconds", services.metrics.busy_seconds(Device::kGpu)}}}}));
}

}  // namespace hartley
