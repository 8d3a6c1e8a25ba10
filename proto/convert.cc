#include "proto/convert.h"

#include "kernels/codec/frame.h"
#include "kernels/core/bytes.h"
#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley {
namespace {

static_assert(static_cast<int>(Code::kDenied) == v1::ERROR_CODE_DENIED);
static_assert(static_cast<int>(SampleType::kF64) == v1::SAMPLE_TYPE_F64);

void put_keep(const Keep& keep, v1::Keep& out) {
  if (keep.age) out.set_age(keep.age->count());
  if (keep.bytes) out.set_bytes(*keep.bytes);
}

void put_retention(const Retention& retention, v1::Retention& out) {
  if (retention.samples != Keep()) put_keep(retention.samples, *out.mutable_samples());
  if (retention.results != Keep()) put_keep(retention.results, *out.mutable_results());
  if (retention.events != Keep()) put_keep(retention.events, *out.mutable_events());
}

Retention retention_of(const v1::Retention& message) {
  const auto keep_of = [](const v1::Keep& given) {
    Keep keep;
    if (given.has_age()) keep.age = Duration(given.age());
    if (given.has_bytes()) keep.bytes = given.bytes();
    return keep;
  };
  return {keep_of(message.samples()), keep_of(message.results()), keep_of(message.events())};
}

// For v1::StreamSpec and v1::Stream.
template <typename Message>
void put_description(const Description& description, Message& out) {
  out.set_type(static_cast<v1::SampleType>(description.type));
  for (const Channel& channel : description.channels) {
    v1::Channel& added = *out.add_channels();
    added.set_name(channel.name);
    added.set_unit(channel.unit);
    if (channel.gain != 1) added.set_gain(channel.gain);
    added.set_zero(channel.zero);
  }
  out.mutable_labels()->insert(description.labels.begin(), description.labels.end());
  if (description.image != ImageShape()) {
    out.mutable_image()->set_width(description.image.width);
    out.mutable_image()->set_height(description.image.height);
  }
  const Clock& clock = description.clock;
  if (clock.kind == Clock::Kind::kNone) return;
  out.mutable_clock()->set_relative(clock.relative);
  if (clock.kind == Clock::Kind::kTimestamps) {
    out.mutable_clock()->mutable_timestamps();
  } else {
    out.mutable_clock()->mutable_rate()->set_rows(clock.rate.rows);
    out.mutable_clock()->mutable_rate()->set_seconds(clock.rate.seconds);
  }
}

template <typename Message>
Result<Description> description_of(const std::string& name, const Message& message) {
  if (!is_sample_type(message.type())) {
    return error(
        Code::kUsage,
        "{} is not a sample type; set the type to one from SAMPLE_TYPE_U8 to SAMPLE_TYPE_F64",
        static_cast<int>(message.type()));
  }
  Description description{.name = name,
                          .type = static_cast<SampleType>(message.type()),
                          .labels = {message.labels().begin(), message.labels().end()},
                          .image = {message.image().width(), message.image().height()}};
  for (const v1::Channel& channel : message.channels()) {
    description.channels.push_back(
        {channel.name(), channel.unit(), channel.has_gain() ? channel.gain() : 1, channel.zero()});
  }
  const v1::Clock& clock = message.clock();
  if (clock.has_timestamps()) description.clock = {Clock::Kind::kTimestamps, {}, clock.relative()};
  if (clock.has_rate()) {
    description.clock = {Clock::Kind::kRate,
                         {clock.rate().rows(), std::max<uint64_t>(clock.rate().seconds(), 1)},
                         clock.relative()};
  }
  return description;
}

}  // namespace

void to_proto(const Status& status, v1::Error& out) {
  out.set_code(static_cast<v1::ErrorCode>(status.code()));
  out.set_message(printable(status.message()));
}

Status from_proto(const v1::Error& message) {
  const bool known = message.code() > 0 && v1::ErrorCode_IsValid(message.code());
  return {known ? static_cast<Code>(message.code()) : Code::kUnsupported, message.message()};
}

void to_proto(const Measures& measures, v1::Measures& out) {
  for (const std::string& spec : measures.specs) out.add_specs(spec);
  out.set_window(measures.window);
  out.set_hop(measures.hop);
}

Measures from_proto(const v1::Measures& message) {
  return {{message.specs().begin(), message.specs().end()}, message.window(), message.hop()};
}

void to_proto(const StreamSpec& spec, v1::StreamSpec& out) {
  put_description(spec.description, out);
  to_proto(spec.measures, *out.mutable_measures());
  out.set_codec(spec.codec);
  if (spec.retention != Retention()) put_retention(spec.retention, *out.mutable_retention());
}

