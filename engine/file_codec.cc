#include "engine/file_codec.h"

#include "kernels/codec/loss.h"
#include "kernels/core/error.h"

namespace hartley {
Result<uint64_t> encode_file(Engine& engine, Source& source, const Chain& chain, Output& output,
                             const std::optional<Ration>& ration) {
  HtyWriter writer(output, source.description());
  HARTLEY_ASSIGN(RowBlock block, source.next());
  HARTLEY_TRY(check_first_row(block.first));
  Processor processor(engine, source.description(), block.first, chain,
                      {.frame = [&](ByteView frame) { return writer.write(frame); }});
  if (ration) HARTLEY_TRY(processor.set_ration(*ration));
  uint64_t raw_bytes = 0;
  while (block.rows > 0) {
    raw_bytes += block.samples.size() + bytes_of(block.times).size();
    HARTLEY_TRY(processor.add(block));
    HARTLEY_ASSIGN(block, source.next());
  }
  HARTLEY_TRY(processor.finish());
  HARTLEY_TRY(writer.finish());
  return raw_bytes;
}

Status decode_file(Engine& engine, HtyReader& reader, const DecodeHandlers& handlers,
                   const std::optional<Ration>& ration) {
  JobQueue queue(engine, ration ? ration->frames * kFrameBytes : JobQueue::kMostBytes);
  // Each with the damage that was skipped just before it.
  std::deque<std::pair<HtyReader::Frame, Status>> waiting;
  std::optional<RowOffset> end;  // Of the frames that have been handed on.
  const auto hand_on = [&] {
    const JobPtr job = queue.take();
    const auto [frame, skipped] = std::move(waiting.front());
    waiting.pop_front();
    const RowOffset first = frame.header.first;
    if (!skipped.ok()) {
      HARTLEY_TRY(handlers.gap({end.value_or(RowOffset()), first, skipped}));
    } else if (end && *end != first) {
      HARTLEY_TRY(handlers.gap({*end, first, error(Code::kGap, "they are not in the file")}));
    }
    end = frame.header.end();
    if (!job->status.ok()) return handlers.gap({first, *end, at_frame(job->status, frame.place)});
    job->decoded.error_bounds = error_bounds_of(frame.header, job->decoded.samples);
    return handlers.rows(job->decoded);
  };
  Status damage;
  while (true) {
    Result<std::optional<HtyReader::Frame>> next = reader.next();
    if (next.status().code() == Code::kDamaged) {
      if (damage.ok()) damage = next.status();
      HARTLEY_ASSIGN(const bool goes_on, handlers.skips_damage ? reader.skip_damage() : false);
      if (goes_on) continue;
      break;
    }
    HARTLEY_ASSIGN(auto frame, std::move(next));
    if (!frame) break;
    queue.add(Job::decoding(std::exchange(frame->bytes, {}), frame->header.raw_bytes()));
    waiting.emplace_back(*std::move(frame), std::exchange(damage, {}));
    while (queue.full()) HARTLEY_TRY(hand_on());
  }
  while (!queue.empty()) HARTLEY_TRY(hand_on());
  return damage.ok() || !end ? damage : handlers.cut(damage, *end);
}

}  // namespace hartley
