#include "load/feeder.h"

#include <sys/prctl.h>

#include <algorithm>

#include "kernels/core/error.h"
#include "kernels/core/sample.h"
#include "proto/convert.h"

namespace hartley {
namespace {

using Time = Schedule::Time;

constexpr size_t kMessageBytes = size_t{1} << 20;
constexpr size_t kChunkOverhead = 32;
// A stream with more channels takes more room to describe.
constexpr size_t kOpenedChannelsPerMessage = 4096;
// Chunks that fall due within this of the last message wait for the next, as a gateway's would.
constexpr std::chrono::milliseconds kLongestLinger{2};
constexpr std::chrono::milliseconds kStopCheck{100};
constexpr std::chrono::seconds kCatchUp{2};

}  // namespace

Feeder::Feeder(const Schedule& schedule, Connection& connection, const Connection::Stub& stub,
               std::span<const Share> shares)
    : schedule_(schedule),
      options_(schedule.options),
      connection_(connection),
      socket_(connection.socket_of(stub)),
      channel_(connection.channel_of(stub, true)),
      context_(connection.new_context()),
      call_(start_ingest(*channel_, *context_)) {
  for (const Share& share : shares) handles_.push_back({share, share.turn, share.turn});
  receiver_ = std::thread([this] { receive(); });
}

Feeder::~Feeder() {
  context_->TryCancel();
  receiver_.join();
}

void Feeder::receive() {
  for (v1::IngestResponse response; call_->Read(&response);) {
    const Time now = Time::clock::now();
    const std::lock_guard lock(mutex_);
    for (const v1::Opened& opened : response.opened()) {
      is_ephemeral_ = opened.ephemeral();
      opened_.push_back(opened);
      opened_.back().clear_stream();
    }
    for (const v1::Ack& ack : response.acks()) take(ack, now);
    if (response.has_sharing()) sharing_ = response.sharing();
    if (!response.closed().empty() && failure_.ok()) {
      failure_ = from_proto(response.closed(0).error());
      context_->TryCancel();
    }
    if (!is_sending_ || !queue_.empty()) changed_.notify_all();
  }
  const std::lock_guard turn(writing_);
  is_finished_ = true;
  const Status ended = connection_.outcome_of(call_->Finish(), *context_).status;
  const std::lock_guard lock(mutex_);
  if (failure_.ok())
    failure_ = ended.ok() ? error(Code::kUnavailable, "the daemon ended the call") : ended;
  changed_.notify_all();
}

void Feeder::take(const v1::Ack& ack, Time now) {
  if (ack.handle() >= handles_.size()) return;
  Handle& handle = handles_[ack.handle()];
  handle.limit = RowOffset(ack.limit());
  handle.kept = RowOffset(is_ephemeral_ ? ack.accepted() : ack.durable());
  handle.framed = RowOffset(ack.framed());
  std::deque<Sent>& unkept = handle.unkept;
  while (handle.accepted < unkept.size() && unkept[handle.accepted].end.value <= ack.accepted())
    accepted_.add(now - unkept[handle.accepted++].since);
  for (; handle.accepted > 0 && unkept.front().end <= handle.kept; --handle.accepted) {
    if (!is_ephemeral_) durable_.add(now - unkept.front().since);
    unkept.pop_front();
  }
  enqueue(ack.handle());
}

template <typename Condition>
Status Feeder::wait(Condition holds) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !failure_.ok() || holds(); });
  return failure_;
}

Status Feeder::write(Splicer& message) {
  {
    const std::lock_guard turn(writing_);
    if (!is_finished_ && call_->Write(message.finish())) return {};
  }
  return wait([] { return false; });
}