Result<StreamSpec> from_proto(const std::string& name, const v1::StreamSpec& message) {
  StreamSpec spec{.codec = message.codec(), .retention = retention_of(message.retention())};
  HARTLEY_ASSIGN(spec.description, description_of(name, message));
  spec.measures = from_proto(message.measures());
  return spec;
}

void to_proto(const StreamUpdate& update, v1::UpdateStreamRequest& out) {
  if (update.measures) to_proto(*update.measures, *out.mutable_measures());
  out.set_keep_measures(update.keep_measures);
  out.set_codec(update.codec);
  put_retention(update.retention, *out.mutable_retention());
  out.set_replace_retention(update.replace_retention);
  out.mutable_set_labels()->insert(update.set_labels.begin(), update.set_labels.end());
  for (const std::string& key : update.remove_labels) out.add_remove_labels(key);
  if (update.backfill) to_proto(*update.backfill, *out.mutable_backfill());
}

StreamUpdate from_proto(const v1::UpdateStreamRequest& message) {
  StreamUpdate update{
      .keep_measures = message.keep_measures(),
      .codec = message.codec(),
      .set_labels = {message.set_labels().begin(), message.set_labels().end()},
      .remove_labels = {message.remove_labels().begin(), message.remove_labels().end()},
      .retention = retention_of(message.retention()),
      .replace_retention = message.replace_retention()};
  if (message.has_measures()) update.measures = from_proto(message.measures());
  if (message.has_backfill()) update.backfill = from_proto(message.backfill());
  return update;
}

void to_proto(const StreamInfo& info, v1::Stream& out) {
  put_description(info.description, out);
  out.set_name(info.description.name);
  out.set_id(info.id);
  for (const MeasureInfo& measure : info.measures) {
    v1::Measure& added = *out.add_measures();
    added.set_id(measure.id);
    added.set_spec(measure.spec);
    added.set_name(measure.name);
    added.set_first_offset(measure.first.value);
  }
  out.set_codec(info.codec);
  out.set_create_time(info.created);
  out.set_accepted(info.accepted.value);
  out.set_durable(info.durable.value);
  out.set_framed(info.framed.value);
  out.set_measured(info.measured.value);
  out.set_raw_bytes(info.raw_bytes);
  out.set_stored_bytes(info.stored_bytes);
  out.set_ratio(info.ratio());
  out.set_result_bytes(info.result_bytes);
  out.set_first_offset(info.first.value);
  out.set_backfill_rows(info.backfill_rows);
  out.set_server(info.server);
  for (const LossyRange& range : info.lossy) {
    v1::LossyRange& added = *out.add_lossy();
    added.set_first_offset(range.first.value);
    if (range.end != RowOffset::max()) added.set_end_offset(range.end.value);
    added.set_bound(range.bound);
  }
  put_retention(info.retention, *out.mutable_retention());
  put_retention(info.effective_retention, *out.mutable_effective_retention());
  if (info.earliest_expired_time) out.set_earliest_expired_time(*info.earliest_expired_time);
}

Result<StreamInfo> from_proto(const v1::Stream& message) {
  StreamInfo info{.id = message.id(),
                  .codec = message.codec(),
                  .created = message.create_time(),
                  .accepted = RowOffset(message.accepted()),
                  .durable = RowOffset(message.durable()),
                  .framed = RowOffset(message.framed()),
                  .measured = RowOffset(message.measured()),
                  .raw_bytes = message.raw_bytes(),
                  .stored_bytes = message.stored_bytes(),
                  .result_bytes = message.result_bytes(),
                  .first = RowOffset(message.first_offset()),
                  .retention = retention_of(message.retention()),
                  .effective_retention = retention_of(message.effective_retention()),
                  .backfill_rows = message.backfill_rows(),
                  .server = message.server()};
  if (message.has_earliest_expired_time())
    info.earliest_expired_time = message.earliest_expired_time();
  HARTLEY_ASSIGN(info.description, description_of(message.name(), message));
  if (info.description.channels.empty())
    return error(Code::kInvalid, "the daemon sent a stream with no channels");
  for (const v1::Measure& measure : message.measures()) {
    info.measures.push_back(
        {measure.id(), measure.spec(), measure.name(), RowOffset(measure.first_offset())});
  }
  for (const v1::LossyRange& range : message.lossy()) {
    info.lossy.push_back({RowOffset(range.first_offset()),
                          range.has_end_offset() ? RowOffset(range.end_offset()) : RowOffset::max(),
                          range.bound()});
  }
  return info;
}

void to_proto(const Description& description, v1::FileDescription& out) {
  out.set_name(description.name);
  put_description(description, *out.mutable_spec());
}

Result<Description> from_proto(const v1::FileDescription& message) {
  return description_of(message.name(), message.spec());
}

