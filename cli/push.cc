#include "cli/alerts.h"
#include "cli/options.h"
#include "daemon/alerts/rule.h"
#include "daemon/ingest/intake.h"
#include "formats/description.h"

namespace hartley::cli {
namespace {

Status compare_with_stream(const Client& client, const Description& stream, const RowBlock& given,
                           const std::string& input) {
  const auto compare = [&](const RowBlock& stored) {
    const RowOffset differs = first_difference(RowSpans::of(given), RowSpans::of(stored),
                                               {stream.type, stored.error_bounds});
    if (differs == stored.end()) return Status();
    return error(Code::kConflict,
                 "cannot resume: row {} of {} differs from that of stream '{}'; is it the same "
                 "recording?",
                 differs, input, stream.name);
  };
  const auto on_gap = [&](const Gap& gap) {
    say("hartley: rows {} to {} of stream '{}' cannot be compared with the input: {}", gap.first,
        gap.end, stream.name, gap.cause.message());
    return Status();
  };
  return client.read(stream.name, {{given.first}, {given.end()}},
                     {.on_rows = compare, .on_gap = on_gap});
}

// Moves past the stream's rows [from, end), and checks the last of them against it. `block` holds
// the rows from `from` that have been read already, and is left with those from `end`.
Status skip_stored_rows(const Client& client, const Description& stream, RowOffset from,
                        RowOffset end, const InputOptions::Opened& input, RowBlock& block) {
  if (end <= from) return {};
  const RowOffset check_from(end.value - std::min<uint64_t>(end - from, rows_per_frame(stream)));
  RowBlock given;
  for (RowOffset reached = from; reached < end; reached = block.end()) {
    if (block.rows == 0 || reached > from) {
      HARTLEY_ASSIGN(block, input.source->next());
    }
    if (block.rows == 0 || block.first != reached) {
      return error(Code::kConflict,
                   "cannot resume: stream '{}' has {} rows, and {} has only the first {}",
                   stream.name, end, input.input->name(), reached);
    }
    if (block.end() > check_from)
      extend(given, slice(block, std::max(block.first, check_from), std::min(block.end(), end)));
  }
  block = block.end() > end ? slice(block, end, block.end()) : RowBlock();
  return compare_with_stream(client, stream, given, input.input->name());
}

// Where the input's rows do not follow those before them, the anchor in force is given afresh.
Status write_all(Source& source, Writer& writer, RowBlock block, std::optional<RowOffset> reached) {
  while (true) {
    if (block.rows == 0) {
      HARTLEY_ASSIGN(block, source.next());
    }
    if (block.rows == 0) return {};
    const Clock& clock = source.description().clock;
    const bool has_hole = reached && block.first != *reached;
    const bool has_own_time =
        !block.marks.anchors.empty() || (block.first > RowOffset() && writer.end() == RowOffset());
    const bool brings_time = clock.kind == Clock::Kind::kRate && (has_hole || has_own_time);
    if (brings_time && clock.relative != writer.stream().description.clock.relative) {
      return error(Code::kMismatch,
                   "the times of stream '{}' count from {}, but the input's do not; push it to "
                   "another stream",
                   writer.stream().description.name,
                   clock.relative ? "the epoch" : "an unknown start");
    }
    if (has_hole) writer.add_break();
    if (brings_time && (has_hole || !reached)) writer.add_anchor(block.time_of(clock, block.first));
    reached = block.end();
    HARTLEY_TRY(writer.write(std::exchange(block, {})));
  }
}

// Where the rows of one of the input's rates went.
struct Landing {
  std::string stream;
  RowOffset origin;  // Of the input's row 0.
  RowOffset oldest;  // The rows before it had expired.
  bool is_ephemeral = false;
};

Status store_annotations(const Client& client, Source& source, const Landing& landing) {
  HARTLEY_ASSIGN(std::vector<Annotation> found, source.annotations());
  std::vector<NewAnnotation> moved;
  for (Annotation& each : found) {
    const RowOffset first = landing.origin + each.first.value;
    const RowOffset end = landing.origin + each.end.value;
    if (first < landing.oldest && end <= landing.oldest) continue;
    moved.push_back({{std::max(first, landing.oldest)},
                     end > first ? Position{end} : Position(),
                     std::move(each.label),
                     each.channel});
  }
  if (moved.empty()) return {};
  HARTLEY_TRY(client.add_annotations(landing.stream, moved).status());
  say("stored {} with '{}'", counted(moved.size(), "annotation"), landing.stream);
  return {};
}

// Unless the token may not, or another writer has come meanwhile.
void delete_if_empty(const Client& client, const StreamInfo& created) {
  const std::string& name = created.description.name;
  const Result<StreamInfo> stream = client.get_stream(name);
  if (stream.ok() && stream->id == created.id && stream->accepted == RowOffset())
    static_cast<void>(client.delete_stream(name));
}

// No daemon is an error at once, but a cluster that has kept the call waiting is worth the
// patience.
Result<StreamInfo> look_up(const Client& client, const std::string& name, Duration patience) {
  constexpr std::chrono::seconds kLongWait{7};
  for (const Instant give_up = Instant::clock::now() + patience;;) {
    const Instant start = Instant::clock::now();
    Result<StreamInfo> stream = client.get_stream(name);
    const Instant now = Instant::clock::now();
    if (stream.status().code() != Code::kUnavailable || now - start < kLongWait || now >= give_up)
      return stream;
    say("hartley: waiting: {}", stream.status().message());
  }
}

struct Push {
  StreamSpec spec;
  std::string name;
  InputOptions input;
  ServerOptions server;
  std::vector<std::string> labels;
  RetentionOption keep;
  std::string chunk_rows;
  std::string connections = "1";
  std::string learn;
  bool resume = false;
  bool skips_annotations = false;