Status Feeder::open(std::span<std::string> tokens) {
  v1::IngestRequest request;
  Splicer message;
  for (uint32_t number = 0; number < handles_.size(); ++number) {
    const Share& share = handles_[number].share;
    v1::Open& open = *request.add_opens();
    open.set_handle(number);
    open.set_stream(schedule_.name_of(share.stream));
    share.turn == 0 ? to_proto(options_.spec, *open.mutable_spec())
                    : open.set_writer_token(tokens[share.stream]);
    if (number + 1 < handles_.size() &&
        request.opens_size() * options_.spec.description.channels.size() <
            kOpenedChannelsPerMessage)
      continue;
    message.add(std::exchange(request, {}));
    HARTLEY_TRY(write(message));
  }
  HARTLEY_TRY(wait([this] { return opened_.size() == handles_.size(); }));
  const std::lock_guard lock(mutex_);
  for (const v1::Opened& opened : std::exchange(opened_, {})) {
    Handle& handle = handles_.at(opened.handle());
    if (opened.resume_offset() > 0) {
      return error(Code::kExists, "the stream '{}' has rows already",
                   schedule_.name_of(handle.share.stream));
    }
    handle.limit = std::max(handle.limit, RowOffset(opened.limit()));
    if (handle.share.turn == 0) tokens[handle.share.stream] = opened.writer_token();
  }
  return {};
}

Status Feeder::share_memory() {
  if (socket_.empty()) return error(Code::kUsage, "shared memory needs a server at unix:PATH");
  v1::IngestRequest request;
  request.set_share_memory(true);
  Splicer message;
  message.add(request);
  HARTLEY_TRY(write(message));
  HARTLEY_TRY(wait([this] { return sharing_.has_value(); }));
  const v1::Sharing& sharing = sharing_.value();
  if (sharing.has_error()) return from_proto(sharing.error());
  HARTLEY_ASSIGN(buffer_, SharedBuffer::create(std::max(options_.signal.size(), kMessageBytes)));
  std::ranges::copy(options_.signal, buffer_->memory().begin());
  return buffer_->hand_over(socket_, sharing.ticket());
}

RowOffset Feeder::next_row(const Handle& handle) const {
  return std::max(handle.sent, RowOffset(handle.chunk * options_.chunk_rows));
}

void Feeder::enqueue(uint32_t number) {
  Handle& handle = handles_[number];
  if (handle.chunk < handle.due && next_row(handle) < handle.limit &&
      !std::exchange(handle.is_queued, true))
    queue_.push_back(number);
}

// Gives when the next chunk falls due.
Time Feeder::release_due(Time now) {
  for (;; next_due_ = (next_due_ + 1) % handles_.size()) {
    Handle& handle = handles_[next_due_];
    const Time due = schedule_.due(handle.share.stream, handle.due);
    if (due > now) return due;
    handle.due += handle.share.turns;
    enqueue(next_due_);
  }
}

// As far as the limit and the signal's end allow.
void Feeder::add_chunk(uint32_t number, Splicer& message, size_t& bytes) {
  Handle& handle = handles_[number];
  const RowOffset first = next_row(handle);
  const RowOffset chunk_end((handle.chunk + 1) * options_.chunk_rows);
  const uint64_t place = schedule_.place_of(handle.share.stream, first);
  const RowOffset signal_end = first + (schedule_.signal_rows - place);
  handle.sent = std::min({chunk_end, handle.limit, signal_end});
  const size_t position = place * schedule_.row_bytes;
  const size_t size = (handle.sent - first) * schedule_.row_bytes;

  v1::Chunk chunk;
  chunk.set_handle(number);
  chunk.set_first_offset(first.value);
  chunk.set_flush(handle.sent == signal_end);
  if (buffer_) {
    chunk.mutable_shared_samples()->set_position(position);
    chunk.mutable_shared_samples()->set_size(size);
  }
  message.add_nested(v1::IngestRequest::kChunksFieldNumber, chunk,
                     {{v1::Chunk::kSamplesFieldNumber,
                       ByteView(options_.signal).subspan(position, buffer_ ? 0 : size)}});
  bytes += size + kChunkOverhead;
  if (handle.sent < chunk_end) return;
  handle.unkept.push_back({chunk_end, schedule_.is_paced()
                                          ? schedule_.due(handle.share.stream, handle.chunk)
                                          : Time::clock::now()});
  handle.chunk += handle.share.turns;
}

Status Feeder::send_queued(std::unique_lock<std::mutex>& lock) {
  Splicer message;
  for (size_t bytes = 0; bytes < kMessageBytes && !queue_.empty();) {
    const uint32_t number = queue_.front();
    queue_.pop_front();
    handles_[number].is_queued = false;
    if (handles_[number].chunk >= handles_[number].due) continue;
    add_chunk(number, message, bytes);
    enqueue(number);
  }
  lock.unlock();
  Status status = write(message);
  lock.lock();
  return status;
}

