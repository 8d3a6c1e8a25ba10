#include "rig.h"

#include "daemon/http/exposition.h"
#include "daemon/jetstream/jetstream_store.h"
#include "daemon/rpc/readers.h"
#include "nats_server.h"
#include "proto/convert.h"

namespace hartley::testing {
namespace {

constexpr uint64_t kRigRows = 400'000;
constexpr uint64_t kWindow = 50;
constexpr uint64_t kHop = 30;
constexpr const char* kMeasure = "std:window=50,hop=30";

Description rig_description() {
  return describe(SampleType::kI16, 1, {Clock::Kind::kRate, {1000}});
}

const std::vector<Measured>& rig_results() {
  static const std::vector<Measured> results =
      measure_on(*engine_on(Device::kCpu), rig_description(), {kMeasure}, rig_rows());
  return results;
}

Status read_rows(const Call& call, const std::string& name, const std::function<void()>& on_rows,
                 ReadBack& back) {
  v1::ReadRequest request;
  request.set_stream(name);
  request.mutable_start()->set_offset(0);
  return serve_read(call, request, [&](const ReadReply& whole) -> Status {
    const v1::ReadResponse& reply = whole.message;
    if (reply.has_stream()) return {};
    if (on_rows) on_rows();
    const RowOffset first(reply.has_gap() ? reply.gap().first_offset()
                                          : reply.rows().first_offset());
    if (first != back.end) return error(Code::kGap, "row {} follows {}", first, back.end);
    if (reply.has_gap()) {
      back.end = back.row_gaps.emplace_back(from_proto(reply.gap())).end;
      return {};
    }
    back.end = first + reply.rows().count();
    const Bytes sent = slice(rig_rows(), first, back.end).samples;
    back.has_loss = back.has_loss || whole.rows->samples != sent;
    const Tolerance tolerance{SampleType::kI16, whole.rows->error_bounds};
    if (tolerance.mismatch(SpanList(sent), SpanList(whole.rows->samples)) == sent.size()) return {};
    return error(Code::kConflict, "rows {} to {} are wrong", first, back.end);
  });
}

Status read_results(const Call& call, const std::string& name, ReadBack& back) {
  v1::SubscribeRequest request;
  request.set_stream(name);
  request.set_stop_when_caught_up(true);
  std::vector<int> seen(back.end.value < kWindow ? 0 : (back.end.value - kWindow) / kHop + 1);
  HARTLEY_TRY(serve_subscribe(call, request, [&](const v1::SubscribeResponse& reply) -> Status {
    for (const v1::ResultGap& message : reply.gaps()) {
      const Gap& gap = back.result_gaps.emplace_back(from_proto(message.windows()));
      for (uint64_t k = ceil_div(gap.first.value, kHop);
           k * kHop < gap.end.value && k < seen.size(); ++k)
        ++seen[k];
    }
    for (const v1::ResultBlock& block : reply.results()) {
      for (uint64_t start = block.first_offset(); const double value : block.values()) {
        if (start % kHop != 0 || start / kHop >= seen.size() ||
            std::abs(value - rig_results()[start / kHop].value()) > 1e-9)
          return error(Code::kConflict, "the result at row {} is wrong", start);
        ++seen[start / kHop];
        start += kHop;
      }
    }
    return {};
  }));
  const auto odd = std::ranges::find_if(seen, [](int count) { return count != 1; });
  if (odd == seen.end()) return {};
  return error(Code::kGap, "the result at row {} came {} times", (odd - seen.begin()) * kHop, *odd);
}

}  // namespace

bool eventually(const std::function<bool()>& condition) {
  const Instant deadline = Instant::clock::now() + std::chrono::seconds(30);
  for (Duration pause = std::chrono::microseconds(20); !condition(); pause += pause / 8) {
    if (Instant::clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

const RowBlock& rig_rows() {
  static const RowBlock rows = [] {
    Random random(5);
    RowBlock made = make_rows(rig_description(), Signal::kWalk, kRigRows, random);
    made.marks = {};
    return made;
  }();
  return rows;
}

StreamSpec rig_spec(const std::string& name, Retention retention) {
  StreamSpec spec{rig_description(), {{kMeasure}}, "fast", retention};
  spec.description.name = name;
  return spec;
}

Result<std::unique_ptr<RigWriter>> RigWriter::open(StreamPtr stream, const std::string& token) {
  std::unique_ptr<RigWriter> writer(new RigWriter(std::move(stream)));
  HARTLEY_TRY(writer->stream_->attach(writer->link_, token));
  HARTLEY_CHECK(eventually([&] {
    writer->acks();
    return writer->opened_ || !writer->failure_.ok();
  }));
  HARTLEY_TRY(writer->failure_);
  writer->acks_.durable = writer->sent_ = writer->opened_->resume;
  return writer;
}

const Acks& RigWriter::acks() {
  News news = stream_->poll(*link_);
  if (news.opened) opened_ = std::move(news.opened);
  if (news.acks) acks_ = *news.acks;
  if (news.closed) failure_ = *news.closed;
  return acks_;
}

void RigWriter::send(uint64_t rows, bool flush) {
  const RowBlock block = slice(rig_rows(), sent_, sent_ + rows);
  const Chunk chunk{sent_, SpanList(block.samples),          {}, {},
                    flush, std::to_string(block.end().value)};
  HARTLEY_CHECK(eventually([&] { return stream_->append(link_, chunk); }));
  sent_ = block.end();
}

void RigWriter::send_shared(const std::shared_ptr<Bytes>& samples, bool flush) {
  const Chunk chunk{sent_, SpanList(*samples), {}, {}, flush, {}, samples};
  HARTLEY_CHECK(eventually([&] { return stream_->append(link_, chunk); }));
  sent_ = sent_ + samples->size() / sizeof(int16_t);
}

Status RigWriter::write(uint64_t rows, bool flush) {
  send(rows, flush);
  HARTLEY_CHECK(eventually(
      [&] { return (flush ? acks().framed : acks().durable) >= sent_ || !failure_.ok(); }));
  return failure_;
}

Rig::Rig(std::shared_ptr<FakeDisk> on)
    : disk(std::move(on)),
      config{.data_dir = kFolder,
             .device = DeviceChoice::kCpu,
             .pool_bytes = uint64_t{16} << 20,
             .cpu_threads = 1,
             .batch_deadline = {},
             .commit_interval = {}} {
  log::set_level(std::getenv("HARTLEY_TEST_LOG") == nullptr ? log::Level::kOff
                                                            : log::Level::kDebug);
  const auto set_clocks = [this](RetentionOptions& options) {
    options.sweep_interval = {};
    options.wall_clock = [this] { return wall_time() + wall_shift.load().count(); };
    options.steady_clock = [this] {
      return Instant::clock::now().time_since_epoch() + steady_shift.load();
    };
  };
  surroundings.adjust_jetstream = [set_clocks](JetStreamOptions& options) {
    options.snapshot_messages = 64;
    options.page_entries = 4;
    set_clocks(options);
  };
  surroundings.adjust_store = [this, set_clocks](LocalStoreOptions& options) {
    options.files = disk;
    options.segment_bytes = segment_bytes;
    options.least_reserve_bytes = reserve_bytes;
    options.most_recomputed_bytes = most_recomputed_bytes;
    options.most_framed_streams = most_framed_streams;
    options.journal_file_bytes = 2048;
    set_clocks(options);
  };
  gate_ = value_of(Gate::open(config));
}

Status Rig::start() {
  stop();
  HARTLEY_ASSIGN(node_, Node::start(config, metrics_, surroundings));
  return node_->join("rig");
}

void Rig::use_jetstream() {
  config.backend = Config::Backend::kJetStream;
  config.jetstream = NatsServer::shared().new_cluster();
}

uint64_t Rig::frame_bytes(const std::string& name) {
  const std::string id = info(name).id;
  if (config.backend == Config::Backend::kLocal) return disk->used_bytes("/data/segments/" + id);
  const Topic data = static_cast<JetStreamStore&>(registry().services().store).site().data_of(0);
  uint64_t bytes = 0;
  for (auto next = data.first_from(1); next.ok(); next = data.first_from(next->sequence + 1)) {
    const ByteView body = bytes_of(next->body).subspan(Envelope::kBytes);
    if (next->key == id && !body.empty() && body[0] == kFrameMarker[0]) bytes += body.size();
  }
  return bytes;
}

Status Rig::drain_and_stop() { return std::exchange(node_, nullptr)->drain(); }

std::unique_ptr<RigWriter> Rig::writer(const std::string& name, Retention retention) {
  return value_of(RigWriter::open(value_of(registry().find_or_create(rig_spec(name, retention)))));
}

ReadBack Rig::read_back(const std::string& name, const std::function<void()>& on_rows) {
  const Instant deadline = Instant::clock::now() + std::chrono::seconds(30);
  const Call call{registry(), alerts(), gate_->caller(""), [&] {
                    return Instant::clock::now() < deadline ? Status()
                                                            : error(Code::kCancelled, "it hangs");
                  }};
  ReadBack back;
  back.wrong = read_rows(call, name, on_rows, back);
  if (back.wrong.ok()) back.wrong = read_results(call, name, back);
  back.wrong = back.wrong.at(name);
  return back;
}

std::string Rig::metrics_text() { return expose_metrics(metrics_, node_.get()); }

}  // namespace hartley::testing
