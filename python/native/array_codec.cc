#include "native/array_codec.h"

#include "formats/description.h"
#include "formats/hty.h"
#include "kernels/codec/marks.h"
#include "kernels/core/error.h"

namespace hartley::python {
namespace {

// About what a core takes for a byte of rows, and for a byte of a frame, in ns.
constexpr uint64_t kEncodingWork = 3;
constexpr uint64_t kDecodingWork = 3;

}  // namespace

Result<Bytes> compress_rows(const Description& description, const Samples& samples,
                            std::span<const int64_t> times, const Marks& marks,
                            std::string_view codec, const Call& call) {
  HARTLEY_TRY(check_description(description));
  HARTLEY_ASSIGN(const Codec chosen, parse_codec(codec, description));
  const uint64_t row_bytes = description.row_bytes();
  const RowOffset end(samples.bytes.size() / row_bytes);
  if (times.size() != (description.timestamped() ? end.value : 0))
    return error(Code::kUsage, "there are {} times for {} rows", times.size(), end);
  Bytes file;
  Output output("the output", [&](ByteView bytes) {
    file.insert(file.end(), bytes.begin(), bytes.end());
    return Status();
  });
  HtyWriter writer(output, description);
  HARTLEY_ASSIGN(const auto runner,
                 Runner::start(call, samples.bytes.size() * kEncodingWork, samples.gpu));
  for (RowOffset first, next; first < end; first = next) {
    next = std::min(end, end_of_frame(description, chosen.chain, first));
    Marks own = slice(marks, first, next);
    while (own.size() > kMostFrameMarks) {
      next = first + (next - first) / 2;
      own = slice(marks, first, next);
    }
    const JobPtr job = Job::encoding(frame_input(
        description, chosen.chain, first,
        SpanList(samples.bytes.subspan(first.value * row_bytes, (next - first) * row_bytes)),
        SpanList(times.empty() ? ByteView()
                               : ByteView(reinterpret_cast<const uint8_t*>(&times[first.value]),
                                          (next - first) * sizeof(int64_t))),
        std::move(own)));
    job->gpu = samples.gpu;
    HARTLEY_TRY(runner->add(job, [&](Job& done) { return writer.write(done.encoded); }));
  }
  HARTLEY_TRY(runner->finish());
  HARTLEY_TRY(writer.finish());
  return file;
}

Result<Recording> decompress_file(ByteView file, const Call& call) {
  HARTLEY_ASSIGN(const auto runner, Runner::start(call, file.size() * kDecodingWork));
  Input input("the data", [&](uint8_t* out, size_t most) -> Result<size_t> {
    const size_t count = std::min(most, file.size());
    std::copy_n(std::exchange(file, file.subspan(count)).data(), count, out);
    return count;
  });
  HARTLEY_ASSIGN(HtyReader reader, HtyReader::open(input));
  Recording recording{reader.description()};
  while (true) {
    HARTLEY_TRY(call.poll());
    HARTLEY_ASSIGN(std::optional<HtyReader::Frame> frame, reader.next());
    if (!frame) break;
    HARTLEY_TRY(runner->add(Job::decoding(std::move(frame->bytes), frame->header.raw_bytes()),
                            [&](Job& done) {
                              recording.add(done.decoded);
                              return Status();
                            }));
  }
  HARTLEY_TRY(runner->finish());
  return recording;
}

}  // namespace hartley::python