Status Feeder::send(std::span<std::atomic<uint64_t>> ends) {
  // Waking late would count against the daemon.
  prctl(PR_SET_TIMERSLACK, 1);
  std::unique_lock lock(mutex_);
  is_sending_ = true;
  for (uint32_t number = 0; !schedule_.is_paced() && number < handles_.size(); ++number) {
    handles_[number].due = UINT64_MAX;
    enqueue(number);
  }
  const Duration linger =
      schedule_.is_paced()
          ? std::chrono::duration_cast<Duration>(
                std::min(schedule_.period() / 50, decltype(schedule_.period())(kLongestLinger)))
          : Duration();
  for (Time now; now < schedule_.end() && !schedule_.is_stopped();) {
    HARTLEY_TRY(failure_);
    now = std::min(Time::clock::now(), schedule_.end());
    const Time next = schedule_.is_paced() ? release_due(now) : Time::max();
    const Time wake = std::min({std::max(next, now + linger), now + kStopCheck, schedule_.end()});
    if (!queue_.empty()) HARTLEY_TRY(send_queued(lock));
    changed_.wait_until(lock, wake, [this] { return !queue_.empty() || !failure_.ok(); });
  }
  is_sending_ = false;
  // Chunks that are due still go, unless the daemon is so far behind that they would take long.
  const auto is_behind = [](const Handle& handle) { return handle.chunk < handle.due; };
  while (schedule_.is_paced() && !schedule_.is_stopped() &&
         Time::clock::now() < schedule_.end() + kCatchUp &&
         std::ranges::any_of(handles_, is_behind)) {
    HARTLEY_TRY(failure_);
    if (queue_.empty()) changed_.wait_for(lock, kStopCheck);
    if (!queue_.empty()) HARTLEY_TRY(send_queued(lock));
  }
  for (Handle& handle : handles_) {
    handle.scheduled = schedule_.is_paced() ? handle.due : 0;
    handle.due = 0;
    std::atomic<uint64_t>& end = ends[handle.share.stream];
    const uint64_t reached = round_up(handle.sent.value, options_.chunk_rows);
    for (uint64_t known = end; known < reached && !end.compare_exchange_weak(known, reached);) {
    }
  }
  return {};
}

Status Feeder::finish(std::span<const std::atomic<uint64_t>> ends) {
  std::unique_lock lock(mutex_);
  for (uint32_t number = 0; number < handles_.size(); ++number) {
    Handle& handle = handles_[number];
    handle.end = RowOffset(ends[handle.share.stream]);
    handle.due = handle.end.value / options_.chunk_rows;
    enqueue(number);
  }
  for (auto waiting = handles_.begin(); waiting != handles_.end();) {
    changed_.wait(
        lock, [&] { return !failure_.ok() || !queue_.empty() || waiting->kept >= waiting->end; });
    HARTLEY_TRY(failure_);
    if (!queue_.empty()) HARTLEY_TRY(send_queued(lock));
    if (waiting->kept >= waiting->end) ++waiting;
  }
  return {};
}

Status Feeder::flush() {
  Splicer message;
  for (uint32_t number = 0; number < handles_.size(); ++number) {
    v1::Chunk chunk;
    chunk.set_handle(number);
    chunk.set_first_offset(handles_[number].end.value);
    chunk.set_flush(true);
    message.add_nested(v1::IngestRequest::kChunksFieldNumber, chunk, {});
  }
  HARTLEY_TRY(write(message));
  for (const Handle& handle : handles_)
    HARTLEY_TRY(wait([&] { return handle.framed >= handle.end; }));
  return {};
}

void Feeder::add_to(LoadReport& report, Time kept) const {
  const std::lock_guard lock(mutex_);
  report.is_ephemeral = is_ephemeral_;
  report.accepted.add(accepted_);
  report.durable.add(durable_);
  for (const Handle& handle : handles_) {
    for (uint64_t chunk = handle.chunk; chunk < handle.scheduled; chunk += handle.share.turns) {
      const Duration waited = kept - schedule_.due(handle.share.stream, chunk);
      report.accepted.add(waited);
      if (!is_ephemeral_) report.durable.add(waited);
      ++report.unsent_chunks;
    }
  }
}

}  // namespace hartley
