#include <thread>

#include "calls.h"
#include "draft_folder.h"
#include "kernels/codec/loss.h"
#include "kernels/core/error.h"
#include "proto/convert_history.h"

namespace hartley {
namespace {

template <typename Response>
Result<StreamInfo> stream_of(const Result<Response>& response) {
  return response.ok() ? from_proto(response->stream()) : response.status();
}

bool sleep_between_tries(std::chrono::milliseconds pause) {
  std::this_thread::sleep_for(pause);
  return true;
}

class ReadReplies {
 public:
  ReadReplies(const ReadOptions& options, const ReadHandlers& handlers)
      : options_(options), handlers_(handlers) {}

  // A cluster's read goes on from another daemon. It asks for less where an offset can say how
  // much.
  bool may_resume() const { return stream_ && !stream_->server.empty(); }
  bool has_begun() const { return stream_.has_value(); }
  void resume(v1::ReadRequest& request) const {
    if (!stream_) return;
    request.set_stream_id(stream_->id);
    if (!options_.from.time && next_ > RowOffset())
      request.mutable_start()->set_offset(next_.value);
    if (!options_.follow && !options_.to.time) {
      request.mutable_end()->set_offset(std::max(
          request.start().offset(),
          std::min(options_.to.offset.value_or(RowOffset::max()), stream_->accepted).value));
    }
  }

  Status take(const v1::ReadResponse& response) {
    if (response.has_stream()) return take_stream(response.stream());
    if (!stream_) return error(Code::kInvalid, "the daemon sent rows before their stream");
    if (response.has_gap()) {
      Gap gap = from_proto(response.gap());
      if (gap.end <= next_) return {};
      gap.first = std::max(gap.first, std::exchange(next_, gap.end));
      if (handlers_.on_gap) return handlers_.on_gap(gap);
      return gap.cause.at(fmt::format("stream '{}': rows {} to {} cannot be read",
                                      stream_->description.name, gap.first, gap.end));
    }
    if (response.has_frame() && handlers_.on_frame) {
      HARTLEY_ASSIGN(const FrameView frame, parse_frame(bytes_of(response.frame())));
      if (frame.header.first >= next_) {
        next_ = frame.header.end();
        return handlers_.on_frame(bytes_of(response.frame()));
      }
    }
    if (!response.has_frame() && !response.has_rows()) return {};
    HARTLEY_ASSIGN(const RowBlock rows,
                   response.has_frame() ? decode_with_bounds(bytes_of(response.frame()), scratch_)
                                        : from_proto(response.rows(), stream_->description));
    if (rows.end() <= next_) return {};
    const RowOffset first = std::exchange(next_, rows.end());
    return rows.first >= first ? handlers_.on_rows(rows)
                               : handlers_.on_rows(slice(rows, first, next_));
  }

 private:
  Status take_stream(const v1::Stream& message) {
    if (stream_) return {};
    HARTLEY_ASSIGN(StreamInfo stream, from_proto(message));
    std::vector<Channel> chosen;
    for (const uint32_t c : options_.channels) {
      chosen.push_back(stream.description.channels.at(c));
      chosen.back().name = stream.description.channel_name(c);
    }
    if (!chosen.empty()) stream.description.channels = std::move(chosen);
    stream_ = stream;
    return handlers_.on_stream ? handlers_.on_stream(stream) : Status();
  }

