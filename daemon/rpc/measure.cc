#include "daemon/rpc/request_source.h"
#include "engine/file_measure.h"
#include "kernels/core/error.h"
#include "proto/convert.h"

namespace hartley {
namespace {

constexpr size_t kMostReplyValues = size_t{1} << 16;
// A client that sends less than this may well be waiting for the results.
constexpr size_t kLeastBulkBytes = size_t{256} << 10;

Status send_block(const ResultBlock& block, const std::string& label,
                  const MeasureExchange& exchange) {
  const auto each =
      static_cast<uint32_t>(std::max<size_t>(kMostReplyValues / block.values_per_window(), 1));
  for (uint32_t first = 0; first < block.windows; first += each) {
    ResultBlock part;
    extend(part, block, first, each);
    v1::MeasureResponse response;
    to_proto(part, *response.add_results());
    response.mutable_results(0)->set_measure(label);
    HARTLEY_TRY(exchange.send(response));
  }
  return {};
}

}  // namespace

Status serve_measure(const OneOff& call, const MeasureExchange& exchange) {
  RequestSource source(exchange);
  HARTLEY_ASSIGN(const v1::StreamSpec spec, source.open());
  if (!spec.codec().empty())
    return error(Code::kUsage, "nothing is compressed; leave the codec out of the description");
  if (static_cast<size_t>(spec.measures().specs_size()) > kMostMeasures)
    return error(Code::kLimit, "there are {} measures; the limit is {}",
                 spec.measures().specs_size(), kMostMeasures);
  HARTLEY_ASSIGN(Measuring measuring,
                 Measuring::plan(source, from_proto(spec.measures()),
                                 {"the input", "measures.window", call.window_bytes}));

  const Description& description = source.description();
  const uint64_t row_bytes =
      description.row_bytes() + (description.timestamped() ? sizeof(int64_t) : 0);
  v1::MeasureResponse first;
  for (const MeasureSpec& own : measuring.specs()) {
    if (const uint64_t bytes = own.window * row_bytes; bytes > call.window_bytes) {
      return error(
          Code::kLimit,
          "a window of {} rows takes {}, and a call may hold {}; shorten it, or raise memory.pool",
          own.window, format_size(bytes), format_size(call.window_bytes));
    }
    v1::Measure& added = *first.add_measures();
    added.set_id(first.measures_size() - 1);
    added.set_spec(own.text());
    added.set_name(own.label());
    added.set_first_offset(measuring.first_row().value);
  }
  HARTLEY_TRY(exchange.send(first));
  const auto send_runs = [&](std::span<const WindowRun> runs) {
    for (const WindowRun& run : runs)
      HARTLEY_TRY(send_block(
          run.results, first.measures(static_cast<int>(run.results.measure)).name(), exchange));
    return Status();
  };
  const auto is_bulk = [](const RowBlock& block) {
    return block.samples.size() >= kLeastBulkBytes;
  };
  return measuring.run(call.engine(), {send_runs, is_bulk}, call.ration).status();
}

}  // namespace hartley
