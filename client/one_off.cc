// The client's calls that store nothing.
#include <thread>

#include "connection.h"
#include "kernels/codec/frame.h"
#include "kernels/core/error.h"
#include "kernels/core/text.h"
#include "proto/convert.h"

namespace hartley {
namespace {

using Stub = Connection::Stub;

template <typename Request>
using Send = std::function<Status(const Request&)>;

// Sends `first` and then, on another thread, what `feed` gives, while `take` gets the replies.
template <typename Request, typename Response, typename Feed, typename Take>
Status exchange(Connection& connection,
                std::unique_ptr<grpc::ClientReaderWriter<Request, Response>> (Stub::*method)(
                    grpc::ClientContext*),
                const Request& first, Feed feed, Take take) {
  Status result;
  HARTLEY_TRY(connection.on_any([&](Stub& stub) {
    const auto context = connection.new_context();
    const auto call = (stub.*method)(context.get());
    if (!call->Write(first)) return connection.outcome_of(call->Finish(), *context);

    Status source_failure;
    std::jthread sender([&] {
      bool open = true;
      const Status fed = feed([&](const Request& request) {
        open = call->Write(request);
        return open ? Status() : Status(Code::kCancelled, "the call has ended");
      });
      if (!open) return;
      source_failure = fed;
      // Ending the requests instead would close a file that lacks the rest.
      if (!fed.ok()) return context->TryCancel();
      // gRPC resets a call whose end comes in an empty frame while its window is below zero, as it
      // is after the window has shrunk. An end that rides on a message waits for the window.
      call->WriteLast(Request(), {});
    });
    for (Response response; result.ok() && call->Read(&response);) result = take(response);
    if (!result.ok()) context->TryCancel();
    sender.join();
    const Status ended = connection.outcome_of(call->Finish(), *context).status;
    if (result.ok()) result = source_failure.ok() ? ended : source_failure;
    // What the source has given cannot be had again for another try.
    return Outcome();
  }));
  return result;
}

Status check_size(const RowBlock& block, const Description& description) {
  if (block.rows <= block.samples.size() &&
      block.samples.size() == block.rows * description.row_bytes() &&
      block.times.size() == (description.timestamped() ? block.rows : 0)) {
    return {};
  }
  return error(Code::kInvalid,
               "the block at row {} has {} bytes of samples and {} times, which are not {} rows of "
               "{} x {} with {}",
               block.first, block.samples.size(), block.times.size(), block.rows,
               name_of(description.type), description.channels.size(), describe(description.clock));
}

template <typename Request>
auto feed_rows(const Description& description, const std::function<Result<RowBlock>()>& source) {
  return [&](const Send<Request>& send) -> Status {
    for (Request request;;) {
      HARTLEY_ASSIGN(const RowBlock block, source());
      HARTLEY_TRY(check_size(block, description));
      if (block.rows == 0) return {};
      HARTLEY_TRY(in_messages(block, description, [&](const RowBlock& part) {
        request.Clear();
        to_proto(part, *request.mutable_rows());
        return send(request);
      }));
    }
  };
}

Status send_sequence(const Sequence& sequence, const Send<v1::DistanceRequest>& send) {
  v1::DistanceRequest request;
  v1::Sequence& message = *request.mutable_sequence();
  message.set_name(sequence.name);
  message.set_reference(sequence.is_reference);
  if (!sequence.stream.empty()) {
    v1::StoredRange& stored = *message.mutable_stored();
    stored.set_stream(sequence.stream);
    to_proto(sequence.from, *stored.mutable_start());
    to_proto(sequence.to, *stored.mutable_end());
    stored.mutable_channels()->Add(sequence.channels.begin(), sequence.channels.end());
  } else if (!sequence.description.channels.empty()) {
    to_proto(StreamSpec{sequence.description}, *message.mutable_spec());
  }
  for (size_t at = 0; at == 0 || at < sequence.samples.size(); at += kFrameBytes, request.Clear()) {
    request.mutable_samples()->assign(text_of(sequence.samples).substr(at, kFrameBytes));
    HARTLEY_TRY(send(request));
  }
  return {};
}

}  // namespace

Status Client::compress(const Description& description, const std::string& codec,
                        const CompressHandlers& handlers) const {
  HARTLEY_TRY(check_utf8(StreamSpec{description, {}, codec}));
  v1::CompressRequest first;
  to_proto(description, *first.mutable_description());
  first.mutable_description()->mutable_spec()->set_codec(codec);

  return exchange(*connection_, &Stub::Compress, first,
                  feed_rows<v1::CompressRequest>(description, handlers.source),
                  [&](const v1::CompressResponse& response) {
                    return handlers.on_bytes(bytes_of(response.data()));
                  });
}

Status Client::decompress(const DecompressHandlers& handlers) const {
  v1::DecompressRequest first;
  first.mutable_options()->set_skip_gaps(handlers.on_gap != nullptr);

  const auto feed = [&](const Send<v1::DecompressRequest>& send) -> Status {
    for (v1::DecompressRequest request;;) {
      HARTLEY_ASSIGN(const ByteView bytes, handlers.source());
      if (bytes.empty()) return {};
      for (size_t at = 0; at < bytes.size(); at += kFrameBytes) {
        request.mutable_data()->assign(text_of(bytes).substr(at, kFrameBytes));
        HARTLEY_TRY(send(request));
      }
    }
  };
  Description description;
  const auto take = [&](const v1::DecompressResponse& response) -> Status {
    if (response.has_description()) {
      HARTLEY_ASSIGN(description, from_proto(response.description()));
      return handlers.on_description ? handlers.on_description(description) : Status();
    }
    if (response.has_gap()) {
      const Gap gap = from_proto(response.gap());
      return handlers.on_gap ? handlers.on_gap(gap) : gap.cause;
    }
    if (!response.has_rows()) return {};
    if (description.channels.empty())
      return error(Code::kInvalid, "the daemon sent rows before their description");
    HARTLEY_ASSIGN(const RowBlock rows, from_proto(response.rows(), description));
    return handlers.on_rows(rows);
  };
  return exchange(*connection_, &Stub::Decompress, first, feed, take);
}

Status Client::measure(const Description& description, const Measures& measures,
                       const MeasureHandlers& handlers) const {
  HARTLEY_TRY(check_utf8(StreamSpec{description, measures}));
  v1::MeasureRequest first;
  to_proto(description, *first.mutable_description());
  to_proto(measures, *first.mutable_description()->mutable_spec()->mutable_measures());
  std::vector<MeasureInfo> known;
  const auto take = [&](const v1::MeasureResponse& response) -> Status {
    for (const v1::Measure& own : response.measures())
      known.push_back({own.id(), own.spec(), own.name(), RowOffset(own.first_offset())});
    for (const v1::ResultBlock& message : response.results()) {
      HARTLEY_ASSIGN(const ResultBlock block, from_proto(message));
      if (block.measure >= known.size())
        return error(Code::kInvalid, "the daemon sent results before their measure");
      HARTLEY_TRY(handlers.on_results(known[block.measure], block));
    }
    return {};
  };
  return exchange(*connection_, &Stub::Measure, first,
                  feed_rows<v1::MeasureRequest>(description, handlers.source), take);
}

Result<Distances> Client::distance(std::span<const Sequence> sequences,
                                   const DistanceOptions& options,
                                   const std::function<Status(Progress)>& on_progress) const {
  Distances found;
  bool is_text = is_utf8(options.symbols) && is_utf8(options.linkage);
  for (const Sequence& sequence : sequences) {
    HARTLEY_TRY(check_utf8(StreamSpec{sequence.description}));
    is_text = is_text && is_utf8(sequence.name) && is_utf8(sequence.stream);
    if (sequence.is_reference)
      found.references.push_back(sequence.name.empty() ? sequence.stream : sequence.name);
  }
  if (!is_text) return error(Code::kUsage, "a name or an option is not UTF-8");
  v1::DistanceRequest first;
  first.mutable_options()->set_symbols(options.symbols);
  first.mutable_options()->set_linkage(options.linkage);
  first.mutable_options()->set_clusters(options.clusters);

  const auto feed = [&](const Send<v1::DistanceRequest>& send) {
    for (const Sequence& sequence : sequences) HARTLEY_TRY(send_sequence(sequence, send));
    return Status();
  };
  const auto take = [&](const v1::DistanceResponse& response) {
    if (const v1::Merge& merge = response.merge(); response.has_merge())
      found.merges.push_back({merge.first(), merge.second(), merge.distance(), merge.size()});
    if (const v1::DistanceRow& row = response.row(); response.has_row()) {
      found.names.push_back(row.name());
      found.approximate = row.approximate();
      found.matrix.insert(found.matrix.end(), row.distances().begin(), row.distances().end());
      if (row.has_nearest()) found.nearest.push_back(row.nearest());
      if (row.has_cluster()) found.clusters.push_back(row.cluster());
    }
    if (!response.has_progress() || !on_progress) return Status();
    return on_progress({response.progress().done(), response.progress().total()});
  };
  HARTLEY_TRY(exchange(*connection_, &Stub::Distance, first, feed, take));
  return found;
}

}  // namespace hartley
