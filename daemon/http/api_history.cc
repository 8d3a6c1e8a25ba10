// The routes that tell of a range of a stream's past.
#include "daemon/alerts/events.h"
#include "daemon/history/annotations.h"
#include "daemon/history/position_text.h"
#include "daemon/history/query.h"
#include "daemon/http/api.h"
#include "daemon/http/json.h"
#include "daemon/rpc/routing.h"
#include "formats/description.h"
#include "formats/rows.h"
#include "proto/convert_history.h"

namespace hartley {
namespace {

// Each takes up to 25 bytes of text.
constexpr size_t kMostJsonNumbers = 1'500'000;

// `stream` is null for a pattern.
Result<Position> position_in(const Call& call, const Arguments& arguments, const char* name,
                             const Stream* stream) {
  const std::string& text = arguments.text(name);
  // A plus that was not escaped has become a space.
  std::string mended = text;
  std::ranges::replace(mended, ' ', '+');
  Result<PositionText> parsed = PositionText::parse(text.starts_with(' ') ? mended : text);
  if (!parsed.ok() && PositionText::parse(mended).ok()) parsed = PositionText::parse(mended);
  HARTLEY_TRY(parsed.status().at(name));
  if (stream != nullptr) HARTLEY_TRY(parsed->check(stream->description().clock).at(name));
  if (parsed->base != PositionText::Base::kFirstRow) return parsed->position;
  if (stream == nullptr)
    return error(Code::kUsage, "{}: {} counts from one stream's first row; name one stream", name,
                 quoted_text(mended));
  HARTLEY_ASSIGN(const std::optional<int64_t> first, first_time(call.reading(*stream)));
  return parsed->resolve(first.value_or(0));
}

uint32_t at_most_32_bits(uint64_t count) {
  return static_cast<uint32_t>(std::min<uint64_t>(count, UINT32_MAX));
}

void take_channels(const Arguments& arguments, Query& query) {
  for (const std::string& channel : arguments.all("channel")) {
    const std::optional<uint64_t> index = parse_count(channel);
    index ? query.channels.push_back(at_most_32_bits(*index))
          : query.channel_names.push_back(channel);
  }
}

Status take_resolution(const Arguments& arguments, Query& query) {
  HARTLEY_ASSIGN(const uint64_t points, arguments.count("points", 0, 1));
  query.points = at_most_32_bits(points);
  const std::string& step = arguments.text("step");
  if (step.empty()) return {};
  if (points > 0) return error(Code::kUsage, "give either points or step");
  query.step_rows = parse_count(step).value_or(0);
  if (const Result<Duration> time = parse_duration(step); time.ok()) query.step_time = *time;
  if (query.step_rows > 0 || query.step_time > Duration()) return {};
  return error(Code::kUsage, "step must be a count of rows or a duration such as 1m, not {}",
               quoted_text(step));
}

Status too_many_rows() {
  return error(Code::kLimit, "these rows take over {}; choose fewer, or use 'hartley pull'",
               format_size(kMostReplyBytes));
}

// Writes rows as they are.
class RowWriter final : public Gatherer {
 public:
  RowWriter(Sink& sink, bool skips_gaps, size_t most_bytes)
      : sink_(sink), skips_gaps_(skips_gaps), room_(most_bytes) {}

  uint64_t longest_cell() const override { return 0; }
  bool takes(const Cell&) const override { return false; }
  Status take(const Cell&, std::span<const Tally>) override { return {}; }
  Status take(const ResultBlock&, uint32_t) override { return {}; }
  Status take(const RowBlock& block, RowOffset first, RowOffset end) override {
    const RowBlock rows = slice(block, first, end);
    if (rows.samples.size() > room_) return too_many_rows();
    room_ -= rows.samples.size();
    return sink_.write(rows);
  }
  Status take(const Gap& gap) override {
    if (skips_gaps_) return {};
    return error(gap.cause.code(),
                 "rows {} to {} cannot be read: {}; skip_gaps=true leaves them out", gap.first,
                 gap.end, gap.cause.message());
  }

