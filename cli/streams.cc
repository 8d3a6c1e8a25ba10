#include "cli/description_json.h"
#include "cli/options.h"
#include "cli/printing.h"
#include "formats/description.h"

namespace hartley::cli {
namespace {

Json json_of(const Retention& retention) {
  Json json = Json::object();
  for (const auto& [kind, keep] :
       {std::pair("samples", retention.samples), std::pair("results", retention.results),
        std::pair("events", retention.events)}) {
    if (keep.age) json[kind]["age"] = *keep.age > Duration() ? format_duration(*keep.age) : "none";
    if (keep.bytes) json[kind]["size"] = *keep.bytes > 0 ? Json(*keep.bytes) : Json("none");
  }
  return json;
}

Json json_of(const StreamInfo& stream) {
  Json json = cli::json_of(stream.description);
  json.update({{"id", stream.id},
               {"created", format_time(stream.created)},
               {"codec", stream.codec},
               {"lossy", Json::array()},
               {"measures", Json::array()},
               {"rows", stream.accepted.value},
               {"durable", stream.durable.value},
               {"framed", stream.framed.value},
               {"measured", stream.measured.value},
               {"backfill_rows", stream.backfill_rows},
               {"raw_bytes", stream.raw_bytes},
               {"stored_bytes", stream.stored_bytes},
               {"ratio", stream.ratio()},
               {"result_bytes", stream.result_bytes},
               {"first", stream.first.value},
               {"retention", json_of(stream.retention)},
               {"effective_retention", json_of(stream.effective_retention)}});
  if (!stream.server.empty()) json["server"] = stream.server;
  for (const LossyRange& range : stream.lossy) {
    Json& added =
        json["lossy"].emplace_back(Json{{"start", range.first.value}, {"bound", range.bound}});
    if (range.end != RowOffset::max()) added["end"] = range.end.value;
  }
  for (const MeasureInfo& measure : stream.measures) {
    json["measures"].push_back({{"id", measure.id},
                                {"name", measure.name},
                                {"spec", measure.spec},
                                {"first", measure.first.value}});
  }
  return json;
}

// The latest bound, with its rows unless it is of them all: "abs=0.01@5000..".
std::string loss_cell(std::span<const LossyRange> ranges) {
  if (ranges.empty()) return "-";
  const auto& [first, end, bound] = ranges.back();
  std::string text = short_bound(bound);
  if (first > RowOffset() || end != RowOffset::max()) text += fmt::format("@{}..", first);
  if (end != RowOffset::max()) text += std::to_string(end.value);
  return ranges.size() > 1 ? fmt::format("{},+{}", text, ranges.size() - 1) : text;
}

// Most rigs have no images and no loss, and so do without their columns.
void drop_if_empty(std::vector<std::vector<std::string>>& table, std::string_view title) {
  const ptrdiff_t column = std::ranges::find(table[0], title) - table[0].begin();
  if (std::any_of(table.begin() + 1, table.end(),
                  [&](const auto& row) { return row[column] != "-"; }))
    return;
  for (std::vector<std::string>& row : table) row.erase(row.begin() + column);
}

std::vector<std::string> row_of(const StreamInfo& stream) {
  const Description& description = stream.description;
  std::string measures;
  for (const MeasureInfo& measure : stream.measures) measures += measure.name + ' ';
  std::string labels;
  for (const auto& [key, value] : description.labels)
    labels += fmt::format("{}{}={}", labels.empty() ? "" : ",", key, value);
  return {description.name,
          std::string(name_of(description.type)),
          std::to_string(description.channels.size()),
          description.image.pixels() > 0 ? image_text(description.image) : "-",
          describe(description.clock),
          std::to_string(stream.accepted.value),
          std::to_string(stream.first.value),
          format_size(stream.stored_bytes),
          stream.stored_bytes == 0 ? "-" : fmt::format("{:.2f}", stream.ratio()),
          loss_cell(stream.lossy),
          labels.empty() ? "-" : labels,
          measures};
}

struct List {
  std::string pattern = "*";
  std::vector<std::string> labels;
  std::string format = "table";
  ServerOptions server;

  Status run() const {
    HARTLEY_ASSIGN(const Style style, parse_style(format, false));
    HARTLEY_ASSIGN(const Labels wanted, parse_labels(labels));
    HARTLEY_ASSIGN(const Client client, server.connect());
    HARTLEY_ASSIGN(const std::vector<StreamInfo> streams, client.list_streams(pattern, wanted));
    std::vector<std::vector<std::string>> table = {{"NAME", "TYPE", "CHANNELS", "IMAGE", "CLOCK",
                                                    "ROWS", "EXPIRED", "STORED", "RATIO", "LOSS",
                                                    "LABELS", "MEASURES"}};
    for (const StreamInfo& stream : streams) {
      if (style == Style::kJson) fmt::print("{}\n", json_of(stream).dump());
      table.push_back(row_of(stream));
    }
    for (const char* title : {"IMAGE", "LOSS"}) drop_if_empty(table, title);
    if (style == Style::kTable) print_table(table);
    return {};
  }
};

struct Change {
  std::string name;
  ServerOptions server;

