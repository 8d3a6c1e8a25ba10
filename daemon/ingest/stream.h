// One stream in the daemon: it takes its writer's chunks, sends jobs to the engine and their output
// to the store, and tells writers and readers how far it has got.
//
// A stream sleeps, holding no memory of the pool, while it has no writer and nothing to store. On
// waking it replays from the store the rows that its measures still need.
//
// Thread-safe. Every event takes the lock, notes what happened and calls pump(), which starts
// whatever can now be started. stream.cc has that, stream_writers.cc the writers' side,
// stream_replay.cc waking and sleeping, stream_failure.cc riding out a store that fails,
// stream_settings.cc the record, stream_backfill.cc the backfills, stream_loss.cc lossy codecs, and
// stream_parcels.cc Append.
#pragma once

#include "daemon/ingest/intake.h"
#include "daemon/ingest/link.h"
#include "daemon/ingest/result_buffer.h"
#include "daemon/ingest/stream_measure.h"
#include "daemon/ingest/watcher.h"
#include "daemon/store/frame_walk.h"
#include "engine/pipeline.h"

namespace hartley {

struct Parcel;

class Stream : public std::enable_shared_from_this<Stream> {
 public:
  // Fails if the spec is wrong or its windows cannot be held. It is stored by save().
  static Result<std::shared_ptr<Stream>> create(Services& services, const StreamSpec& spec);
  static Result<std::shared_ptr<Stream>> restore(Services& services, StoredStream stored);

  StreamId id() const { return id_; }
  // Without the labels, which may change.
  const Description& description() const { return description_; }
  const std::string& name() const { return description_.name; }
  StreamInfo info() const;
  int64_t created() const { return created_; }
  // Since when this daemon has had it, by the wall clock.
  int64_t loaded() const { return loaded_; }
  Labels labels() const;

  // `done` runs once the record is durable.
  void save(Store::Done done);
  Status update(const StreamUpdate& update, Store::Done done);
  bool would_change(const StreamUpdate& update) const;
  Status set_hold(const Hold& hold, Store::Done done);
  Status delete_hold(const std::string& name, Store::Done done);
  std::vector<Hold> holds() const;

  // Gives back the memory that it can, at the price of a short frame.
  void relieve();
  // Takes no more rows, and stores those that it has. Then its writers are told the reason.
  void drain(const Status& reason);
  bool has_framed_all() const;
  void dismiss_writers(const Status& reason);
  // Nothing more will reach the store. Gives the failure, if one stopped it.
  std::optional<Status> drained() const;
  // Ends all work. Writers and readers are told the reason.
  void end(const Status& reason);

  // With no token, this is a new writer and the old one is ended.
  Status attach(const std::shared_ptr<Link>& link, const std::string& token);
  // Returns false if the chunk must be given again after the link's wake(). An error closes the
  // link.
  bool append(const std::shared_ptr<Link>& link, const Chunk& chunk);
  // The link closes once its rows are kept. Returns false, as append() does, while it is opening.
  bool close(Link& link);
  News poll(Link& link);
  void detach(Link& link);

  // Adds the rows at the end, after those of earlier parcels. Fails while a writer has a link.
  Status deliver(const std::shared_ptr<Parcel>& parcel);
  // Its `done` will not be called. The rows that have been taken stay.
  void withdraw(const Parcel& parcel);

  struct Standing {
    RowOffset accepted;
    RowOffset durable;
    RowOffset framed;
    RowOffset measured;
    Status ended;
    Status failure;
    std::shared_ptr<const StreamMeasures> measures;  // Retired ones too.
    RowOffset kept;         // Durable, or with a store that is not, accepted.
    int64_t last_row = 0;   // When it arrived, by the wall clock.
    uint64_t revision = 0;  // Rises with each change of its labels or measures.
  };
  Standing standing() const;
  void watch_rows(const std::shared_ptr<Watcher>& watcher);
  void watch_results(const std::shared_ptr<Watcher>& watcher);
  void watch_events(const std::shared_ptr<Watcher>& watcher);
  void announce_events();
  // Up to a frame's worth of the accepted rows [first, end); none if `first` has reached the store.
  RowBlock unframed_rows(RowOffset first, RowOffset end) const;
  // Up to `most` of the measure's windows that start at `from` or later. It may read the store.
  struct Results {
    ResultBlock block;
    std::optional<Gap> gap;  // In place of any windows.
    TimeRange gap_times = TimeRange::all();
  };
  Result<Results> results(uint32_t measure, RowOffset from, uint32_t most) const;