  Status run() {
    HARTLEY_TRY(check_stream_name(name));
    HARTLEY_ASSIGN(const Labels given_labels, parse_labels(labels));
    HARTLEY_ASSIGN(spec.retention, keep.parse());
    if (!learn.empty()) HARTLEY_TRY(LearnRange::parse(learn).status().at("--learn"));
    WriterOptions options{
        .on_delay = [](const Status& cause) { say("hartley: waiting: {}", cause.message()); }};
    if (!chunk_rows.empty()) {
      HARTLEY_ASSIGN(options.chunk_rows,
                     parse_option_count("--chunk-rows", chunk_rows, 1, RowOffset::max().value));
    }
    HARTLEY_ASSIGN(options.connections, parse_option_count("--connections", connections, 1, 64));
    HARTLEY_ASSIGN(const Client client, server.connect());
    HARTLEY_ASSIGN(const std::vector<InputOptions::Opened> parts, input.open_parts());
    const std::string stem = name;
    std::vector<Landing> landings;
    for (const InputOptions::Opened& part : parts) {
      name = part.part.empty() ? stem : stem + "/" + part.part;
      HARTLEY_ASSIGN(landings.emplace_back(), push(client, part, options, given_labels));
    }
    // They come last, so that trouble with them costs no rows.
    for (size_t i = 0; i < parts.size() && !skips_annotations && !landings[i].is_ephemeral; ++i) {
      HARTLEY_TRY(store_annotations(client, *parts[i].source, landings[i])
                      .at("all the rows are stored, but not their annotations"));
    }
    for (const Landing& landing : landings) {
      if (!input.is_quiet && !landing.is_ephemeral)
        mention_unready_rules(client, landing.stream, !spec.measures.specs.empty());
    }
    return {};
  }

