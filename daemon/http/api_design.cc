// The routes that try a codec on a stream's rows or on a file, and put one on a stream.
#include <algorithm>

#include "daemon/history/walk.h"
#include "daemon/http/api.h"
#include "daemon/http/design_json.h"
#include "daemon/rpc/unary_calls.h"
#include "formats/description.h"
#include "formats/filters.h"

namespace hartley {
namespace {

constexpr size_t kDesignStreamBytes = size_t{4} << 20;
constexpr size_t kMostDesignRowBytes = size_t{16} << 20;
// A table is several times the size of its rows.
constexpr size_t kMostUnpackedBytes = 4 * kMostDesignRowBytes;
constexpr size_t kMostDesignNotes = 8;
constexpr uint64_t kPoolBytesPerDesignFrame = 64 * kFrameBytes;
constexpr uint64_t kMostDesignFrames = 4;
constexpr std::chrono::milliseconds kDesignPause{5};

// Keeps the last run of rows that has no hole.
class LastRun final : public Gatherer {
 public:
  RowBlock rows;

  uint64_t longest_cell() const override { return 0; }
  bool takes(const Cell&) const override { return false; }
  Status take(const Cell&, std::span<const Tally>) override { return {}; }
  Status take(const ResultBlock&, uint32_t) override { return {}; }
  Status take(const Gap&) override { return {}; }
  Status take(const RowBlock& block, RowOffset first, RowOffset end) override {
    if (first != rows.end()) rows = {};
    if (first < end) extend(rows, slice(block, first, end));
    return {};
  }
};

// The last rows of the range.
Result<Specimen> specimen_of_stream(const Call& call, const Arguments& arguments,
                                    const Stream& stream) {
  const StreamInfo info = stream.info();
  HARTLEY_ASSIGN(const RowRange range, range_in(call, arguments, stream));
  RowOffset first = std::max(range.first, info.first);
  RowOffset end = std::min(range.end, info.accepted);
  if (range.is_timed()) HARTLEY_TRY(narrow_to_times(call.reading(stream), range.times, first, end));
  const RowOffset asked = first;
  LastRun run;
  if (first < end) {
    const uint64_t most = rows_within(info.description, kDesignStreamBytes);
    first = std::max(first, RowOffset(end.value - std::min(end.value, most)));
    const RowOffset whole(
        round_up(first.value, std::max<uint64_t>(info.description.image.pixels(), 1)));
    if (whole < end) first = whole;
    HARTLEY_TRY(walk_samples(call.reading(stream), {}, {first, end}, run));
  }
  if (run.rows.rows == 0)
    return error(Code::kUsage, "stream '{}' has no rows there to try a codec on", stream.name());
  const bool is_whole = run.rows.first == asked && run.rows.end() == end;
  return Specimen{info.description, std::move(run.rows), is_whole};
}

// Some formats are unpacked whole before a row is read. A fault is left for the reader to name.
Status check_unpacked_size(const std::string& name, std::string_view body) {
  Input packed(name, bytes_of(body));
  const std::unique_ptr<Input> plain = gunzip(packed);
  while (plain->position() <= kMostUnpackedBytes) {
    const Result<ByteView> ahead = plain->peek(1);
    if (!ahead.ok() || ahead->empty()) return {};
    plain->skip(ahead->size());
  }
  return error(Code::kLimit, "{} unpacks to over {}; send less, or use 'hartley explore'", name,
               format_size(kMostUnpackedBytes));
}

Result<SourceOptions> reading_options(const Arguments& arguments) {
  SourceFlags flags{.missing = arguments.all("missing")};
  HARTLEY_ASSIGN(flags.skips_bad_lines, arguments.flag("skip_bad_lines"));
  for (const ReadingFlag& flag : reading_flags()) {
    std::string parameter(flag.name);
    std::ranges::replace(parameter, '-', '_');
    flags.*flag.value = arguments.text(parameter);
  }
  return flags.parse();
}

Result<Specimen> specimen_of_file(const Arguments& arguments, std::string_view body,
                                  std::vector<std::string>& notes) {
  const std::string name =
      arguments.text("name").empty() ? "the file" : printable(arguments.text("name"));
  HARTLEY_ASSIGN(SourceOptions options, reading_options(arguments));
  options.on_note = [&](const std::string& note) {
    if (notes.size() < kMostDesignNotes) notes.push_back(note);
  };
  HARTLEY_TRY(check_unpacked_size(name, body));
  // A reader looks further into a file than into a pipe, and must choose as it does for `compress`.
  // The file has no path, so nothing beside it is opened.
  HARTLEY_ASSIGN(const std::unique_ptr<Input> input, Input(name, bytes_of(body)).spool());
  HARTLEY_ASSIGN(const std::unique_ptr<Source> source, open_source(*input, options));
  HARTLEY_ASSIGN(Specimen specimen, take_specimen(*source, kMostDesignRowBytes));
  if (specimen.is_whole) return specimen;
  return error(Code::kLimit, "{} has over {} of rows; send less, or use 'hartley explore'", name,
               format_size(kMostDesignRowBytes));
}

// It bounds the memory that designs take.
Result<Budget::Share> take_turn(const Call& call) {
  Budget& trials = call.services().trials;
  Budget::Share turn = trials.hold(1);
  if (!trials.is_spent()) return turn;
  return error(Code::kLimit, "{} codecs or measures are being tried already; wait for one to end",
               Services::kMostTrials);
}

TrialLimits design_limits(const Call& call) {
  const uint64_t frames = std::clamp<uint64_t>(
      call.services().config.pool_bytes / kPoolBytesPerDesignFrame, 1, kMostDesignFrames);
  const auto wait = [&call] {
    call.services().relieve();
    std::this_thread::sleep_for(kDesignPause);
    return call.check();
  };
  return {Ration{static_cast<uint32_t>(frames), wait}, call.check};
}

// The index of the first stage with which the SPEC is refused for this reason.
size_t refused_stage(std::string_view spec, const Description& description, const Status& reason) {
  const std::vector<std::string_view> stages = split_codec(spec);
  size_t count = 1;
  // No chain is this long, so a longer SPEC has been refused by then.
  for (constexpr size_t kMostStages = 32; count < std::min(stages.size(), kMostStages); ++count) {
    const std::string start = join(std::span(stages).first(count), "+");
    if (parse_codec(start, description).status().message() == reason.message()) break;
  }
  return count - 1;
}

Result<HttpServer::Reply> design_reply(const Call& call, const Arguments& arguments,
                                       const Specimen& specimen,
                                       std::span<const std::string> notes) {
  const Description& description = specimen.description;
  HARTLEY_ASSIGN(const std::vector<uint32_t> channels, named_channels(description, arguments));
  HARTLEY_ASSIGN(const uint64_t at, arguments.count("at", 0));
  const TracePlace place{channels.empty() ? 0 : channels[0], RowOffset(at)};
  const std::string spec = arguments.text("codec").empty() ? "default" : arguments.text("codec");
  Json json = {{"input", to_json(specimen)}, {"notes", notes}, {"codec", spec}};
  json["channel"] = place.channel;
  const Result<Codec> codec = parse_codec(spec, description);
  if (!codec.ok()) {
    json["refused"] = {{"stage", refused_stage(spec, description, codec.status())},
                       {"reason", codec.status().message()}};
    json["trace"] = to_json(trace_samples(specimen, place));
    return json_reply(json_text(json));
  }
  HARTLEY_ASSIGN(const CodecTrial trial,
                 try_codec(call.services().engine, specimen, codec->chain, design_limits(call)));
  HARTLEY_ASSIGN(const StageTrace trace, trace_stages(specimen, *codec, trial, place, call.check));
  if (codec->chain.loss.any()) json["bound"] = codec->chain.loss.text();
  json["bytes"] = trial.file.size();
  json["encode_ns"] = trial.encoding.count();
  json["decode_ns"] = trial.decoding.count();
  json["errors"] = to_json(trial.error);
  json["channel_errors"] = to_json(trial.channel_errors[place.channel]);
  json["trace"] = to_json(trace);
  return json_reply(json_text(json));
}

}  // namespace

Result<HttpServer::Reply> reply_design(const Call& call, const Arguments& arguments) {
  HARTLEY_ASSIGN(const StreamPtr stream, named_stream(call, arguments));
  HARTLEY_ASSIGN(const Budget::Share turn, take_turn(call));
  HARTLEY_ASSIGN(const Specimen specimen, specimen_of_stream(call, arguments, *stream));
  return design_reply(call, arguments, specimen, {});
}

Result<HttpServer::Reply> reply_design_file(const Call& call, const Arguments& arguments,
                                            std::string_view body) {
  HARTLEY_TRY(call.caller.may_some(Right::kRead));
  HARTLEY_ASSIGN(const Budget::Share turn, take_turn(call));
  std::vector<std::string> notes;
  const Result<Specimen> specimen = specimen_of_file(arguments, body, notes);
  // The fault is the sender's, and none of the daemon's store.
  if (specimen.status().code() == Code::kDamaged || specimen.status().code() == Code::kMismatch)
    return Status(Code::kInvalid, specimen.status().message());
  HARTLEY_TRY(specimen.status());
  return design_reply(call, arguments, *specimen, notes);
}

Result<HttpServer::Reply> reply_set_codec(const Call& call, const Arguments& arguments) {
  for (const char* name : {"stream", "codec"}) {
    if (arguments.text(name).empty())
      return error(Code::kUsage, "the parameter {} is missing", name);
  }
  v1::UpdateStreamRequest request;
  request.set_name(arguments.text("stream"));
  request.set_codec(arguments.text("codec"));
  v1::UpdateStreamResponse response;
  HARTLEY_TRY(update_stream(call, request, response));
  return json_reply(json_text({{"stream", request.name()}, {"codec", request.codec()}}));
}

}  // namespace hartley
