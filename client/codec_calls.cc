// Client::compress and Client::decompress.
#include <thread>

#include "connection.h"
#include "kernels/codec/frame.h"
#include "kernels/core/error.h"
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
    grpc::ClientContext context;
    const auto call = (stub.*method)(&context);
    if (!call->Write(first)) return connection.outcome_of(call->Finish(), context);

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
      fed.ok() ? void(call->WritesDone()) : context.TryCancel();
    });
    for (Response response; result.ok() && call->Read(&response);) result = take(response);
    if (!result.ok()) context.TryCancel();
    sender.join();
    const Status ended = connection.outcome_of(call->Finish(), context).status;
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

}  // namespace

Status Client::compress(const Description& description, const std::string& codec,
                        const CompressHandlers& handlers) const {
  HARTLEY_TRY(check_utf8(StreamSpec{description, {}, codec}));
  v1::CompressRequest first;
  to_proto(description, *first.mutable_description());
  first.mutable_description()->mutable_spec()->set_codec(codec);

  const auto feed = [&](const Send<v1::CompressRequest>& send) -> Status {
    for (v1::CompressRequest request;;) {
      HARTLEY_ASSIGN(const RowBlock block, handlers.source());
      HARTLEY_TRY(check_size(block, description));
      if (block.rows == 0) return {};
      HARTLEY_TRY(in_messages(block, description, [&](const RowBlock& part) {
        request.Clear();
        to_proto(part, *request.mutable_rows());
        return send(request);
      }));
    }
  };
  return exchange(*connection_, &Stub::Compress, first, feed,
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

}  // namespace hartley