 private:
  Sink& sink_;
  const bool skips_gaps_;
  size_t room_;  // For samples.
};

Status run_query_anywhere(const Call& call, const Query& query, const TakeSeries& emit) {
  if (call.services().cluster == nullptr || !(query.stream.empty() || is_pattern(query.stream)))
    return run_query(call, query, emit);
  v1::QueryRequest request;
  to_proto(query, request);
  return gather(call, request, [&](const v1::QueryResponse& response) -> Status {
    HARTLEY_ASSIGN(const Series part, from_proto(response.series()));
    return emit(part);
  });
}

}  // namespace

Result<RowRange> range_in(const Call& call, const Arguments& arguments, const Stream& stream) {
  HARTLEY_ASSIGN(const Position from, position_in(call, arguments, "from", &stream));
  HARTLEY_ASSIGN(const Position to, position_in(call, arguments, "to", &stream));
  return RowRange::between(from, to, stream);
}

Result<std::vector<uint32_t>> named_channels(const Description& description,
                                             const Arguments& arguments) {
  if (arguments.all("channel").empty()) return std::vector<uint32_t>();
  Query chosen;
  take_channels(arguments, chosen);
  return choose_channels(description, chosen.channels, chosen.channel_names);
}

Result<HttpServer::Reply> reply_query(const Call& call, const Arguments& arguments) {
  Query query{.stream = arguments.text("stream"),
              .measures = arguments.all("measure"),
              .trial = {arguments.all("try"), arguments.text("window"), arguments.text("hop")}};
  HARTLEY_ASSIGN(query.labels, arguments.labels());
  StreamPtr stream;
  if (!is_pattern(query.stream) && (!query.stream.empty() || query.labels.empty())) {
    HARTLEY_ASSIGN(stream, named_stream(call, arguments));
  }
  HARTLEY_ASSIGN(query.from, position_in(call, arguments, "from", stream.get()));
  HARTLEY_ASSIGN(query.to, position_in(call, arguments, "to", stream.get()));
  HARTLEY_ASSIGN(query.samples, arguments.flag("samples"));
  take_channels(arguments, query);
  HARTLEY_TRY(take_resolution(arguments, query));

  Json series = Json::array();
  size_t numbers = 0;
  HARTLEY_TRY(run_query_anywhere(call, query, [&](const Series& part) {
    constexpr size_t kNumbersInHead = 8;
    numbers += part.mean.size() + 2 * (part.min.size() + part.counts.size() + part.offsets.size()) +
               kNumbersInHead * (part.channels.size() + part.gaps.size());
    if (numbers > kMostJsonNumbers) {
      return error(Code::kLimit,
                   "the reply would have over {} numbers; give points or a step, or ask for less",
                   kMostJsonNumbers);
    }
    add_series(part, series);
    return Status();
  }));
  return json_reply(json_text({{"series", std::move(series)}}));
}

Result<HttpServer::Reply> reply_rows(const Call& call, const Arguments& arguments) {
  HARTLEY_ASSIGN(const StreamPtr stream, named_stream(call, arguments));
  HARTLEY_ASSIGN(RowRange range, range_in(call, arguments, *stream));
  HARTLEY_ASSIGN(const bool skips_gaps, arguments.flag("skip_gaps"));
  const std::string& format_name = arguments.text("format");
  HARTLEY_ASSIGN(const Format format, parse_format(format_name.empty() ? "csv" : format_name));
  const StreamInfo info = stream->info();
  if (arguments.text("from").empty()) range.first = info.first;
  HARTLEY_ASSIGN(const std::vector<uint32_t> channels, named_channels(info.description, arguments));

  HttpServer::Reply reply{.type = is_table(format) ? "text/csv; charset=utf-8"
                                                   : "application/octet-stream"};
  Output output("the reply", [&](ByteView bytes) {
    if (reply.body.size() + bytes.size() > kMostReplyBytes) return too_many_rows();
    reply.body += text_of(bytes);
    return Status();
  });
  // A WAV file's header is completed last, which takes a real file.
  HARTLEY_ASSIGN(const auto spool,
                 format == Format::kWav ? Output::temporary() : std::unique_ptr<Output>());
  HARTLEY_ASSIGN(
      const auto sink,
      open_sink(spool ? *spool : output, format,
                channels.empty() ? info.description : select_channels(info.description, channels)));
  RowWriter writer(*sink, skips_gaps, spool ? kMostReplyBytes : SIZE_MAX);
  HARTLEY_TRY(walk_samples(call.reading(*stream), channels, range, writer));
  HARTLEY_TRY(sink->finish());
  if (!spool) return reply;
  HARTLEY_ASSIGN(const auto written, spool->read_back("the reply"));
  HARTLEY_TRY(written->copy_to(output));
  return reply;
}

Result<HttpServer::Reply> reply_events(const Call& call, const Arguments& arguments) {
  HARTLEY_ASSIGN(const StreamPtr stream, named_stream(call, arguments));
  EventFilter filter{.rule = arguments.text("rule")};
  HARTLEY_ASSIGN(filter.range, range_in(call, arguments, *stream));
  HARTLEY_ASSIGN(filter.before, arguments.count("before", UINT64_MAX));
  HARTLEY_ASSIGN(filter.most, arguments.count("limit", 0, 1));
  HARTLEY_ASSIGN(const EventPage page, list_events(call.reading(*stream), filter));
  Json alerts = Json::array();
  for (const Alert& alert : page.alerts) alerts.push_back(to_json(alert));
  return json_reply(json_text({{"alerts", std::move(alerts)}, {"more", page.has_more}}));
}

Result<HttpServer::Reply> reply_annotations(const Call& call, const Arguments& arguments) {
  HARTLEY_ASSIGN(const StreamPtr stream, named_stream(call, arguments));
  HARTLEY_ASSIGN(const RowRange range, range_in(call, arguments, *stream));
  HARTLEY_ASSIGN(const uint64_t limit, arguments.count("limit", 0, 1));
  HARTLEY_ASSIGN(const AnnotationPage page,
                 list_annotations(call.reading(*stream), range, arguments.text("text"),
                                  at_most_32_bits(limit), ""));
  Json annotations = Json::array();
  for (const Annotation& annotation : page.annotations) annotations.push_back(to_json(annotation));
  return json_reply(
      json_text({{"annotations", std::move(annotations)}, {"more", !page.next.empty()}}));
}

}  // namespace hartley
