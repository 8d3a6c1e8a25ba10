#include "cli/options.h"
#include "engine/offline.h"
#include "formats/hty.h"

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
    HARTLEY_ASSIGN(const auto sink, open_sink(*file, format, reader.description()));
    HARTLEY_ASSIGN(const auto engine,
                   device.start_engine(*input, Processor::pool_bytes(reader.description(), {})));
    HARTLEY_TRY(copy_rows(reader, *engine, *sink));
    HARTLEY_TRY(sink->finish());
    return file->commit();
  }

  Status copy_rows(HtyReader& reader, Engine& engine, Sink& sink) const {
    JobQueue queue(engine);
    std::deque<HtyReader::Frame> waiting;
    const auto write_one = [&] {
      const JobPtr job = queue.take();
      const HtyReader::Frame frame = std::move(waiting.front());
      waiting.pop_front();
      if (job->status.ok()) return sink.write(job->decoded);
      return output.allow(
          {frame.header.first, frame.header.end(), at_frame(job->status, frame.place)});
    };
    for (std::optional<RowOffset> end;;) {
      Result<std::optional<HtyReader::Frame>> next = reader.next();
      if (next.status().code() == Code::kDamaged && end) {
        if (!output.skip_gaps)
          return error(Code::kDamaged, "{}; add --skip-gaps to take the rows before {}",
                       next.status().message(), *end);
        say("hartley: {}; only the rows before {} are taken", next.status().message(), *end);
        break;
      }
      HARTLEY_ASSIGN(auto frame, std::move(next));
      if (!frame) break;
      if (end && *end != frame->header.first) {
        HARTLEY_TRY(output.allow(
            {*end, frame->header.first, error(Code::kGap, "they are not in the file")}));
      }
      end = frame->header.end();
      queue.add(Job::decoding(std::exchange(frame->bytes, {}), frame->header.raw_bytes()));
      waiting.push_back(*std::move(frame));
      while (queue.full()) HARTLEY_TRY(write_one());
    }
    while (!queue.empty()) HARTLEY_TRY(write_one());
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
