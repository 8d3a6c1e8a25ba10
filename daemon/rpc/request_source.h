// The rows of a one-off call's requests.
#pragma once

#include "daemon/rpc/one_off.h"
#include "formats/rows.h"

namespace hartley {

class RequestSource final : public Source {
 public:
  // For any request that has a `description` and `rows`.
  template <typename Request, typename Response>
  explicit RequestSource(const Exchange<Request, Response>& exchange)
      : receive_([&exchange](Message& message) -> Result<bool> {
          Request request;
          Result<bool> more = exchange.receive(request);
          message.description.reset();
          if (request.has_description())
            message.description = std::move(*request.mutable_description());
          message.rows = std::move(*request.mutable_rows());
          return more;
        }) {}

  // Takes the description from the first request, and returns its spec.
  Result<v1::StreamSpec> open();
  Result<RowBlock> next() override;

 private:
  struct Message {
    std::optional<v1::FileDescription> description;
    v1::Rows rows;
  };

  Result<RowBlock> block_of(const v1::Rows& message);
  Status check_sequel(RowOffset first, const std::optional<Anchor>& earlier) const;

  std::function<Result<bool>(Message&)> receive_;
  Message message_;
  std::optional<RowOffset> end_;
  std::optional<Anchor> in_force_;
};

}  // namespace hartley
