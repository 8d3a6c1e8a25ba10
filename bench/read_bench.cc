// Reading streams back, and what a growing store costs.
#include <grpcpp/channel.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/support/sync_stream.h>

#include <csignal>

#include "hartley/v1/service.grpc.pb.h"
#include "kernels/codec/frame_cpu.h"
#include "raw_writer.h"
#include "servers.h"

namespace hartley::bench {
namespace {

constexpr uint64_t kReadBytes = uint64_t{256} << 20;

// Each copy is a frame.
void store_copies(const std::string& address, const StreamSpec& spec, ByteView copy,
                  uint64_t copies) {
  RawWriter writer(address, spec);
  const uint64_t rows = copy.size() / spec.description.row_bytes();
  for (uint64_t i = 0; i < copies; ++i) {
    writer.wait([&](const v1::Ack& ack) { return ack.limit() >= writer.rows_sent() + rows; });
    require(writer.send(copy, true), "the server ended the call");
  }
  writer.wait([&](const v1::Ack& ack) { return ack.framed() == writer.rows_sent(); });
}

// Takes up to `most` replies and parses only the last, so that the server is what gets measured.
// Gives the seconds.
double read_replies(const std::string& address, const v1::ReadRequest& request, uint64_t most,
                    grpc::ByteBuffer& last) {
  using grpc::internal::RpcMethod;
  const auto channel = own_channel(address);
  channel->WaitForConnected(std::chrono::system_clock::now() + std::chrono::seconds(10));
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientReader<grpc::ByteBuffer>> reader;
  const double took = seconds_of([&] {
    reader.reset(grpc::internal::ClientReaderFactory<grpc::ByteBuffer>::Create(
        channel.get(), {"/hartley.v1.HartleyService/Read", RpcMethod::SERVER_STREAMING}, &context,
        request));
    for (uint64_t i = 0; i < most; ++i) require(reader->Read(&last), "the read ended early");
  });
  context.TryCancel();
  reader->Finish();
  return took;
}

double read_speed(const std::string& address, const Signal& signal, uint64_t copies,
                  bool as_frames) {
  v1::ReadRequest request;
  request.set_stream("load/0");
  request.set_frames(as_frames);
  grpc::ByteBuffer last;
  const double took = read_replies(address, request, 1 + copies, last);
  v1::ReadResponse reply;
  require(grpc::SerializationTraits<v1::ReadResponse>::Deserialize(&last, &reply).ok(),
          "a reply does not parse");
  Scratch scratch;
  const Bytes samples = as_frames ? value_of(decode_frame(bytes_of(reply.frame()), scratch)).samples
                                  : values_of<uint8_t>(bytes_of(reply.rows().samples()));
  require(samples == signal.samples, signal.name + " came back changed");
  return static_cast<double>(copies * samples.size()) / took;
}

double constant_speed(const ServerProcess& server) {
  grpc::ByteBuffer last;
  return kReadBytes / read_replies(server.address(), {}, kReadBytes / kFrameBytes, last);
}

// The median, of reading one row by its time.
double seek_seconds(const std::string& address, const StreamSpec& spec, ByteView copy,
                    uint64_t copies) {
  constexpr uint64_t kSeeks = 101;
  const auto stub = v1::HartleyService::NewStub(own_channel(address));
  const size_t row_bytes = spec.description.row_bytes();
  const uint64_t rows = copy.size() / row_bytes;
  std::vector<double> times;
  for (uint64_t i = 0; i < kSeeks; ++i) {
    const RowOffset row(rows * copies * i / kSeeks);
    const int64_t time = time_at(spec.description.clock.rate, {}, row);
    v1::ReadRequest request;
    request.set_stream(spec.description.name);
    request.mutable_start()->set_time(time);
    request.mutable_end()->set_time(time + 1);
    v1::ReadResponse reply;
    times.push_back(seconds_of([&] {
      grpc::ClientContext context;
      const auto reader = stub->Read(&context, request);
      while (reader->Read(&reply)) {
      }
      require(reader->Finish().ok(), "a seek failed");
    }));
    require(reply.rows().first_offset() == row.value &&
                reply.rows().samples() ==
                    text_of(copy.subspan(row.value % rows * row_bytes, row_bytes)),
            "a seek found another row");
  }
  return median(times);
}

}  // namespace

void bench_read(const Setup& setup) {
  heading("Reading 256 MiB of a stream on one connection, from the page cache");
  const ServerProcess daemon = start_daemon(setup, {});
  const ServerProcess baseline = start_baseline(setup);
  std::vector<double> rows;
  std::vector<double> frames;
  std::vector<double> constant;
  for (Signal signal : setup.signals) {
    const uint64_t most = rows_per_frame(signal.description) * signal.description.row_bytes();
    signal.samples.resize(std::min(signal.samples.size(), most));
    const uint64_t copies = kReadBytes / signal.samples.size();
    store_copies(daemon.address(), spec_of(signal, 0, {{"none"}}), signal.samples, copies);
    rows.push_back(read_speed(daemon.address(), signal, copies, false));
    frames.push_back(read_speed(daemon.address(), signal, copies, true));
    constant.push_back(constant_speed(baseline));
    require(Client({{daemon.address()}}).delete_stream("load/0"));
    report(signal.name, gigabytes_per_second(rows.back()),
           "as frames " + gigabytes_per_second(frames.back()),
           "constant " + gigabytes_per_second(constant.back()));
  }
  for (const auto& [name, speeds] : {std::pair("as rows", rows), std::pair("as frames", frames)}) {
    const double share = geometric_mean(speeds) / geometric_mean(constant);
    report(name, gigabytes_per_second(geometric_mean(speeds)),
           "constant messages " + gigabytes_per_second(geometric_mean(constant)),
           fmt::format("{:.0f}%, {}", 100 * share, verdict(share >= 0.7, "70%")));
  }
}

void bench_growth(const Setup& setup) {
  constexpr uint64_t kCopies = 5000;
  heading("A stream of 50,000 frames of 32 KiB, beside one of 5,000");
  const Signal& signal = *with_three_channels(setup).front();
  const Bytes copy = signal.repeated((32 << 10) / signal.description.row_bytes());
  StreamSpec spec = spec_of(signal, 0, entropy_windows());
  spec.description.clock = {Clock::Kind::kRate, {1000, 1}, true};
  std::map<std::string, std::vector<double>> seconds;
  for (const uint64_t copies : {kCopies, 10 * kCopies}) {
    ServerProcess daemon = start_daemon(setup, {"HARTLEY_STORE_SEGMENT_SIZE=1MiB"});
    store_copies(daemon.address(), spec, copy, copies);
    seconds["start after kill -9"].push_back(daemon.restart(SIGKILL));
    std::vector<double> starts(5);
    for (double& start : starts) start = daemon.restart(SIGTERM);
    seconds["start"].push_back(median(starts));
    seconds["a seek by time"].push_back(seek_seconds(daemon.address(), spec, copy, copies));
  }
  for (const auto& [what, times] : seconds) {
    report(what, fmt::format("{:.2f} ms", 1e3 * times[1]), fmt::format("{:.2f} ms", 1e3 * times[0]),
           verdict(times[1] <= 2 * times[0], "twice"));
  }
}

}  // namespace hartley::bench
