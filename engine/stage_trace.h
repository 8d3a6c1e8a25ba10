// What each stage of a codec makes of a stretch of one channel.
#pragma once

#include "engine/portrait.h"
#include "engine/trial.h"

namespace hartley {

struct TracedPlane {
  std::string name;    // What it holds, as far as that is known.
  std::string stages;  // Those that the encoder used, as `hartley inspect` names them.
  size_t bytes = 0;
  Portrait values;
};

// The codec as if it ended after this stage, with its coder.
struct TracedStage {
  std::string stage;
  bool is_implied = false;  // The SPEC leaves it out.
  double bits = 0;          // Stored for each sample.
  Duration encoding{};      // Of the stretch, with all its channels, on one core.
  // The largest few of those that the coder is given, the largest first. For a coder itself they
  // are the bytes that it stores, and for a group that did not shrink, the samples.
  std::vector<TracedPlane> planes;
};

struct StageTrace {
  RowOffset first;
  RowOffset end;
  RowOffset at;  // The first row of the samples' excerpt.
  Portrait samples;
  std::vector<TracedStage> stages;
  // With loss.
  std::optional<Portrait> decoded;
  std::optional<Portrait> error;
};

// A stretch of up to a frame is traced, that which holds the row nearest to `at`.
struct TracePlace {
  uint32_t channel = 0;
  RowOffset at;
};

// With no codec there are only the samples.
StageTrace trace_samples(const Specimen& specimen, TracePlace place);
// On the calling thread. The codec suits the specimen, and the trial is of both.
Result<StageTrace> trace_stages(const Specimen& specimen, const Codec& codec,
                                const CodecTrial& trial, TracePlace place,
                                const std::function<Status()>& check);

}  // namespace hartley
