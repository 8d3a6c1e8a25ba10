#include <algorithm>
#include <condition_variable>
#include <deque>
#include <thread>

#include "connection.h"
#include "kernels/core/bytes.h"
#include "kernels/core/clock.h"
#include "kernels/core/error.h"
#include "proto/convert.h"

namespace hartley {
namespace {

constexpr size_t kMessageBytes = size_t{1} << 20;
// What a chunk counts for besides its rows, and each mark.
constexpr size_t kChunkOverhead = 64;
constexpr size_t kMostChunkMarks = 4096;
constexpr size_t kLongestBookmark = 1024;
// Smaller writes are joined to the one before.
constexpr size_t kSmallBytes = size_t{64} << 10;

using Call = grpc::ClientReaderWriter<v1::IngestRequest, v1::IngestResponse>;

struct Piece {
  RowBlock rows;
  std::string bookmark;

  size_t bytes() const {
    return sizeof(Piece) + rows.samples.size() + bytes_of(rows.times).size() + bookmark.size();
  }
};

// One thread sends, and connects again when it must. Another reads the acks of each call.
class BufferedWriter final : public Writer {
 public:
  BufferedWriter(std::shared_ptr<Connection> connection, const StreamSpec& spec,
                 const WriterOptions& options)
      : connection_(std::move(connection)), options_(options) {
    open_.set_stream(spec.description.name);
    if (!spec.description.channels.empty()) to_proto(spec, *open_.mutable_spec());
    sender_ = std::thread([this] { run(); });
  }

  ~BufferedWriter() override {
    {
      const std::lock_guard lock(mutex_);
      fail(error(Code::kCancelled, "the writer was closed"));
    }
    sender_.join();
  }

  Status wait_until_open() {
    return wait([this] { return has_opened_; });
  }

  const StreamInfo& stream() const override { return stream_; }
  const std::optional<Bookmark>& bookmark() const override { return bookmark_; }
  bool is_ephemeral() const override { return ephemeral_; }
  RowOffset end() const override { return end_; }
  RowOffset durable() const override {
    const std::lock_guard lock(mutex_);
    return durable_;
  }

  Status write(ByteView samples, std::span<const int64_t> times,
               std::string_view bookmark) override {
    const uint64_t rows = samples.size() / stream_.description.row_bytes();
    return add({{end_, rows, {samples.begin(), samples.end()}, {times.begin(), times.end()}},
                std::string(bookmark)});
  }

  Status write(RowBlock block) override {
    block.marks = slice(block.marks, block.first, block.end());
    std::erase_if(block.marks.anchors,
                  [&](const Anchor& anchor) { return anchor.offset < block.first; });
    for (Anchor& anchor : block.marks.anchors) anchor.offset = end_ + (anchor.offset - block.first);
    for (RowOffset& offset : block.marks.breaks) offset = end_ + (offset - block.first);
    block.first = end_;
    return add({std::move(block)});
  }

  void add_break() override { next_marks_.breaks = {end_}; }
  void add_anchor(int64_t time) override { next_marks_.anchors = {{end_, time}}; }

  Status sync() override {
    return wait([this] { return durable_ >= end_; });
  }

  Status flush() override {
    {
      const std::lock_guard lock(mutex_);
      flush_at_ = end_;
      for_sender_.notify_all();
    }
    return wait([this] { return framed_ >= end_; });
  }

 private:
  template <typename Condition>
  Status wait(Condition holds) {
    std::unique_lock lock(mutex_);
    for_caller_.wait(lock, [&] { return holds() || !failure_.ok(); });
    return holds() ? Status() : failure_;
  }

  Status add(Piece piece) {
    const Description& description = stream_.description;
    const RowBlock& rows = piece.rows;
    if (rows.samples.size() != rows.rows * description.row_bytes()) {
      return error(Code::kInvalid, "{} bytes end in a torn row: a row of this stream has {}",
                   rows.samples.size(), description.row_bytes());
    }
    if (rows.times.size() != (description.timestamped() ? rows.rows : 0)) {
      return error(Code::kInvalid, "{} rows came with {} times, for a stream with {}", rows.rows,
                   rows.times.size(), describe(description.clock));
    }
    if (piece.bookmark.size() > kLongestBookmark)
      return error(Code::kLimit, "a bookmark has at most {} bytes", kLongestBookmark);

    std::unique_lock lock(mutex_);
    for_caller_.wait(lock, [this] {
      return pieces_.empty() || buffered_ < options_.buffer_bytes || !failure_.ok();
    });
    if (!failure_.ok() || rows.rows == 0) return failure_;
    merge(piece.rows.marks, std::exchange(next_marks_, {}));
    end_ = rows.end();
    if (!pieces_.empty() && piece.bytes() < kSmallBytes && pieces_.back().bytes() < kMessageBytes &&
        pieces_.back().bookmark.empty()) {
      buffered_ -= pieces_.back().bytes();
      extend(pieces_.back().rows, rows);
      pieces_.back().bookmark = std::move(piece.bookmark);
    } else {
      pieces_.push_back(std::move(piece));
    }
    buffered_ += pieces_.back().bytes();
    for_sender_.notify_all();
    return {};
  }

