#include "engine/distance.h"

#include "daemon/rpc/one_off.h"
#include "daemon/rpc/routing.h"
#include "formats/description.h"
#include "kernels/core/error.h"
#include "proto/convert.h"

namespace hartley {
namespace {

constexpr std::chrono::milliseconds kProgressInterval{100};

class Distance {
 public:
  Distance(const OneOff& call, const DistanceExchange& exchange, Comparison comparison)
      : call_(call), exchange_(exchange), comparison_(std::move(comparison)) {}
  ~Distance() { call_.distance_bytes -= counted_; }
  Distance(const Distance&) = delete;
  Distance& operator=(const Distance&) = delete;

  Status take(const v1::DistanceRequest& request) {
    if (const v1::Sequence& sequence = request.sequence(); request.has_sequence()) {
      is_stored_ = sequence.has_stored();
      HARTLEY_TRY(is_stored_ ? read_stored(sequence) : begin_sent(sequence));
    }
    if (request.samples().empty()) return {};
    if (is_stored_) return error(Code::kUsage, "a stored sequence takes no samples");
    return append(bytes_of(request.samples()));
  }

  Status answer() {
    v1::DistanceResponse response;
    Instant due;
    HARTLEY_ASSIGN(const Distances found, comparison_.run(call_.engine(), [&](Progress progress) {
      if (progress.done < progress.total && Instant::clock::now() < due) return Status();
      due = Instant::clock::now() + kProgressInterval;
      response.mutable_progress()->set_done(progress.done);
      response.mutable_progress()->set_total(progress.total);
      return exchange_.send(response);
    }));
    for (size_t i = 0; i < found.names.size(); ++i) {
      response.Clear();
      v1::DistanceRow& row = *response.mutable_row();
      row.set_name(found.names[i]);
      row.set_approximate(is_approximate_);
      row.mutable_distances()->Add(found.row(i).begin(), found.row(i).end());
      if (!found.nearest.empty()) row.set_nearest(found.nearest[i]);
      if (!found.clusters.empty()) row.set_cluster(found.clusters[i]);
      HARTLEY_TRY(exchange_.send(response));
    }
    for (const auto& [first, second, distance, size] : found.merges) {
      v1::Merge& merge = *response.mutable_merge();
      merge.set_first(first);
      merge.set_second(second);
      merge.set_distance(distance);
      merge.set_size(size);
      HARTLEY_TRY(exchange_.send(response));
    }
    return {};
  }

 private:
  Status append(ByteView samples) {
    HARTLEY_TRY(comparison_.append(samples));
    const uint64_t most = call_.registry.services().config.share_bytes();
    const uint64_t held = comparison_.bytes_held();
    if ((call_.distance_bytes += held - std::exchange(counted_, held)) <= most) return {};
    return error(Code::kLimit,
                 "the sequences of the open Distance calls take more than {}; send fewer, or raise "
                 "memory.stream_share",
                 format_size(most));
  }

  Status begin_sent(const v1::Sequence& sequence) {
    StreamSpec spec{{.channels = {{}}}};
    if (sequence.has_spec()) {
      HARTLEY_ASSIGN(spec, from_proto("", sequence.spec()));
      HARTLEY_TRY(check_description(spec.description));
    }
    return comparison_.begin(sequence.name(), spec.description, sequence.reference());
  }

  Status read_stored(const v1::Sequence& sequence) {
    const v1::StoredRange& range = sequence.stored();
    v1::ReadRequest request;
    request.set_stream(range.stream());
    *request.mutable_start() = range.start();
    *request.mutable_end() = range.end();
    *request.mutable_channels() = range.channels();
    const auto take_reply = [&](const ReadReply& whole) -> Status {
      const v1::ReadResponse& reply = whole.message;
      is_approximate_ = is_approximate_ || !reply.rows().error_bounds().empty();
      if (whole.rows) return append(whole.rows->samples);
      if (reply.has_rows()) return append(bytes_of(reply.rows().samples()));
      if (reply.has_gap()) {
        const Gap gap = from_proto(reply.gap());
        return gap.cause.at(fmt::format("rows {} to {} of stream '{}' cannot be read", gap.first,
                                        gap.end, range.stream()));
      }
      HARTLEY_ASSIGN(const StreamInfo info, from_proto(reply.stream()));
      Description chosen = info.description;
      if (!range.channels().empty()) chosen.channels.clear();
      for (const uint32_t channel : range.channels())
        chosen.channels.push_back(info.description.channels[channel]);
      return comparison_.begin(sequence.name().empty() ? range.stream() : sequence.name(), chosen,
                               sequence.reference());
    };
    return route(serve_read, call_, request, Send<ReadReply>(take_reply));
  }

  const OneOff& call_;
  const DistanceExchange& exchange_;
  Comparison comparison_;
  bool is_stored_ = false;
  bool is_approximate_ = false;
  uint64_t counted_ = 0;  // In call_.distance_bytes.
};

}  // namespace

Status serve_distance(const OneOff& call, const DistanceExchange& exchange) {
  v1::DistanceRequest request;
  HARTLEY_ASSIGN(bool more, exchange.receive(request));
  const v1::DistanceOptions& options = request.options();
  HARTLEY_ASSIGN(Comparison comparison,
                 Comparison::create({options.symbols(), options.linkage(), options.clusters()}));
  Distance distance(call, exchange, std::move(comparison));
  while (more) {
    HARTLEY_TRY(distance.take(request));
    HARTLEY_ASSIGN(more, exchange.receive(request));
    if (more && request.has_options())
      return error(Code::kUsage, "only the first message may have options");
  }
  return distance.answer();
}

}  // namespace hartley
