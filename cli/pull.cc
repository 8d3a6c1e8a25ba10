#include <unistd.h>

#include "cli/options.h"
#include "formats/description.h"

namespace hartley::cli {
namespace {

struct Pull {
  std::string name;
  std::string from;
  std::string to;
  std::string columns;
  bool follow = false;
  std::string zone;
  OutputOptions output;
  ServerOptions server;

  Status run() const {
    HARTLEY_TRY(check_stream_name(name));
    HARTLEY_ASSIGN(const Format format, output.choose_format());
    if (follow && to.empty() && !output.path.empty() && output.path != "-") {
      return error(Code::kUsage,
                   "a file appears only when it is whole, so --follow with -o needs --to; or "
                   "redirect the standard output");
    }
    HARTLEY_ASSIGN(const Zone in_zone, parse_zone_option(zone));
    HARTLEY_ASSIGN(const Client client, server.connect());
    ReadOptions options{.follow = follow};
    HARTLEY_ASSIGN(options.from, parse_position("--from", from, in_zone, client, name));
    HARTLEY_ASSIGN(options.to, parse_position("--to", to, in_zone, client, name));
    if (!columns.empty()) {
      HARTLEY_ASSIGN(const StreamInfo stream, client.get_stream(name));
      HARTLEY_ASSIGN(options.channels,
                     find_channels(channel_names(stream.description), split_list(columns)));
    }

    HARTLEY_ASSIGN(const std::unique_ptr<Output> file, output.create(format));
    std::unique_ptr<Sink> sink;
    std::optional<RowOffset> reached;
    const bool shows_progress = isatty(file->descriptor()) == 0;
    ProgressLine progress;
    RowOffset first;
    std::optional<uint64_t> expected;
    ReadHandlers handlers{
        .on_rows =
            [&](const RowBlock& rows) {
              reached = rows.end();
              if (shows_progress)
                progress.show(file->written(),
                              share_of(rows.end() - std::min(first, rows.first), expected));
              return sink->write(rows);
            },
        .on_stream = [&](const StreamInfo& stream) -> Status {
          if (from.empty() && stream.first > RowOffset())
            say("hartley: the rows before {} have expired", stream.first);
          if (!follow && options.from.offset > stream.accepted)
            say("hartley: stream '{}' has only {} rows", name, stream.accepted);
          first = options.from.offset.value_or(stream.first);
          const RowOffset end =
              std::min(options.to.offset.value_or(stream.accepted), stream.accepted);
          if (!follow && !options.from.time && !options.to.time && end > first)
            expected = end - first;
          HARTLEY_ASSIGN(sink, output.open_rows(*file, format, stream.description));
          return {};
        },
        .on_gap = [&](const Gap& gap) { return output.allow(gap).at("stream '" + name + "'"); }};
    if (format == Format::kHty && output.values != "physical")
      handlers.on_frame = [&](ByteView frame) { return sink->write_frame(frame); };
    const Status read = client.read(name, options, handlers);
    if (read.code() == Code::kUnavailable && reached && format != Format::kHty &&
        file->draft().empty()) {
      return error(read.code(), "{}. To go on, add --from {}", read.message(), *reached);
    }
    HARTLEY_TRY(read);
    HARTLEY_TRY(sink->finish());
    return file->commit();
  }
};

}  // namespace

void add_pull(Command& root) {
  Command command = root.add("pull", "Write a stream's rows to a file",
                             "hartley pull rig/ecg --from +60s --to +90s -o ecg.csv");
  Pull& pull = command.runs<Pull>();
  command.argument("STREAM", pull.name, "The stream's name");
  command.option("--from", "OFFSET|TIME", pull.from,
                 "The first row: an offset, RFC 3339, now-1h, or +90s from the start");
  command.option("--to", "OFFSET|TIME", pull.to, "The first row to leave out");
  command.option("--columns", "A,B", pull.columns, "The channels to take, by name or index");
  command.flag("--follow", pull.follow, "Wait for new rows");
  pull.output.declare(command);
  declare_zone(command, pull.zone);
  pull.server.declare(command);
}

}  // namespace hartley::cli