  // Whether any of the rows [first, end) may be in a lossy frame.
  bool has_lossy_rows(RowOffset first, RowOffset end) const;
  // Whether a window that starts from `first` up to `last` may have been measured from such rows.
  bool has_approximate_results(uint32_t measure, RowOffset first, RowOffset last) const;

  struct Backfill {
    StreamMeasure measure;
    RowOffset next;  // Its windows that start before this are done.
    RowOffset end;   // It may use the rows before this now.
  };
  // Those that are unfinished.
  std::vector<Backfill> backfills() const;
  // Its stored results now end at `stored`, unless they were further.
  void note_backfill(uint32_t id, RowOffset next, RowOffset stored);

  struct Gauges {
    Labels labels;
    Standing standing;
    uint64_t stored_bytes = 0;
    RowOffset first;
    uint64_t raw_bytes = 0;
    uint64_t backfill_rows = 0;
    bool is_slowed = false;  // Its writer waits for rows that only its measures still need.
    std::vector<std::pair<std::string, ResultBuffer::Latest>> latest;
    std::vector<LossyRange> lossy;
  };
  Gauges gauges(bool with_results) const;

 private:
  // Rows on their way from the store back into the ring.
  struct Replay {
    FrameWalk walk;
    RowBlock rows;
    std::optional<Gap> hole;
    bool reading = false;
  };
  struct Inbox;
  // What exists only while the stream is awake.
  struct Awake {
    struct Flush {
      RowOffset end;
      Instant due;
    };

    std::unique_ptr<Pipeline> pipeline;
    std::shared_ptr<Replay> replay;
    Intake intake;
    Bookmarks bookmarks;
    RowOffset limit;    // How far the ring takes rows.
    RowOffset offered;  // The limit that writers are told, which also fits gRPC's buffers.
    std::optional<RowOffset> flush_at;
    // When the oldest row that is in no frame arrived, or a little later.
    Instant unframed_since;
    Instant last_accepted = Instant::clock::now();
    Flush oldest_flush;   // Of lossy rows, and when it stops waiting for their measures.
    RowOffset lossy_end;  // The ring's rows before this may have come from lossy frames.
    Instant last_frame_cut;
    bool is_fast = false;  // Its last two frames were cut within the batch deadline.
    double patience = 1;   // From 0 to 1, drawn afresh for each frame.
    Instant last_journaled;
    std::optional<Instant> blocked_since;
    std::optional<Instant> gap_since;
    bool journaling = false;
    bool save_all_results = false;
    bool has_stepped_over = false;
  };

  Stream(Services& services, StoredStream stored, std::span<const MeasureSpec> measures,
         Chain chain);

  // A callback that takes the lock, runs `body` unless the stream has ended, and pumps.
  template <typename Body>
  auto event(Body body) {
    return [self = shared_from_this(), body = std::move(body)](auto&&... arguments) mutable {
      const std::lock_guard lock(self->mutex_);
      if (!self->ended_.ok()) return;
      body(arguments...);
      self->pump();
      self->retry_stalled();
    };
  }

  // All of these need mutex_.
  RowOffset kept() const { return services_.store.is_durable() ? durable_ : accepted_; }
  bool frames_in_flight() const { return awake_->pipeline->framed() > extent_.end; }
  // Every row is in a stored frame, or else where the store had it at start.
  bool is_framed() const {
    return tail_ ? !awake_ || !frames_in_flight() : extent_.end == accepted_;
  }
  // The ring has the rows from here on as they arrived.
  RowOffset first_exact() const {
    return std::max(awake_->pipeline->ring().begin(), awake_->lossy_end);
  }
  uint64_t row_cost() const {
    return description_.row_bytes() + (description_.timestamped() ? 8 : 0);
  }
  Status named(const Status& status) const { return status.at("stream '" + name() + "'"); }
  Standing standing_locked() const;
  StreamInfo info_locked() const;

