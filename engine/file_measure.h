// A source's rows through the engine to results, in bounded memory.
#pragma once

#include "engine/offline.h"
#include "formats/rows.h"
#include "hartley/stream.h"

namespace hartley {

class Measuring {
 public:
  struct Limits {
    std::string input;        // Its name, for messages.
    std::string window_hint;  // How the user chooses a window.
    uint64_t whole_bytes;     // Of an input that is one window.
  };
  // Reads the first rows or, if a measure has no window, all of them. With no SPECs, the measures
  // are those of a stream.
  static Result<Measuring> plan(Source& source, Measures measures, const Limits& limits);

  const std::vector<MeasureSpec>& specs() const { return specs_; }
  RowOffset first_row() const { return block_.first; }
  // About what a core takes for each row, in ns.
  uint64_t work_per_row() const;

  struct Handlers {
    // The results of one job. A block's measure is its index among specs().
    std::function<Status(std::span<const WindowRun>)> results;
    // Whether to go on to the rows behind these without waiting for their results.
    std::function<bool(const RowBlock&)> goes_on;
  };
  // Returns how many rows there were.
  Result<uint64_t> run(Engine& engine, const Handlers& handlers,
                       const std::optional<Ration>& ration = {});

 private:
  explicit Measuring(Source& source) : source_(&source) {}

  Source* source_;
  std::vector<MeasureSpec> specs_;
  RowBlock block_;  // The next.
};

}  // namespace hartley
