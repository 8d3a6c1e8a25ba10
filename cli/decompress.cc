#include <unistd.h>

#include "cli/options.h"
#include "engine/file_codec.h"

namespace hartley::cli {
namespace {

struct Decompress {
  std::string path;
  OutputOptions output;
  DeviceOption device;

  Status run() const {
    HARTLEY_ASSIGN(const Format format, output.choose_format());
    HARTLEY_ASSIGN(const auto input, Input::open(path));
    HARTLEY_ASSIGN(HtyReader reader, HtyReader::open(*input));
    HARTLEY_ASSIGN(const auto file, output.create(format));
    HARTLEY_ASSIGN(const auto sink, output.open_rows(*file, format, reader.description()));
    HARTLEY_ASSIGN(const auto engine,
                   device.start_engine(*input, Processor::pool_bytes(reader.description(), {})));
    ProgressLine progress;
    const bool shows_progress = isatty(file->descriptor()) == 0;
    const auto write = [&](const RowBlock& block) {
      if (shows_progress)
        progress.show(file->written(), share_of(input->position(), input->size()));
      return sink->write(block);
    };
    HARTLEY_TRY(decode_file(
        *engine, reader,
        {.rows = write,
         .gap = [&](const Gap& gap) { return output.allow(gap); },
         .cut = [&](const Status& damage, RowOffset end) { return allow_cut(damage, end); },
         .skips_damage = output.skip_gaps}));
    HARTLEY_TRY(sink->finish());
    return file->commit();
  }

  Status allow_cut(const Status& damage, RowOffset end) const {
    if (!output.skip_gaps) {
      return error(Code::kDamaged, "{}; add --skip-gaps to take the rows before {}",
                   damage.message(), end);
    }
    say("hartley: {}; only the rows before {} are taken", damage.message(), end);
    return {};
  }
};

}  // namespace

void add_decompress(Command& root) {
  Command command = root.add("decompress", "Write the rows of a .hty file",
                             "hartley decompress night.hty -o night.wav");
  Decompress& decompress = command.runs<Decompress>();
  command.argument("INPUT", decompress.path, "A .hty file, or - for a pipe");
  decompress.output.declare(command);
  decompress.device.declare(command);
}

}  // namespace hartley::cli
