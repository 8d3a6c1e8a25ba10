#include "cli/description_json.h"
#include "cli/options.h"
#include "cli/printing.h"
#include "formats/description.h"

namespace hartley::cli {
namespace {

std::string end_of(const Hold& hold) {
  return hold.end == RowOffset::max() ? "open" : std::to_string(hold.end.value);
}

struct ListHolds {
  std::string pattern = "*";
  std::string format = "table";
  ServerOptions server;

  Status run() const {
    HARTLEY_ASSIGN(const Style style, parse_style(format, false));
    HARTLEY_ASSIGN(const Client client, server.connect());
    HARTLEY_ASSIGN(const std::vector<StreamInfo> streams, client.list_streams(pattern));
    std::vector<std::vector<std::string>> table = {{"STREAM", "HOLD", "FROM", "TO"}};
    for (const StreamInfo& stream : streams) {
      const std::string& name = stream.description.name;
      const Result<std::vector<Hold>> holds = client.list_holds(name);
      if (holds.status().code() == Code::kNotFound) continue;
      HARTLEY_TRY(holds.status());
      for (const Hold& hold : *holds) {
        Json json = {{"stream", name}, {"name", hold.name}, {"start", hold.first.value}};
        if (hold.end != RowOffset::max()) json["end"] = hold.end.value;
        if (style == Style::kJson) fmt::print("{}\n", json.dump());
        table.push_back({name, hold.name, std::to_string(hold.first.value), end_of(hold)});
      }
    }
    if (style == Style::kTable) print_table(table);
    return {};
  }
};

struct HoldChange {
  std::string stream;
  std::string name;
  ServerOptions server;

  void declare(Command& command, const ServerOptions& before) {
    server.outer = &before;
    command.argument("STREAM", stream, "The stream's name");
    command.argument("HOLD", name, "The hold's name");
    server.declare(command);
  }
};

struct SetHold : HoldChange {
  std::string from;
  std::string to;
  std::string zone;
  bool force = false;

  Status run() const {
    HARTLEY_TRY(check_stream_name(stream));
    HARTLEY_ASSIGN(const Zone in_zone, parse_zone_option(zone));
    HARTLEY_ASSIGN(const Client client, server.connect());
    HARTLEY_ASSIGN(const Position start, parse_position("--from", from, in_zone, client, stream));
    HARTLEY_ASSIGN(const Position end, parse_position("--to", to, in_zone, client, stream));
    HARTLEY_ASSIGN(const std::vector<Hold> holds, client.list_holds(stream));
    for (const Hold& old : holds) {
      if (force || old.name != name) continue;
      return error(Code::kExists, "'{}' holds the rows from {} to {}; add --force to let them go",
                   name, old.first, end_of(old));
    }
    HARTLEY_ASSIGN(const HoldOutcome outcome, client.set_hold(stream, name, start, end));
    const Hold& hold = outcome.hold;
    say("'{}' holds the rows of '{}' from {} {}", name, stream, hold.first,
        hold.end == RowOffset::max() ? "on" : "to " + end_of(hold));
    for (const Gap& gap : outcome.gaps)
      say("hartley: rows {} to {} were gone already: {}", gap.first, gap.end, gap.cause.message());
    return {};
  }
};

struct DeleteHold : HoldChange {
  Status run() const {
    HARTLEY_ASSIGN(const Client client, server.connect());
    HARTLEY_TRY(client.delete_hold(stream, name));
    say("deleted the hold '{}' of '{}'", name, stream);
    return {};
  }
};

}  // namespace

void add_holds(Command& root) {
  Command command =
      root.add("holds", "List the ranges that are kept past retention, or set or delete one",
               "hartley holds set rig/motor bearing-failure --from now-2h --to now-1h");
  ListHolds& list = command.runs<ListHolds>();
  command.option("--match", "PATTERN", list.pattern, "Only streams whose names fit, with * and ?");
  command.option("--format", "FORMAT", list.format, "table (the default) or json");
  list.server.declare(command);

  Command setting =
      command.add("set", "Keep a range of rows, and their results, past retention",
                  "hartley holds set rig/motor bearing-failure --from +60s --to +90s");
  SetHold& set = setting.runs<SetHold>();
  set.declare(setting, list.server);
  setting.option("--from", "OFFSET|TIME", set.from, "The first row (default: the oldest)");
  setting.option("--to", "OFFSET|TIME", set.to,
                 "The first row to leave out (default: none, so later rows are held too)");
  setting.flag("--force", set.force, "Replace a hold of that name");
  declare_zone(setting, set.zone);

  Command deleting = command.add("delete", "Leave a held range to retention again",
                                 "hartley holds delete rig/motor bearing-failure");
  deleting.runs<DeleteHold>().declare(deleting, list.server);
}

}  // namespace hartley::cli