void to_proto(const Position& position, v1::Position& out) {
  if (position.offset) out.set_offset(position.offset->value);
  if (position.time) out.set_time(*position.time);
}

Position from_proto(const v1::Position& message) {
  Position position;
  if (message.has_offset())
    position.offset = std::min(RowOffset(message.offset()), RowOffset::max());
  if (message.has_time()) position.time = message.time();
  return position;
}

void to_proto(const RowBlock& block, v1::Rows& out) {
  out.set_first_offset(block.first.value);
  out.set_count(block.rows);
  out.mutable_samples()->assign(text_of(block.samples));
  out.mutable_times()->assign(text_of(bytes_of(block.times)));
  put_marks(block.marks, out);
  out.mutable_error_bounds()->Assign(block.error_bounds.begin(), block.error_bounds.end());
}

Result<RowBlock> from_proto(const v1::Rows& message, const Description& description) {
  RowBlock block{RowOffset(message.first_offset()),
                 message.count(),
                 values_of<uint8_t>(bytes_of(message.samples())),
                 values_of<int64_t>(bytes_of(message.times())),
                 marks_of(message),
                 {message.error_bounds().begin(), message.error_bounds().end()}};
  if (block.rows == 0 ||
      (!block.error_bounds.empty() && block.error_bounds.size() != description.channel_count()) ||
      block.samples.size() / description.row_bytes() != block.rows ||
      block.times.size() != (description.timestamped() ? block.rows : 0)) {
    return error(Code::kInvalid, "the daemon sent rows of the wrong size at offset {}",
                 block.first);
  }
  return block;
}

Status in_messages(const RowBlock& block, const Description& description,
                   const std::function<Status(const RowBlock&)>& each) {
  // A row has at most an anchor and a break, so this many rows keep within a message's marks.
  constexpr uint64_t kMarkedRows = 16384;
  uint64_t step = std::max(rows_per_frame(description), 1U);
  if (block.marks.size() > kMarkedRows) step = std::min(step, kMarkedRows);
  if (block.rows <= step) return each(block);
  for (RowOffset at = block.first; at < block.end(); at = at + step)
    HARTLEY_TRY(each(slice(block, at, std::min(at + step, block.end()))));
  return {};
}

void to_proto(const Hold& hold, v1::Hold& out) {
  out.set_name(hold.name);
  out.set_first_offset(hold.first.value);
  if (hold.end != RowOffset::max()) out.set_end_offset(hold.end.value);
}

Hold from_proto(const v1::Hold& message) {
  return {message.name(), RowOffset(message.first_offset()),
          message.has_end_offset() ? RowOffset(message.end_offset()) : RowOffset::max()};
}

void to_proto(const Gap& gap, v1::Gap& out) {
  out.set_first_offset(gap.first.value);
  out.set_end_offset(gap.end.value);
  to_proto(gap.cause, *out.mutable_cause());
}

Gap from_proto(const v1::Gap& message) {
  return {RowOffset(message.first_offset()), RowOffset(message.end_offset()),
          from_proto(message.cause())};
}

void to_proto(const ResultBlock& block, v1::ResultBlock& out) {
  out.set_measure_id(block.measure);
  out.set_first_offset(block.first.value);
  out.set_window(block.window);
  out.set_hop(block.hop);
  out.set_windows(block.windows);
  out.set_channels(block.channels);
  out.set_width(block.width);
  out.set_approximate(block.approximate);
  out.mutable_values()->Add(block.values.begin(), block.values.end());
  out.mutable_times()->Add(block.times.begin(), block.times.end());
  Reason described = Reason::kNone;
  for (const Reason reason : block.reasons) {
    if (reason == Reason::kNone || reason == described) continue;
    (*out.mutable_reason_texts())[static_cast<uint32_t>(reason)] =
        std::string(explain(described = reason));
  }
  if (described != Reason::kNone) out.mutable_reasons()->assign(text_of(bytes_of(block.reasons)));
}

Result<ResultBlock> from_proto(const v1::ResultBlock& message) {
  ResultBlock block{message.measure_id(),
                    RowOffset(message.first_offset()),
                    message.window(),
                    message.hop(),
                    message.windows(),
                    message.channels(),
                    {message.values().begin(), message.values().end()},
                    values_of<Reason>(bytes_of(message.reasons())),
                    {message.times().begin(), message.times().end()},
                    message.width(),
                    message.approximate()};
  if (block.values.size() != block.windows * block.values_per_window() ||
      (!block.times.empty() && block.times.size() != block.windows)) {
    return error(Code::kInvalid, "the daemon sent results of the wrong size at offset {}",
                 block.first);
  }
  block.reasons.resize(block.values.size());
  return block;
}

}  // namespace hartley
