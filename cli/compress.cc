#include "cli/options.h"
#include "engine/file_codec.h"

namespace hartley::cli {
namespace {

struct Compress {
  InputOptions input;
  OutputOptions output;
  DeviceOption device;
  std::string codec = "default";

  Status run() const {
    if (output.path.empty())
      return error(Code::kUsage,
                   "name the output with -o FILE.hty, or -o - for the standard output");
    HARTLEY_TRY(parse_codec(codec).status());
    HARTLEY_ASSIGN(const std::vector<InputOptions::Opened> parts, input.open_parts());
    if (parts.size() > 1 && output.path == "-")
      return error(Code::kUsage,
                   "{} has several rates, so name a file with -o, or choose one with --rate",
                   parts[0].input->name());
    // None is begun while another does not suit the codec, or its name is taken.
    for (const InputOptions::Opened& part : parts)
      HARTLEY_TRY(parse_codec(codec, part.source->description()).status());
    for (const InputOptions::Opened& part : std::span(parts).subspan(1))
      HARTLEY_TRY(output_of(part).create(Format::kHty).status());
    for (const InputOptions::Opened& part : parts) HARTLEY_TRY(compress(part));
    return {};
  }

  // night.hty becomes night.256Hz.hty.
  OutputOptions output_of(const InputOptions::Opened& opened) const {
    OutputOptions own = output;
    if (!opened.part.empty())
      own.path.insert(own.path.size() - (own.path.ends_with(".hty") ? 4 : 0), "." + opened.part);
    return own;
  }

  Status compress(const InputOptions::Opened& opened) const {
    const Description& description = opened.source->description();
    HARTLEY_ASSIGN(const Codec chosen, parse_codec(codec, description));
    HARTLEY_ASSIGN(const auto file, output_of(opened).create(Format::kHty));
    HARTLEY_ASSIGN(const auto engine,
                   device.start_engine(*opened.input, Processor::pool_bytes(description, {})));

    HARTLEY_ASSIGN(const uint64_t raw_bytes,
                   encode_file(*engine, *opened.source, chosen.chain, *file));
    HARTLEY_TRY(file->commit());
    say("{}: {} of rows in {}, ratio {:.2f}", file->name(), format_size(raw_bytes),
        format_size(file->written()),
        static_cast<double>(raw_bytes) / static_cast<double>(file->written()));
    return {};
  }
};

}  // namespace

void add_compress(Command& root) {
  Command command = root.add("compress", "Compress a file or a pipe into a .hty file",
                             "hartley compress night.wav -o night.hty");
  Compress& compress = command.runs<Compress>();
  compress.input.declare(command);
  compress.output.declare_file(command, "The .hty file, or - for the standard output");
  command.option("--codec", "SPEC", compress.codec, kCodecHelp);
  compress.device.declare(command);
}

}  // namespace hartley::cli
