#pragma once

#include "engine/job.h"

namespace hartley {

// How far a measure has got on a stream.
struct MeasureCursor {
  uint32_t id = 0;
  MeasureSpec spec;
  RowOffset next;                     // Where its next window starts, unless a break comes first.
  RowOffset seen;                     // Breaks before this have been taken into account.
  RowOffset stop = RowOffset::max();  // No window ends after this.

  bool is_retired() const { return stop != RowOffset::max(); }
  bool is_finished() const { return next + spec.window > stop; }
  // The first row that it needs when it starts again.
  RowOffset resume_from() const { return std::min(next, seen); }
  // Moves past a block of its results.
  void pass(const ResultBlock& block) {
    next = block.start_of(block.windows);
    seen = block.end();
  }
};

// Cuts one stream's rows into jobs, and hands their output back in order. Not thread-safe.
//
// Where windows and frames begin and end depends only on the rows, the breaks and the flushes,
// never on how the rows arrived or on when cut() was called. The one exception is a flush of rows
// that are not settled, which settle() explains.
class Pipeline {
 public:
  // Rows will be added from `first`. Those before `framed` are in frames already.
  Pipeline(Pool& pool, Description description, RowOffset first, RowOffset framed);

  // The pool memory that a stream needs for the longest of these windows.
  static size_t floor_bytes(const Description& description, uint64_t window);

  // Fails if one window would have too many values.
  static Status check_results(const Description& description, const MeasureSpec& spec);

  // Keeps the cursors of measures whose ids stay. Fails if the pool cannot hold their windows.
  Status set_measures(std::vector<MeasureCursor> measures);
  // Where the measures stand, past the windows that have been cut and the breaks behind those.
  std::vector<MeasureCursor> measures() const;
  // `end`, or else where its windows have been cut to, if a core would take over 10 s to get there.
  RowOffset soon_reached(MeasureCursor cursor, RowOffset end) const;
  // With none, no frames are made. The frame being filled ends here.
  void set_chain(std::optional<Chain> chain);

  Ring& ring() { return *ring_; }
  const Ring& ring() const { return *ring_; }
  // For readers of the ring's rows on other threads.
  std::shared_ptr<const void> owner() const { return ring_; }
  uint64_t longest_window() const { return longest_window_; }
  // Whether its windows get jobs of their own, which are marked as costly.
  bool is_costly() const { return is_costly_; }

  // Ends the frame being filled, here or at `end` if that is sooner.
  void flush(RowOffset end = RowOffset::max());
  // How far a flush could go without making any row exact that its chain would not.
  RowOffset flushable() const;
  // The rows from `framed` on will be cut into frames again. No job may be out.
  void rewind(RowOffset framed);
  // Rows before this have been cut into frames.
  RowOffset framed() const { return framed_; }
  // Rows before this have been cut into frames, or are due to be by a flush.
  RowOffset flushed() const { return flushes_.empty() ? framed_ : flushes_.back().first; }
  bool frame_due() const { return next_frame().end > framed_; }
  // It is due, or will be with no more rows, once work that is under way is done.
  bool frame_coming() const;
  bool windows_due() const;
  // Every window that ends at or before this has been handed back.
  RowOffset measured() const;
  // Every window that starts before this has been handed back. It is not past the ring's end.
  RowOffset unmeasured() const;
  size_t jobs_out() const { return out_.size(); }
  size_t window_jobs_out() const;

  // Whether any rows that are still to be cut have a lossy chain.
  bool is_lossy() const;
  // A lossy frame waits until its rows are before `settled`, as all are until this is first called.
  // A flush that ends by `hurried` does not wait: its rows that are not settled stay exact.
  void settle(RowOffset settled, RowOffset hurried);
  // The end of the frame that is waiting for that, or else 0.
  RowOffset awaited() const { return next_frame().awaited; }
  // The rows before this lose nothing, whatever their chain.
  void keep_exact(RowOffset end) { exact_end_ = end; }

  // The next job, or null. Windows share a job with the frame that holds their rows, so that those
  // cross the bus once, unless they are always to be in lone jobs.
  enum class Lone : uint8_t { kNever, kAllowed, kAlways };
  JobPtr cut(Lone windows);

  // Frames come in order, and so do results. A frame never waits for a job without one.
  struct Output {
    std::vector<JobPtr> frames;
    std::vector<JobPtr> results;
  };
  Output finish(const Job& job);

  // Frees the rows before `keep` that no job or measure still needs.
  void release(RowOffset keep, bool holds_early_rows = false);

 private:
  struct Out {
    JobPtr job;
    bool done = false;
    bool frame_waiting = false;
    bool results_waiting = false;
  };

  struct NextFrame {
    RowOffset end;  // Not past framed_, if none is due.
    bool is_exact = false;
    RowOffset awaited;
  };

  NextFrame next_frame() const;
  RowOffset stretch_end(MeasureCursor& cursor) const;
  RowOffset horizon(RowOffset target);
  void cut_windows(RowOffset horizon, Job& job);

  const Description description_;
  const std::shared_ptr<const Layout> layout_;
  const std::shared_ptr<Ring> ring_;
  std::optional<Chain> chain_;
  std::vector<MeasureCursor> measures_;
  uint64_t longest_window_ = 1;
  bool is_costly_ = false;
  RowOffset framed_;
  std::optional<RowOffset> settled_;
  RowOffset hurried_;
  RowOffset exact_end_;
  // Where frames must end, each with the chain for the rows before it.
  std::deque<std::pair<RowOffset, Chain>> flushes_;
  std::deque<Out> out_;
};

}  // namespace hartley
