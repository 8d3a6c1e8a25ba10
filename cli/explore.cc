#include "cli/explore.h"

#include <algorithm>
#include <filesystem>

#include "cli/options.h"
#include "engine/candidates.h"
#include "formats/description.h"

namespace hartley::cli {
namespace {

constexpr uint64_t kLeastSampleBytes = uint64_t{1} << 10;
constexpr uint64_t kMostSampleBytes = uint64_t{1} << 30;
// Held at once: the rows, a file and its samples for each of two devices, and the frames to time.
constexpr uint64_t kCopiesOfSample = 6;
constexpr size_t kMostNamedCodecs = 64;

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_@%+=:,./-").find(c) != std::string_view::npos;
  };
  if (std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char c : printable(word)) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

// An engine for each device, so that each can be timed alone. One of them may be null.
struct Contestants {
  std::unique_ptr<Engine> cpu;
  std::unique_ptr<Engine> gpu;

  Result<Explored> explore(const Specimen& specimen, const Codec& codec) const {
    const Chain& chain = codec.chain;
    HARTLEY_ASSIGN(const CodecTrial trial, try_codec(cpu ? *cpu : *gpu, specimen, chain));
    Explored found{codec.spec, chain.loss.any() ? chain.loss.text() : "", specimen.raw_bytes(),
                   trial.file.size(), trial.error};
    if (cpu) {
      HARTLEY_ASSIGN(found.cpu, time_codec(*cpu, specimen, chain, trial));
    }
    if (!gpu || gpu->gpu_state() != GpuState::kReady) return found;
    if (cpu) {
      HARTLEY_ASSIGN(const CodecTrial again, try_codec(*gpu, specimen, chain));
      if (again.file != trial.file || again.decoded != trial.decoded)
        return error(Code::kDamaged, "the devices disagree, which is a fault in hartley");
    }
    HARTLEY_ASSIGN(found.gpu, time_codec(*gpu, specimen, chain, trial));
    // The CPU has done its work.
    if (gpu->gpu_state() != GpuState::kReady) found.gpu.reset();
    return found;
  }
};

struct Explore {
  InputOptions input;
  DeviceOption device;
  std::vector<std::string> codecs;
  std::vector<std::string> bounds;
  bool is_lossless = false;
  bool is_only_named = false;
  std::string sample = "4MiB";
  std::string format = "table";

  Status run() const {
    HARTLEY_ASSIGN(const Style style, from_option("--format", parse_style(format, true)));
    HARTLEY_ASSIGN(const uint64_t most_bytes, sample_bytes());
    HARTLEY_TRY(check_choices());
    HARTLEY_ASSIGN(Specimen specimen, read(most_bytes));
    HARTLEY_ASSIGN(const std::vector<Codec> chosen, choose(specimen));
    HARTLEY_ASSIGN(const Contestants engines, start(specimen.description));
    const std::shared_ptr<void> pinned =
        engines.gpu ? engines.gpu->pin(specimen.rows.samples) : nullptr;
    introduce(specimen, chosen.size(), engines);

    std::vector<Explored> all;
    ProgressLine progress;
    for (size_t i = 0; i < chosen.size(); ++i) {
      if (!input.is_quiet) progress.show(std::nullopt, share_of(i, chosen.size()));
      Result<Explored> found = engines.explore(specimen, chosen[i]);
      found.ok() ? all.push_back(*std::move(found))
                 : say("hartley: {}: {}", chosen[i].spec, found.status().message());
    }
    progress.clear();
    rank(all);
    print_explored(all, style);
    if (style == Style::kTable) recommend(all);
    HARTLEY_TRY(flush_output());
    if (all.size() == chosen.size()) return {};
    return error(Code::kDamaged, "{} failed", counted(chosen.size() - all.size(), "codec"));
  }

  Result<uint64_t> sample_bytes() const {
    HARTLEY_ASSIGN(const uint64_t bytes, from_option("--sample", parse_size(sample)));
    const uint64_t most = std::min(kMostSampleBytes, 2 * most_held_bytes() / kCopiesOfSample);
    if (bytes >= kLeastSampleBytes && bytes <= most) return bytes;
    return error(Code::kUsage, "--sample must be from {} to {}, not {}",
                 format_size(kLeastSampleBytes), format_size(most), quoted_text(sample));
  }

  // Before any input is waited for.
  Status check_choices() const {
    if (codecs.size() + bounds.size() > kMostNamedCodecs)
      return error(Code::kUsage, "give at most {} of --codec and --bound", kMostNamedCodecs);
    if (!bounds.empty() && (is_lossless || is_only_named))
      return error(Code::kUsage, "give --bound or {}, not both",
                   is_lossless ? "--lossless" : "--only");
    if (is_only_named && codecs.empty())
      return error(Code::kUsage, "--only needs at least one --codec");
    for (const std::string& spec : codecs) HARTLEY_TRY(parse_codec(spec).status().at("--codec"));
    for (const std::string& bound : bounds) {
      if (split_codec(bound).size() > 1 ||
          !(bound.starts_with("abs=") || bound.starts_with("rel=")))
        return error(Code::kUsage, "--bound is {}; give one such as abs=0.01 or rel=0.001",
                     quoted_text(bound));
      HARTLEY_TRY(parse_codec("quantize:" + bound).status().at("--bound"));
    }
    return from_option("--device", parse_device_choice(device.name)).status();
  }