  const ReadOptions& options_;
  const ReadHandlers& handlers_;
  std::optional<StreamInfo> stream_;
  RowOffset next_;  // The rows before this have been given.
  Scratch scratch_;
};

}  // namespace

Client::Client(ClientOptions options)
    : connection_(std::make_shared<Connection>(std::move(options))) {}

Result<StreamInfo> Client::create_stream(const StreamSpec& spec) const {
  HARTLEY_TRY(check_utf8(spec));
  v1::CreateStreamRequest request;
  request.set_name(spec.description.name);
  to_proto(spec, *request.mutable_spec());
  return stream_of(call(*connection_, &Stub::CreateStream, request));
}

Result<StreamInfo> Client::get_stream(const std::string& name) const {
  HARTLEY_TRY(check_utf8(name));
  v1::GetStreamRequest request;
  request.set_name(name);
  return stream_of(call(*connection_, &Stub::GetStream, request));
}

Result<std::vector<StreamInfo>> Client::list_streams(const std::string& pattern,
                                                     const Labels& labels) const {
  HARTLEY_TRY(check_utf8(pattern));
  HARTLEY_TRY(check_utf8(labels));
  v1::ListStreamsRequest request;
  request.set_pattern(pattern);
  request.mutable_labels()->insert(labels.begin(), labels.end());
  std::vector<StreamInfo> streams;
  do {
    HARTLEY_ASSIGN(const auto page, call(*connection_, &Stub::ListStreams, request));
    for (const v1::Stream& stream : page.streams()) {
      HARTLEY_ASSIGN(streams.emplace_back(), from_proto(stream));
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return streams;
}

Result<StreamInfo> Client::update_stream(const std::string& name,
                                         const StreamUpdate& update) const {
  HARTLEY_TRY(check_utf8(StreamSpec{{.name = name, .labels = update.set_labels},
                                    update.measures.value_or(Measures()),
                                    update.codec}));
  for (const std::string& key : update.remove_labels) HARTLEY_TRY(check_utf8(key));
  v1::UpdateStreamRequest request;
  request.set_name(name);
  to_proto(update, request);
  return stream_of(call(*connection_, &Stub::UpdateStream, request));
}

Status Client::delete_stream(const std::string& name) const {
  HARTLEY_TRY(check_utf8(name));
  v1::DeleteStreamRequest request;
  request.set_name(name);
  return call(*connection_, &Stub::DeleteStream, request).status();
}

Result<HoldOutcome> Client::set_hold(const std::string& stream, const std::string& name,
                                     Position from, Position to) const {
  HARTLEY_TRY(check_utf8(Labels{{stream, name}}));
  v1::SetHoldRequest request;
  request.set_stream(stream);
  request.set_name(name);
  to_proto(from, *request.mutable_start());
  to_proto(to, *request.mutable_end());
  HARTLEY_ASSIGN(const auto response, call(*connection_, &Stub::SetHold, request));
  HoldOutcome outcome{from_proto(response.hold())};
  for (const v1::Gap& gap : response.gaps()) outcome.gaps.push_back(from_proto(gap));
  return outcome;
}

Result<std::vector<Hold>> Client::list_holds(const std::string& stream) const {
  HARTLEY_TRY(check_utf8(stream));
  v1::ListHoldsRequest request;
  request.set_stream(stream);
  HARTLEY_ASSIGN(const auto response, call(*connection_, &Stub::ListHolds, request));
  std::vector<Hold> holds;
  for (const v1::Hold& hold : response.holds()) holds.push_back(from_proto(hold));
  return holds;
}

Status Client::delete_hold(const std::string& stream, const std::string& name) const {
  HARTLEY_TRY(check_utf8(Labels{{stream, name}}));
  v1::DeleteHoldRequest request;
  request.set_stream(stream);
  request.set_name(name);
  return call(*connection_, &Stub::DeleteHold, request).status();
}

Result<uint64_t> Client::back_up(const std::string& folder) const {
  HARTLEY_ASSIGN(const auto draft, DraftFolder::create(folder));
  HARTLEY_TRY(call(*connection_, &Stub::Backup, v1::BackupRequest(),
                   [&](const v1::BackupResponse& response) {
                     return draft->append(response.path(), bytes_of(response.data()));
                   }));
  return draft->commit();
}

Result<std::unique_ptr<Writer>> Client::open_writer(const StreamSpec& spec,
                                                    const WriterOptions& options) const {
  HARTLEY_TRY(check_utf8(spec));
  return hartley::open_writer(connection_, spec, options);
}

Status Client::read(const std::string& name, const ReadOptions& options,
                    const ReadHandlers& handlers) const {
  HARTLEY_TRY(check_utf8(name));
  v1::ReadRequest request;
  request.set_stream(name);
  to_proto(options.from, *request.mutable_start());
  to_proto(options.to, *request.mutable_end());
  request.mutable_channels()->Add(options.channels.begin(), options.channels.end());
  request.set_frames(true);
  request.set_follow(options.follow);

  ReadReplies replies(options, handlers);
  Status failure;
  HARTLEY_TRY(connection_->with_retries(
      [&](Stub& stub, bool& worked) {
        replies.resume(request);
        const auto context = connection_->new_context();
        Outcome outcome = receive(*connection_, *context, *stub.Read(context.get(), request),
                                  failure, [&](const v1::ReadResponse& response) {
                                    worked =
                                        worked || !replies.has_begun() || !response.has_stream();
                                    return replies.take(response);
                                  });
        if (replies.has_begun() && !replies.may_resume() && failure.ok())
          failure = std::exchange(outcome, {}).status;
        return outcome;
      },
      sleep_between_tries));
  return failure;
}

Status Client::subscribe(const std::string& name_or_pattern, const SubscribeOptions& options,
                         const SubscribeHandlers& handlers) const {
  HARTLEY_TRY(check_utf8(name_or_pattern));
  HARTLEY_TRY(check_utf8(Measures{options.measures}));
  v1::SubscribeRequest request;
  request.set_stream(name_or_pattern);
  if (options.from.offset || options.from.time) to_proto(options.from, *request.mutable_start());
  request.set_live(options.live);
  request.set_cursor(options.cursor);
  for (const std::string& measure : options.measures) request.add_measures(measure);
  request.set_stop_when_caught_up(options.stop_when_caught_up);
  request.set_skip_results(!handlers.on_results);
  request.set_skip_alerts(!handlers.on_alert);

  std::map<std::string, StreamInfo> streams;
  const auto take = [&](const v1::SubscribeResponse& response) -> Status {
    for (const v1::Stream& stream : response.streams()) {
      HARTLEY_ASSIGN(streams[stream.id()], from_proto(stream));
    }
    for (const v1::ResultGap& message : response.gaps()) {
      const Gap gap = from_proto(message.windows());
      if (!handlers.on_gap)
        return gap.cause.at(
            fmt::format("the results of stream '{}' from row {}", message.stream(), gap.first));
      HARTLEY_TRY(handlers.on_gap(streams[message.stream_id()], message.measure(), gap));
    }
    for (const v1::ResultBlock& message : response.results()) {
      HARTLEY_ASSIGN(const ResultBlock block, from_proto(message));
      const StreamInfo& stream = streams[message.stream_id()];
      if (block.channels != stream.description.channel_count())
        return error(Code::kInvalid, "the daemon sent results of an unknown stream");
      if (handlers.on_results)
        HARTLEY_TRY(handlers.on_results({stream, message.measure(), block, message.provisional()}));
    }
    for (const v1::Alert& message : response.alerts()) {
      const auto stream = streams.find(message.stream_id());
      if (stream == streams.end())
        return error(Code::kInvalid, "the daemon sent an alert of an unknown stream");
      if (handlers.on_alert) HARTLEY_TRY(handlers.on_alert(stream->second, from_proto(message)));
    }
    request.set_cursor(response.cursor());
    return handlers.on_cursor ? handlers.on_cursor(response.cursor()) : Status();
  };
  Status refused;
  HARTLEY_TRY(connection_->with_retries(
      [&](Stub& stub, bool& worked) {
        const auto context = connection_->new_context();
        return receive(*connection_, *context, *stub.Subscribe(context.get(), request), refused,
                       [&](const v1::SubscribeResponse& response) {
                         worked = true;
                         return take(response);
                       });
      },
      sleep_between_tries));
  return refused;
}

}  // namespace hartley