  void declare(Command& command, const ServerOptions& before) {
    server.outer = &before;
    command.argument("STREAM", name, "The stream's name");
    server.declare(command);
  }
  Result<Client> connect() const {
    HARTLEY_TRY(check_stream_name(name));
    return server.connect();
  }
};

struct Create : Change {
  StreamSpec spec;
  std::string type;
  std::string channels;
  std::string names;
  std::string units;
  std::string gains;
  std::string zeros;
  std::string rate;
  std::string image;
  bool timestamps = false;
  bool relative = false;
  std::vector<std::string> labels;
  RetentionOption keep;

  Status run() {
    HARTLEY_ASSIGN(spec.retention, keep.parse());
    Description& description = spec.description;
    description.name = name;
    if (type.empty())
      return error(Code::kUsage, "give the sample type with --dtype, as in --dtype i16");
    HARTLEY_ASSIGN(description.type, parse_sample_type(type));
    HARTLEY_ASSIGN(description.labels, parse_labels(labels));
    HARTLEY_TRY(describe_channels(description.channels));
    if (timestamps && !rate.empty())
      return error(Code::kUsage, "give either --rate or --timestamps, not both");
    if (relative && !timestamps && rate.empty())
      return error(Code::kUsage, "--relative needs --rate or --timestamps");
    if (timestamps) description.clock.kind = Clock::Kind::kTimestamps;
    description.clock.relative = relative;
    if (!rate.empty()) {
      description.clock.kind = Clock::Kind::kRate;
      HARTLEY_ASSIGN(description.clock.rate, parse_rate(rate));
    }
    if (!image.empty()) {
      HARTLEY_ASSIGN(description.image, from_option("--image", parse_image_shape(image)));
    }
    HARTLEY_ASSIGN(const Client client, connect());
    HARTLEY_TRY(client.create_stream(spec).status());
    say("created '{}': {}", name, shape_of(description));
    return {};
  }

  Status describe_channels(std::vector<Channel>& all) const {
    const std::string count =
        channels.empty() ? std::to_string(std::max<size_t>(split_list(names).size(), 1)) : channels;
    HARTLEY_ASSIGN(const uint64_t size, parse_option_count("--channels", count, 1, kMaxChannels));
    all.resize(size);
    // One value stands for all channels.
    const auto each = [&](std::string_view option, const std::string& list, auto field) {
      const std::vector<std::string> items = split_list(list);
      if (items.size() > 1 && items.size() != size)
        return error(Code::kUsage, "{} has {} items for {} channels", option, items.size(), size);
      for (size_t c = 0; c < size && !items.empty(); ++c) {
        const std::string& item = items[c % items.size()];
        if constexpr (std::is_same_v<decltype(field), double Channel::*>) {
          const std::optional<double> number = parse_number(item);
          if (!number)
            return error(Code::kUsage, "{}: {} is not a number", option, quoted_text(item));
          all[c].*field = *number;
        } else {
          all[c].*field = item;
        }
      }
      return Status();
    };
    if (!names.empty() && split_list(names).size() != size)
      return error(Code::kUsage, "--names must name each of the {} channels", size);
    HARTLEY_TRY(each("--names", names, &Channel::name));
    HARTLEY_TRY(each("--units", units, &Channel::unit));
    HARTLEY_TRY(each("--gains", gains, &Channel::gain));
    return each("--zeros", zeros, &Channel::zero);
  }
};

struct Update : Change {
  StreamUpdate update;
  Measures measures;
  std::vector<std::string> labels;
  RetentionOption keep;
  bool backfills = false;
  RangeOptions range;

  Status run() {
    if (!backfills && !range.from.empty())
      return error(Code::kUsage, "--from goes with --backfill");
    HARTLEY_ASSIGN(update.retention, keep.parse());
    HARTLEY_ASSIGN(update.set_labels, parse_labels(labels));
    if (!measures.specs.empty()) {
      update.measures = measures;
    } else if (!measures.window.empty() || !measures.hop.empty()) {
      return error(
          Code::kUsage,
          "--window and --hop go with --measure, since a changed window makes a new measure");
    } else if (update.codec.empty() && labels.empty() && update.remove_labels.empty() &&
               keep.pairs.empty() && !update.replace_retention && !backfills) {
      return error(Code::kUsage,
                   "nothing to change; give --measure, --backfill, --codec, --keep, --label or "
                   "--remove-label");
    }
    HARTLEY_ASSIGN(const Client client, connect());
    if (backfills) {
      HARTLEY_ASSIGN(const RangeOptions::Ends ends, range.parse(client, name));
      update.backfill = ends.from;
    }
    HARTLEY_ASSIGN(const StreamInfo stream, client.update_stream(name, update));
    say("updated '{}'{}", name,
        stream.backfill_rows == 0
            ? ""
            : fmt::format("; its backfill has {} to go", counted(stream.backfill_rows, "row")));
    return {};
  }
};

struct Delete : Change {
  bool force = false;
  bool is_pattern = false;