  void run() {
    const Status outcome = connection_->with_retries(
        [this](Connection::Stub& stub, bool& worked) { return run_call(stub, worked); },
        [this](std::chrono::milliseconds pause) {
          std::unique_lock lock(mutex_);
          return !for_sender_.wait_for(lock, pause, [this] { return !failure_.ok(); });
        });
    const std::lock_guard lock(mutex_);
    fail(outcome.ok() ? error(Code::kUnavailable, "the daemon ended the call") : outcome);
  }

  Outcome run_call(Connection::Stub& stub, bool& worked) {
    const auto context = connection_->new_context();
    std::unique_lock lock(mutex_);
    HARTLEY_TRY(failure_);
    call_ = {.context = context.get()};
    v1::IngestRequest request;
    *request.add_opens() = open_;
    lock.unlock();

    const std::unique_ptr<Call> call = stub.Ingest(context.get());
    std::thread receiver([&] { receive(*call, *context); });
    while (call->Write(request) && next_request(request)) {
    }
    receiver.join();
    const grpc::Status status = call->Finish();

    lock.lock();
    const CallState ended = std::exchange(call_, {});
    lock.unlock();
    // A disk that fails again at once has not worked, or the writer would never give up.
    const bool is_delayed = ended.closed.code() == Code::kIo;
    const bool was_delayed = std::exchange(is_delayed_, is_delayed);
    const bool has_moved = std::exchange(last_durable_, durable()) < durable();
    worked = worked || (is_delayed ? !was_delayed || has_moved : ended.is_open);
    if (is_delayed && !was_delayed && options_.on_delay) options_.on_delay(ended.closed);
    return ended.closed.ok() ? connection_->outcome_of(status, *context) : ended.closed;
  }

  // Waits for something to send. Returns false once the call is over.
  bool next_request(v1::IngestRequest& request) {
    request.Clear();
    std::unique_lock lock(mutex_);
    const auto flush_due = [this] {
      return flush_at_ > std::max(framed_, call_.flushed) && call_.sent >= flush_at_;
    };
    for_sender_.wait(lock, [&] {
      return call_.is_over ||
             (call_.is_open && (call_.sent < std::min(end_, call_.limit) || flush_due()));
    });
    if (call_.is_over) return false;
    for (size_t bytes = 0; bytes < kMessageBytes && call_.sent < std::min(end_, call_.limit);)
      bytes += add_chunk(*request.add_chunks());
    if (flush_due()) {
      if (request.chunks().empty()) request.add_chunks()->set_first_offset(call_.sent.value);
      request.mutable_chunks()->rbegin()->set_flush(true);
      call_.flushed = call_.sent;
    }
    return true;
  }

  // All of the rest but receive() need mutex_.
  size_t add_chunk(v1::Chunk& chunk) {
    const RowOffset first = call_.sent;
    const Piece& piece =
        *std::ranges::upper_bound(pieces_, first, {}, [](const Piece& p) { return p.rows.end(); });
    const RowBlock& rows = piece.rows;
    const size_t row_bytes = stream_.description.row_bytes();
    const size_t time_bytes = rows.times.empty() ? 0 : sizeof(int64_t);
    const uint64_t most = std::min(kMessageBytes / (row_bytes + time_bytes),
                                   options_.chunk_rows > 0 ? options_.chunk_rows : UINT64_MAX);
    RowOffset end = std::min({rows.end(), call_.limit, first + most});
    Marks marks = slice(rows.marks, first, end);
    if (marks.size() > kMostChunkMarks) {
      end = std::min(end, first + kMostChunkMarks);
      marks = slice(marks, first, end);
    }
    std::erase_if(marks.anchors, [&](const Anchor& anchor) { return anchor.offset < first; });

    const auto part = [&](ByteView column, size_t each) {
      return text_of(column.subspan((first - rows.first) * each, (end - first) * each));
    };
    chunk.set_first_offset(first.value);
    chunk.mutable_samples()->assign(part(rows.samples, row_bytes));
    if (time_bytes > 0) chunk.mutable_times()->assign(part(bytes_of(rows.times), time_bytes));
    put_marks(marks, chunk);
    if (end == rows.end() && !piece.bookmark.empty()) chunk.set_bookmark(piece.bookmark);
    call_.sent = end;
    return (end - first) * (row_bytes + time_bytes) + (1 + marks.size()) * kChunkOverhead +
           chunk.bookmark().size();
  }

