#include "engine/distance.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/options.h"
#include "cli/printing.h"
#include "engine/offline.h"
#include "formats/description.h"
#include "formats/npy.h"

namespace hartley::cli {
namespace {

constexpr std::string_view kStreamPrefix = "stream:";
// What a core takes for a symbol, in ns.
constexpr uint64_t kSymbolWork = 60;

bool is_stream(const std::string& name) { return name.starts_with(kStreamPrefix); }

std::function<Status(Progress)> progress_shown() {
  return [line = std::make_shared<ProgressLine>()](Progress progress) {
    line->show(std::nullopt, share_of(progress.done, progress.total));
    return Status();
  };
}

template <typename Items, typename Text>
std::string joined(const Items& items, Text text) {
  std::string all;
  for (size_t i = 0; i < items.size(); ++i) all += (i == 0 ? "" : ",") + text(items[i]);
  return all;
}

std::string as_json(const Distances& found) {
  std::string text = fmt::format(R"({{"names":[{}],)", joined(found.names, json_text));
  if (!found.references.empty())
    text += fmt::format(R"("references":[{}],)", joined(found.references, json_text));
  text += R"("matrix":[)";
  for (size_t i = 0; i < found.names.size(); ++i)
    text += fmt::format("{}[{}]", i == 0 ? "" : ",", fmt::join(found.row(i), ","));
  text += ']';
  if (!found.nearest.empty()) {
    text += fmt::format(R"(,"nearest":[{}])", joined(found.nearest, [&](uint32_t i) {
                          return json_text(found.references[i]);
                        }));
  }
  if (!found.merges.empty()) {
    text += fmt::format(R"(,"linkage":[{}])", joined(found.merges, [](const Merge& merge) {
                          return fmt::format("[{},{},{},{}]", merge.first, merge.second,
                                             merge.distance, merge.size);
                        }));
  }
  if (!found.clusters.empty())
    text += fmt::format(R"(,"clusters":[{}])", fmt::join(found.clusters, ","));
  return text + "}\n";
}

std::string as_csv(const Distances& found) {
  std::string text = fmt::format(
      "name,{}{}{}\n", joined(found.references.empty() ? found.names : found.references, csv_text),
      found.nearest.empty() ? "" : ",nearest", found.clusters.empty() ? "" : ",cluster");
  for (size_t i = 0; i < found.names.size(); ++i) {
    text += fmt::format("{},{}", csv_text(found.names[i]), fmt::join(found.row(i), ","));
    if (!found.nearest.empty()) text += ',' + csv_text(found.references[found.nearest[i]]);
    if (!found.clusters.empty()) text += fmt::format(",{}", found.clusters[i]);
    text += '\n';
  }
  return text;
}

std::string as_npy(const Distances& found) {
  return npy_header(SampleType::kF64, found.names.size(), found.row(0).size()) +
         std::string(text_of(bytes_of(found.matrix)));
}

struct Distance {
  std::vector<std::string> inputs;
  std::vector<std::string> references;
  InputOptions reading;
  DistanceOptions options;
  std::string clusters;
  OutputOptions output;
  DeviceOption device;
  ServerOptions server;

  Status run() {
    constexpr std::array<std::string_view, 3> kFormats = {"csv", "json", "npy"};
    constexpr std::array kWriters = {as_csv, as_json, as_npy};
    for (const std::string_view format : kFormats) {
      if (output.format.empty() && output.path.ends_with(fmt::format(".{}", format)))
        output.format = format;
    }
    const auto* const format =
        std::ranges::find(kFormats, output.format.empty() ? "csv" : output.format);
    if (format == kFormats.end()) return unknown_name("format", output.format, kFormats);
    if (inputs.empty())
      return error(Code::kUsage, "give the files or streams to compare, before any --against");
    if (std::ranges::count(inputs, "-") + std::ranges::count(references, "-") > 1)
      return error(Code::kUsage, "the standard input can be read only once");
    if (*format != "json" && !options.linkage.empty() && clusters.empty())
      return error(Code::kUsage, "only JSON shows the linkage; add --format json, or --clusters N");
    if (*format == "npy" && !clusters.empty())
      return error(Code::kUsage,
                   "an NPY file holds the matrix alone; take clusters as csv or json");
    if (!clusters.empty()) {
      HARTLEY_ASSIGN(options.clusters,
                     parse_option_count("--clusters", clusters, 1, inputs.size()));
    }
    HARTLEY_ASSIGN(Comparison comparison, Comparison::create(options));
    HARTLEY_ASSIGN(const auto file, output.create(*format == "npy" ? Format::kNpy : Format::kCsv));
    const bool needs_daemon =
        std::ranges::any_of(inputs, is_stream) || std::ranges::any_of(references, is_stream);
    HARTLEY_ASSIGN(const Distances found, needs_daemon ? on_daemon(comparison) : here(comparison));
    if (found.approximate)
      say("hartley: the distances are approximate, since rows were stored with loss");
    HARTLEY_TRY(file->write(bytes_of(kWriters.at(format - kFormats.begin())(found))));
    return file->commit();
  }

  template <typename Use>
  Status each_input(Use use) const {
    for (const std::string& name : inputs) HARTLEY_TRY(use(name, false));
    for (const std::string& name : references) HARTLEY_TRY(use(name, true));
    return {};
  }