  Status run() const {
    if (!is_pattern && name.find_first_of("*?") != std::string::npos)
      return error(Code::kUsage, "{} is a pattern; add --all to delete every stream that fits",
                   quoted_text(name));
    HARTLEY_ASSIGN(const Client client, is_pattern ? server.connect() : connect());
    std::vector<std::string> names = {name};
    if (is_pattern) {
      // To the daemon, an empty pattern fits every name.
      if (name.empty()) return error(Code::kUsage, "the pattern is empty");
      HARTLEY_ASSIGN(const std::vector<StreamInfo> found, client.list_streams(name));
      names.clear();
      for (const StreamInfo& stream : found) names.push_back(stream.description.name);
    }
    for (const std::string& each : names) {
      if (const auto holds = client.list_holds(each); !force && holds.ok() && !holds->empty()) {
        return error(Code::kConflict, "stream '{}' has the hold '{}'; add --force to delete it too",
                     each, holds->front().name);
      }
    }
    for (const std::string& each : names) HARTLEY_TRY(client.delete_stream(each));
    say("deleted {}", is_pattern ? counted(names.size(), "stream") : "'" + name + "'");
    return {};
  }
};

void add_create(Command& parent, const ServerOptions& server) {
  Command command =
      parent.add("create", "Create an empty stream",
                 "hartley streams create rig/imu --dtype f32 --names x,y,z --units g --rate 1000");
  Create& create = command.runs<Create>();
  create.declare(command, server);
  command.option("--dtype", "T", create.type, "The sample type: u8, i8, ... i64, f32, f64");
  command.option("--channels", "N", create.channels,
                 "From 1 to 4096 (default: as many as --names, or 1)");
  command.option("--names", "A,B", create.names, "The channels' names");
  command.option("--units", "A,B", create.units, "Their units, or one for all");
  command.option("--gains", "A,B", create.gains, "Measures see gain * sample + zero");
  command.option("--zeros", "A,B", create.zeros, "Likewise");
  command.option("--rate", "HZ", create.rate, "A clock with this many rows per second");
  command.flag("--timestamps", create.timestamps, "A clock with a time in every row");
  command.flag("--relative", create.relative,
               "Times count from an unknown start, as in a WAV file, and not from 1970");
  command.option("--image", "WxH", create.image,
                 "The rows are the pixels of images this wide and high");
  declare_measures(command, create.spec.measures);
  command.option("--codec", "SPEC", create.spec.codec, kCodecHelp);
  command.option("--label", "KEY=VALUE", create.labels, "A label");
  create.keep.declare(command);
}

void add_update(Command& parent, const ServerOptions& server) {
  Command command =
      parent.add("update", "Replace a stream's measures, or change its codec, retention or labels",
                 "hartley streams update rig/imu --measure shannon:bins=64 --window 2s");
  Update& update = command.runs<Update>();
  update.declare(command, server);
  declare_measures(command, update.measures);
  command.flag("--keep-measures", update.update.keep_measures,
               "Add to the measures instead of replacing them");
  command.flag("--backfill", update.backfills,
               "Also take those measures, or else all the stream's, over its stored rows");
  command.option("--from", "OFFSET|TIME", update.range.from,
                 "Where the backfill starts (default: the oldest row)");
  declare_zone(command, update.range.zone);
  command.option("--codec", "SPEC", update.update.codec, "The codec from the next row on");
  command.option("--label", "KEY=VALUE", update.labels, "A label to set");
  command.option("--remove-label", "KEY", update.update.remove_labels, "A label to remove");
  update.keep.declare(command);
  command.flag("--reset-keep", update.update.replace_retention,
               "Drop the stream's own retention first, so that the configuration's applies");
}

}  // namespace

void add_streams(Command& root) {
  Command command = root.add("streams", "List streams, or create, update or delete one",
                             "hartley streams --match 'rig/*' --format json");
  List& list = command.runs<List>();
  command.option("--match", "PATTERN", list.pattern, "Only names that fit, with * and ?");
  command.option("--label", "KEY=VALUE", list.labels, "Only streams with this label");
  command.option("--format", "FORMAT", list.format, "table (the default) or json");
  list.server.declare(command);
  add_create(command, list.server);
  add_update(command, list.server);
  Command remove = command.add("delete", "Delete a stream, with its rows and results",
                               "hartley streams delete rig/imu");
  Delete& deletion = remove.runs<Delete>();
  deletion.declare(remove, list.server);
  remove.flag("--all", deletion.is_pattern,
              "STREAM is a pattern with * and ?: delete all that fit");
  remove.flag("--force", deletion.force, "Even if it has holds");
}

}  // namespace hartley::cli