  Result<Specimen> read(uint64_t most_bytes) const {
    HARTLEY_ASSIGN(const InputOptions::Opened opened, input.open());
    Result<Specimen> specimen = take_specimen(*opened.source, most_bytes);
    const std::string& name = opened.input->name();
    if (!specimen.ok() && specimen.status().message().find(name) == std::string::npos)
      return specimen.status().at(name);
    if (specimen.ok() && !specimen->is_whole) {
      say("hartley: {}: only the first {} of rows are tried; --sample takes more", name,
          format_size(specimen->raw_bytes()));
    }
    return specimen;
  }

  Result<std::vector<Codec>> choose(const Specimen& specimen) const {
    std::vector<std::string> specs;
    if (!is_only_named) specs = lossless_candidates(specimen);
    const bool takes_usual = bounds.empty() && !is_lossless && !is_only_named;
    for (const std::string& bound : takes_usual ? usual_bounds(specimen) : bounds)
      std::ranges::move(lossy_candidates(specimen, bound), std::back_inserter(specs));
    specs.insert(specs.end(), codecs.begin(), codecs.end());
    std::vector<Codec> chosen;
    for (const std::string& spec : specs) {
      HARTLEY_ASSIGN(Codec codec, parse_codec(spec, specimen.description));
      if (std::ranges::find(chosen, spec, &Codec::spec) == chosen.end())
        chosen.push_back(std::move(codec));
    }
    return chosen;
  }

  Result<Contestants> start(const Description& description) const {
    const auto engine_for = [&](const char* name) {
      return DeviceOption{name, device.gpus}.start_engine(0,
                                                          Processor::pool_bytes(description, {}));
    };
    Contestants engines;
    if (device.name != "gpu") {
      HARTLEY_ASSIGN(engines.cpu, engine_for("cpu"));
    }
    if (device.name == "cpu") return engines;
    Result<std::unique_ptr<Engine>> gpu = engine_for("gpu");
    if (gpu.ok()) {
      engines.gpu = *std::move(gpu);
    } else if (!engines.cpu || gpu.status().code() != Code::kUnsupported) {
      return gpu.status();
    }
    return engines;
  }

  void introduce(const Specimen& specimen, size_t count, const Contestants& engines) const {
    if (input.is_quiet) return;
    std::string where = engines.cpu ? counted(engines.cpu->lanes(), "core") : "";
    if (engines.gpu) where += (where.empty() ? "" : " and ") + engines.gpu->gpu_note();
    if (!engines.gpu && device.name == "auto") where += ", as no GPU can be used";
    say("hartley: trying {} on {} of {}, with {}", counted(count, "codec"),
        format_size(specimen.raw_bytes()), shape_of(specimen.description), where);
  }

  std::string compress_command(const std::string& codec) const {
    std::string line = "hartley compress " + shell_word(input.path);
    const auto add = [&](std::string_view flag, const std::string& value) {
      if (!value.empty())
        line += fmt::format(" --{}{}{}", flag, value[0] == '-' ? '=' : ' ', shell_word(value));
    };
    for (const ReadingFlag& flag : reading_flags()) add(flag.name, input.*flag.value);
    for (const std::string& text : input.missing) add("missing", text);
    if (input.skips_bad_lines) line += " --skip-bad-lines";
    add("codec", codec);
    std::filesystem::path file = std::filesystem::path(input.path).filename();
    if (file.empty() || file.string()[0] == '-' || file.extension() == ".hty") file = "out";
    return line + " -o " + shell_word(file.replace_extension(".hty").string());
  }

  // Loss is only ever by request, so a lossy codec is put forward only for a bound that was given.
  void recommend(std::span<const Explored> all) const {
    print_line("");
    for (const Explored& one : all) {
      const bool is_asked = one.bound.empty() || !bounds.empty() || is_only_named;
      if (is_asked && one.is_picked(kBalanced)) print_line(compress_command(one.codec));
    }
  }
};

}  // namespace

void add_explore(Command& root) {
  Command command =
      root.add("explore", "Try codecs on a file or a pipe, and compare size, error and speed",
               "hartley explore night.wav --bound rel=0.001");
  Explore& explore = command.runs<Explore>();
  explore.input.declare(command);
  command.option("--codec", "SPEC", explore.codecs, "Another codec to try. It may be repeated");
  command.flag("--only", explore.is_only_named, "Try only the codecs that --codec names");
  command.option("--bound", "BOUND", explore.bounds,
                 "An error to allow, as in abs=0.01. It may be repeated (default: rel=0.01, "
                 "rel=0.001 and rel=0.0001)");
  command.flag("--lossless", explore.is_lossless, "Try no error bounds");
  command.option("--sample", "SIZE", explore.sample,
                 "How much of the input's first rows to try (default: 4MiB)");
  command.option("--format", "FORMAT", explore.format, "table (the default), json or csv");
  explore.device.declare(command);
}

}  // namespace hartley::cli