  Result<Landing> push(const Client& client, const InputOptions::Opened& opened,
                       const WriterOptions& options, const Labels& given_labels) {
    // Input that is wrong from its start should neither create the stream nor end another writer.
    RowBlock block;
    if (!resume && opened.input->size()) {
      HARTLEY_ASSIGN(block, opened.source->next());
    }
    spec.description = opened.source->description();
    spec.description.name = name;
    for (const auto& [key, value] : given_labels) spec.description.labels[key] = value;
    RowOffset checked;
    bool is_new = true;
    HARTLEY_ASSIGN(const ClientOptions given, server.resolve());
    if (const Result<StreamInfo> stream = look_up(client, name, given.retry_for); stream.ok()) {
      is_new = false;
      HARTLEY_TRY(check_fits(spec.description, stream->description).at("stream '" + name + "'"));
      if (resume) checked = stream->durable;
      HARTLEY_TRY(
          skip_stored_rows(client, stream->description, RowOffset(), checked, opened, block));
      HARTLEY_TRY(update(client, given_labels));
    } else if (stream.status().code() != Code::kNotFound) {
      return stream.status();
    }

    const Instant start = Instant::clock::now();
    HARTLEY_ASSIGN(const std::unique_ptr<Writer> writer, client.open_writer(spec, options));
    const RowOffset first = writer->end();
    std::optional<RowOffset> reached;
    if (first < checked)
      return error(Code::kConflict, "stream '{}' was replaced meanwhile; push again", name);
    if (resume && first > RowOffset()) {
      HARTLEY_TRY(
          skip_stored_rows(client, writer->stream().description, checked, first, opened, block));
      reached = first;
    }
    if (Status taught = teach(client); !taught.ok()) {
      if (is_new) delete_if_empty(client, writer->stream());
      return taught;
    }
    // The rows before a fault in the input are kept, since a pipe cannot give them again.
    const Status written = write_all(*opened.source, *writer, std::move(block), reached);
    const Status flushed = writer->flush();
    if (const Status& failure = written.ok() ? flushed : written; !failure.ok()) {
      // After these, the stream is no longer what this writer knew.
      if (writer->durable() == first || failure.code() == Code::kSuperseded ||
          failure.code() == Code::kDamaged)
        return failure;
      return error(failure.code(), "{}. The stream has its rows up to {}{}", failure.message(),
                   writer->durable(),
                   resume || first == RowOffset() ? "; --resume goes on from there" : "");
    }
    const uint64_t rows = writer->end() - first;
    say("pushed {} rows ({}) to '{}' in {:.2f} s; it now has {}{}", rows,
        format_size(rows * spec.description.row_bytes()), name,
        std::chrono::duration<double>(Instant::clock::now() - start).count(), writer->end(),
        writer->is_ephemeral() ? ", and this daemon stores none" : "");
    return Landing{name, resume ? RowOffset() : first, writer->stream().first,
                   writer->is_ephemeral()};
  }

  Status teach(const Client& client) const {
    return learn.empty() ? Status() : client.learn_baseline(name, learn).status().at("--learn");
  }

  // A stream that is there gains the measures, the codec, the labels and the retention that were
  // asked for.
  Status update(const Client& client, const Labels& given_labels) const {
    const Measures& measures = spec.measures;
    StreamUpdate change{.keep_measures = measures.specs != std::vector<std::string>{"none"},
                        .codec = spec.codec,
                        .set_labels = given_labels,
                        .retention = spec.retention};
    if (!measures.specs.empty() || !measures.window.empty() || !measures.hop.empty())
      change.measures = measures;
    if (!change.measures && change.codec.empty() && given_labels.empty() && keep.pairs.empty())
      return {};
    return client.update_stream(name, change).status();
  }
};

}  // namespace

void add_push(Command& root) {
  Command command =
      root.add("push", "Append a file or a pipe to a stream, creating it if need be",
               "hartley push rig/ecg ecg.raw --dtype i16 --channels 2 --rate 360 --window 2s");
  Push& push = command.runs<Push>();
  command.argument("STREAM", push.name, "The stream's name");
  push.input.declare(command);
  declare_measures(command, push.spec.measures);
  command.option("--codec", "SPEC", push.spec.codec, kCodecHelp);
  command.option("--label", "KEY=VALUE", push.labels, "A label for the stream");
  push.keep.declare(command);
  command.option("--learn", "FROM..TO", push.learn,
                 "The stream's rows from which its alert rules learn what is normal");
  command.option("--annotator", "NAME", push.input.annotator,
                 "The extension of a WFDB record's annotation file (default: atr)");
  command.flag("--no-annotations", push.skips_annotations,
               "Leave out the annotations of an EDF+ file or a WFDB record");
  command.option("--chunk-rows", "N", push.chunk_rows, "The most rows in a chunk");
  command.option("--connections", "N", push.connections,
                 "Spread the rows over this many, up to 64, for more than one can carry");
  command.flag("--resume", push.resume,
               "INPUT is the stream from row 0: skip the rows that are stored");
  push.server.declare(command, true);
}

}  // namespace hartley::cli