  void pump();
  void pump_again_by(Instant when) { wanted_alarm_ = std::min(wanted_alarm_, when); }
  void pump_again_soon();
  void set_alarm();
  void begin_frame();
  void end_frame_if_old(Instant now);
  bool wants_prompt_results() const;
  void cut_jobs(Instant now);
  void end_loans();
  void take_output(const Job& job);
  void store_frame(Job& job);
  void journal(Instant now);
  void save_results();
  bool is_stored() const;
  void release_rows();
  void call_followers();

  bool is_working() const { return failure_.ok() || is_retrying_; }
  void fail(const Status& cause);
  void retry_if_due(Instant now);
  void note_recovery();

  Status wake();
  Status start_pipeline(RowOffset first);
  RowOffset first_needed(const MeasureCursor& cursor) const;
  void replay();
  void step_over(const Gap& hole);
  void read_for_replay();
  void sleep_if_idle();

  Result<bool> take(const std::shared_ptr<Link>& link, const Chunk& chunk);
  Result<RowOffset> compare_with_store(const std::shared_ptr<Link>& link, const RowSpans& rows,
                                       const Marks& marks, RowOffset from);
  void note_accepted();
  RowOffset room_end() const;
  void raise_limit(Instant now);
  void check_for_gap(Instant now);
  void drop_early_rows();
  void serve_links();
  void retry_stalled();
  void close_link(Link& link, const Status& reason);
  void close_links(const Status& reason);
  Acks acks(const Link& link) const;
  bool is_worth_telling(const Acks& told, const Link& link) const;

  Status open_inbox();
  void serve_inbox(Instant now);
  bool take_parcel();
  void answer_parcels();

  void save_locked(Store::Done done);
  Status change_measures(const Measures& wanted, bool keep);
  Result<std::vector<MeasureSpec>> resolve_measures(const Measures& wanted) const;
  void set_frame_age();
  void publish_measures(std::span<const MeasureSpec> specs);

  // The record's ranges, were the rows from now on to have this loss.
  Result<std::vector<LossyRange>> lossy_ranges_with(const Loss& loss) const;
  void spare_earlier_rows();
  void settle(Instant now);
  void note_remeasured(const ResultBlock& block);
  bool is_approximate(uint32_t id, RowOffset first, RowOffset last) const;
  void mark_approximate(ResultBlock& block) const;

  void restore_backfill(MeasureRecord& record);
  void add_backfills(std::span<const MeasureSpec> specs, RowOffset from);
  void stop_backfills(const MeasureRecord& dropped);
  RowOffset backfilled() const;
  uint64_t backfill_rows() const;

  Services& services_;
  const StreamId id_;
  const Description description_;
  const int64_t created_;
  const int64_t loaded_ = wall_time();

  mutable std::mutex mutex_;
  // Guarded by mutex_.
  StreamRecord record_;
  std::shared_ptr<const StreamMeasures> measures_;
  std::vector<uint32_t> backfills_;  // The ids of those that are unfinished.
  uint64_t revision_ = 1;
  std::vector<MeasureCursor> cursors_;  // Past the results that have come back.
  Chain chain_;
  size_t saves_ = 0;  // Of the record, under way.
  Duration frame_age_{};

  RowOffset accepted_;
  RowOffset durable_;
  Extent extent_;
  std::unique_ptr<Tail> tail_;  // Rows that the store had in no frame, until the ring has them.
  size_t frames_storing_ = 0;
  Needed needed_;  // As the store was last told.
  int64_t last_row_ = 0;
  ResultBuffer results_;
  std::unique_ptr<Awake> awake_;
  bool behind_ = false;  // Stored rows may hold windows that have no results.

  std::vector<std::shared_ptr<Link>> links_;
  std::shared_ptr<Inbox> inbox_;  // While its link is one of those, and then the only one.
  Watchers row_watchers_;
  Watchers result_watchers_;
  Watchers event_watchers_;
  // The rules go through results as their rows become durable.
  bool has_news_ = true;
  RowOffset results_end_;
  RowOffset judgeable_;
  Executor::Timer timer_;
  Instant alarm_ = Instant::max();
  Instant wanted_alarm_ = Instant::max();

  std::optional<Status> draining_;
  Status failure_;  // Of the store. Writers are refused until a retry passes; reads go on.
  bool is_retrying_ = false;
  bool is_unsaved_ = false;  // The record's last save failed.
  Duration retry_pause_{};
  Instant retry_at_;
  Status wake_failure_;  // Why it is behind and still asleep.
  Status ended_;
};

}  // namespace hartley