  // Stops once it has more symbols than a comparison takes.
  Result<Sequence> read_file(const std::string& path, bool is_reference, bool takes_bytes) const {
    Sequence sequence{printable(path), is_reference, {.channels = {{}}}};
    if (takes_bytes && reading.columns.empty() && !path.ends_with(".hty")) {
      HARTLEY_ASSIGN(const auto input, Input::open(path));
      HARTLEY_ASSIGN(const ByteView bytes, input->peek(Comparison::kMostSymbols + 1));
      sequence.samples.assign(bytes.begin(), bytes.end());
      return sequence;
    }
    InputOptions own = reading;
    own.path = path;
    HARTLEY_ASSIGN(const InputOptions::Opened opened, own.open());
    sequence.description = opened.source->description();
    while (sequence.samples.size() / width_of(sequence.description.type) <=
           Comparison::kMostSymbols) {
      HARTLEY_ASSIGN(const RowBlock block, opened.source->next());
      if (block.rows == 0) break;
      ByteWriter(sequence.samples).raw(block.samples);
    }
    return sequence;
  }

  Result<Distances> here(Comparison& comparison) const {
    uint64_t symbols = 0;
    HARTLEY_TRY(each_input([&](const std::string& path, bool is_reference) -> Status {
      HARTLEY_ASSIGN(const Sequence sequence,
                     read_file(path, is_reference, comparison.takes_bytes()));
      symbols += sequence.samples.size() /
                 (comparison.takes_bytes() ? 1 : width_of(sequence.description.type));
      HARTLEY_TRY(comparison.begin(sequence.name, sequence.description, is_reference));
      HARTLEY_TRY(comparison.append(sequence.samples));
      if (comparison.bytes_held() <= most_held_bytes()) return {};
      return error(
          Code::kLimit,
          "the inputs take more than {}, a quarter of this machine's memory; compare fewer",
          format_size(most_held_bytes()));
    }));
    const uint64_t each = symbols / (inputs.size() + references.size());
    const uint64_t pairs = inputs.size() * (references.empty() ? inputs.size() : references.size());
    HARTLEY_ASSIGN(const auto engine,
                   device.start_engine(2 * each * pairs * kSymbolWork,
                                       Processor::pool_bytes({.channels = {{}}}, {})));
    return comparison.run(*engine, progress_shown());
  }

  // stream:NAME or stream:NAME@FROM..TO, where either end may be left out.
  Result<Sequence> parse_stream(const std::string& text, bool is_reference,
                                const Client& client) const {
    const size_t at = std::min(text.find('@'), text.size());
    const size_t dots = text.find("..", at);
    Sequence sequence{.name = printable(text),
                      .is_reference = is_reference,
                      .stream = text.substr(kStreamPrefix.size(), at - kStreamPrefix.size())};
    if (at < text.size()) {
      if (dots == std::string::npos)
        return error(Code::kUsage, "{} must be stream:NAME or stream:NAME@FROM..TO",
                     quoted_text(text));
      HARTLEY_ASSIGN(const Zone zone, parse_zone_option(reading.timezone));
      HARTLEY_ASSIGN(sequence.from,
                     parse_position(sequence.name, text.substr(at + 1, dots - at - 1), zone, client,
                                    sequence.stream));
      HARTLEY_ASSIGN(sequence.to, parse_position(sequence.name, text.substr(dots + 2), zone, client,
                                                 sequence.stream));
    }
    if (!reading.columns.empty()) {
      HARTLEY_ASSIGN(const StreamInfo info, client.get_stream(sequence.stream));
      HARTLEY_ASSIGN(sequence.channels,
                     find_channels(channel_names(info.description), split_list(reading.columns)));
    }
    return sequence;
  }

  Result<Distances> on_daemon(const Comparison& comparison) const {
    HARTLEY_ASSIGN(const Client client, server.connect());
    std::vector<Sequence> sequences;
    HARTLEY_TRY(each_input([&](const std::string& name, bool is_reference) -> Status {
      HARTLEY_ASSIGN(sequences.emplace_back(),
                     is_stream(name) ? parse_stream(name, is_reference, client)
                                     : read_file(name, is_reference, comparison.takes_bytes()));
      return {};
    }));
    return client.distance(sequences, options, progress_shown());
  }
};

}  // namespace

void add_distance(Command& root) {
  Command command =
      root.add("distance", "Compare files or stored streams by their LZ76 distances",
               "hartley distance new.wav --against healthy.wav worn.wav --symbols bins=8");
  Distance& distance = command.runs<Distance>();
  command.more_arguments("INPUT", distance.inputs,
                         "Files, or stream:NAME[@FROM..TO], which has the daemon do the work");
  command.list_option("--against", "REF", distance.references,
                      "Compare with these instead of with each other, and name the nearest");
  command.option("--symbols", "KIND", distance.options.symbols,
                 "bytes (the default), values, or bins=N over each channel's range");
  command.option("--clusters", "N", distance.clusters, "Sort the inputs into this many clusters");
  command.option("--linkage", "KIND", distance.options.linkage,
                 "How far clusters are apart: average (the default), single or complete");
  distance.reading.declare_reading(command);
  distance.output.declare_file(command, "The file to write (default: the standard output)");
  command.option("--format", "FORMAT", distance.output.format, "csv (the default), json or npy");
  distance.device.declare(command, true);
  distance.server.declare(command);
}

}  // namespace hartley::cli
