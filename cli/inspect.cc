#include "cli/description_json.h"
#include "cli/options.h"
#include "cli/printing.h"
#include "formats/description.h"
#include "formats/hty.h"
#include "kernels/codec/frame_cpu.h"

namespace hartley::cli {
namespace {

constexpr size_t kMostListedChannels = 16;

struct LossyFrames {
  uint64_t rows = 0;
  uint64_t frames = 0;
};

struct Summary {
  RowOffset first;
  uint64_t rows = 0;
  uint64_t missing = 0;  // Rows between the frames.
  uint64_t frames = 0;
  uint64_t breaks = 0;
  uint64_t raw_bytes = 0;
  uint64_t file_bytes = 0;
  TimeRange times;
  std::map<std::string, uint64_t> bytes_by_chain;
  std::map<std::string, LossyFrames> lossy_by_bound;

  double ratio() const { return static_cast<double>(raw_bytes) / static_cast<double>(file_bytes); }

  Status add(ByteView frame, Scratch& scratch) {
    HARTLEY_ASSIGN(const FrameView view, parse_frame(frame));
    for (const StoredGroup& group : view.groups) {
      HARTLEY_ASSIGN(const std::vector<ChainBytes> chains, list_chains(group, scratch));
      for (const ChainBytes& chain : chains) bytes_by_chain[chain.stages] += chain.bytes;
    }
    const FrameHeader& header = view.header;
    if (frames++ == 0) first = header.first;
    missing = header.first - first - rows;
    rows += header.rows;
    breaks += header.marks.breaks.size();
    raw_bytes += header.raw_bytes();
    if (header.loss.any()) {
      LossyFrames& lossy = lossy_by_bound[header.loss.text()];
      lossy.rows += header.rows;
      ++lossy.frames;
    }
    if (header.times.empty()) return {};
    times.add(header.times.least);
    times.add(header.times.greatest);
    return {};
  }
};

void print_summary_json(const Description& description, const Summary& summary) {
  Json json = json_of(description);
  json.update({{"first", summary.first.value},
               {"rows", summary.rows},
               {"missing_rows", summary.missing},
               {"frames", summary.frames},
               {"breaks", summary.breaks},
               {"raw_bytes", summary.raw_bytes},
               {"stored_bytes", summary.file_bytes},
               {"ratio", summary.ratio()},
               {"bytes_by_stages", summary.bytes_by_chain},
               {"lossy", Json::array()}});
  for (const auto& [bound, lossy] : summary.lossy_by_bound)
    json["lossy"].push_back({{"bound", bound}, {"rows", lossy.rows}, {"frames", lossy.frames}});
  for (const auto& [key, time] :
       {std::pair{"first_time", summary.times.least}, {"last_time", summary.times.greatest}}) {
    if (!summary.times.empty())
      json[key] = description.clock.relative ? Json(static_cast<double>(time) / 1e9)
                                             : Json(format_time(time));
  }
  fmt::print("{}\n", json.dump());
}

void print_summary_text(const Description& description, const Summary& summary) {
  std::vector<std::vector<std::string>> table;
  if (!description.name.empty()) table.push_back({"stream", description.name});
  table.push_back({"shape", shape_of(description)});
  for (size_t c = 0; c < std::min(description.channels.size(), kMostListedChannels); ++c) {
    const Channel& channel = description.channels[c];
    if (channel == Channel()) continue;
    std::string text =
        description.channel_name(c) + (channel.unit.empty() ? "" : " (" + channel.unit + ")");
    if (channel.gain != 1 || channel.zero != 0)
      text += fmt::format(", gain {}, zero {}", channel.gain, channel.zero);
    table.push_back({fmt::format("channel {}", c), text});
  }
  for (const auto& [key, value] : description.labels)
    table.push_back({"label", fmt::format("{}={}", key, value)});
  table.push_back({"rows", fmt::format("{} from offset {}, with {} breaks", summary.rows,
                                       summary.first, summary.breaks)});
  if (summary.missing > 0)
    table.push_back({"missing", fmt::format("{} rows between the frames", summary.missing)});
  if (!summary.times.empty()) {
    table.push_back(
        {"time", fmt::format("{} to {}{}", time_text(description.clock, summary.times.least),
                             time_text(description.clock, summary.times.greatest),
                             description.clock.relative ? " s" : "")});
  }
  table.push_back({"frames", fmt::format("{}, all decoded and intact", summary.frames)});
  if (summary.lossy_by_bound.empty()) table.push_back({"loss", "none"});
  for (const auto& [bound, lossy] : summary.lossy_by_bound) {
    table.push_back(
        {"loss", fmt::format("{}: {} in {}", short_bound(bound), counted(lossy.rows, "row"),
                             counted(lossy.frames, "frame"))});
  }
  table.push_back({"size", fmt::format("{} bytes for {}, ratio {:.2f}", summary.file_bytes,
                                       summary.raw_bytes, summary.ratio())});
  for (const auto& [chain, bytes] : summary.bytes_by_chain)
    table.push_back({"stages", fmt::format("{}: {} bytes", chain, bytes)});
  print_table(table);
}

struct Inspect {
  std::string path;
  std::string format = "table";

  Status run() const {
    HARTLEY_ASSIGN(const Style style, parse_style(format, false));
    HARTLEY_ASSIGN(const auto input, Input::open(path));
    HARTLEY_ASSIGN(HtyReader reader, HtyReader::open(*input));
    Summary summary;
    for (Scratch scratch;;) {
      HARTLEY_ASSIGN(const auto frame, reader.next());
      if (!frame) break;
      HARTLEY_TRY(at_frame(summary.add(frame->bytes, scratch), frame->place));
    }
    summary.file_bytes = input->position();
    (style == Style::kJson ? print_summary_json : print_summary_text)(reader.description(),
                                                                      summary);
    return {};
  }
};

}  // namespace

void add_inspect(Command& root) {
  Command command =
      root.add("inspect", "Describe a .hty file and check all of it", "hartley inspect night.hty");
  Inspect& inspect = command.runs<Inspect>();
  command.argument("INPUT", inspect.path, "A .hty file or a segment, or - for a pipe");
  command.option("--format", "FORMAT", inspect.format, "table (the default) or json");
}

}  // namespace hartley::cli
