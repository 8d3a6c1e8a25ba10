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
    HARTLEY_ASSIGN(const Codec chosen, parse_codec(codec));
    HARTLEY_ASSIGN(const InputOptions::Opened opened, input.open());
    const Description& description = opened.source->description();
    HARTLEY_ASSIGN(const auto file, output.create(Format::kHty));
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
  command.option("--codec", "SPEC", compress.codec,
                 "A preset (fast, default, max) or stages joined by +");
  compress.device.declare(command);
}

}  // namespace hartley::cli