  void receive(Call& call, grpc::ClientContext& context) {
    for (v1::IngestResponse response; call.Read(&response);) {
      const std::lock_guard lock(mutex_);
      if (call_.closed.ok()) call_.closed = take(response);
      if (!call_.closed.ok()) context.TryCancel();
      for_sender_.notify_all();
      for_caller_.notify_all();
    }
    const std::lock_guard lock(mutex_);
    call_.is_over = true;
    for_sender_.notify_all();
  }

  Status take(const v1::IngestResponse& response) {
    for (const v1::Opened& opened : response.opened()) HARTLEY_TRY(take_opened(opened));
    for (const v1::Ack& ack : response.acks()) {
      call_.limit = RowOffset(ack.limit());
      note_durable(RowOffset(ephemeral_ ? ack.accepted() : ack.durable()), RowOffset(ack.framed()));
    }
    return response.closed().empty() ? Status() : from_proto(response.closed(0).error());
  }

  Status take_opened(const v1::Opened& opened) {
    const RowOffset resume(opened.resume_offset());
    if (!has_opened_) {
      HARTLEY_ASSIGN(stream_, from_proto(opened.stream()));
      if (!opened.bookmark().empty())
        bookmark_ = {RowOffset(opened.bookmark_offset()), opened.bookmark()};
      ephemeral_ = opened.ephemeral();
      end_ = durable_ = resume;
      open_.clear_spec();
      open_.set_stream_id(stream_.id);
      open_.set_writer_token(opened.writer_token());
      has_opened_ = true;
    }
    if (resume < durable_ || resume > end_) {
      return error(
          Code::kDamaged,
          "stream '{}' now ends at row {}, but rows up to {} were durable and {} were written",
          open_.stream(), resume, durable_, end_);
    }
    call_.is_open = true;
    call_.sent = resume;
    call_.limit = RowOffset(opened.limit());
    note_durable(resume, RowOffset(opened.stream().framed()));
    return {};
  }

  void note_durable(RowOffset durable, RowOffset framed) {
    durable_ = std::max(durable_, std::min(durable, call_.sent));
    framed_ = framed;
    for (; !pieces_.empty() && pieces_.front().rows.end() <= durable_; pieces_.pop_front())
      buffered_ -= pieces_.front().bytes();
  }

  void fail(const Status& cause) {
    if (failure_.ok()) failure_ = cause;
    if (call_.context != nullptr) call_.context->TryCancel();
    for_sender_.notify_all();
    for_caller_.notify_all();
  }

  struct CallState {
    grpc::ClientContext* context = nullptr;
    bool is_open = false;
    bool is_over = false;
    RowOffset sent;
    RowOffset flushed;
    RowOffset limit;
    Status closed;
  };

  const std::shared_ptr<Connection> connection_;
  const WriterOptions options_;
  // Fixed once the stream has been opened.
  StreamInfo stream_;
  std::optional<Bookmark> bookmark_;
  bool ephemeral_ = false;
  Marks next_marks_;  // The caller's alone.
  // The sender's alone, as of its last call.
  bool is_delayed_ = false;
  RowOffset last_durable_;

  mutable std::mutex mutex_;
  std::condition_variable for_sender_;
  std::condition_variable for_caller_;
  // Guarded by mutex_.
  v1::Open open_;
  bool has_opened_ = false;
  CallState call_;
  std::deque<Piece> pieces_;  // They hold the rows from durable_ to end_.
  size_t buffered_ = 0;
  RowOffset end_;  // After the open, only the caller changes it.
  RowOffset durable_;
  RowOffset framed_;
  RowOffset flush_at_;
  Status failure_;

  std::thread sender_;
};

}  // namespace

Result<std::unique_ptr<Writer>> open_writer(std::shared_ptr<Connection> connection,
                                            const StreamSpec& spec, const WriterOptions& options) {
  auto writer = std::make_unique<BufferedWriter>(std::move(connection), spec, options);
  HARTLEY_TRY(writer->wait_until_open());
  return {std::move(writer)};
}

}  // namespace hartley
