// What a codec does to some rows: the file that it writes, its error and its speed.
#pragma once

#include "engine/offline.h"
#include "engine/specimen.h"

namespace hartley {

// How far decoded samples are from those that were given, in the units in which they are stored.
struct Deviation {
  double largest = 0;
  double rms = 0;
  // Of the range of each sample's channel. A constant channel counts as exact.
  double largest_share = 0;
  double rms_share = 0;
};

struct CodecTrial {
  Bytes file;     // What `hartley compress` writes.
  Bytes decoded;  // The samples that it gives back.
  Deviation error;
  std::vector<Deviation> channel_errors;
  // Of one pass, on whichever lanes the engine chose.
  Duration encoding{};
  Duration decoding{};
};

// For an engine that serves others too.
struct TrialLimits {
  std::optional<Ration> ration;
  // Called for each frame. An error ends the trial with it.
  std::function<Status()> check = [] { return Status(); };
};

// It fails unless every row comes back exactly, or within the chain's bound.
Result<CodecTrial> try_codec(Engine& engine, const Specimen& specimen, const Chain& chain,
                             const TrialLimits& limits = {});

// In bytes of rows a second, from host memory to host memory.
struct CodecSpeed {
  double encoding = 0;
  double decoding = 0;
};

// With every lane of an idle engine busy, for which the trial's frames are repeated.
Result<CodecSpeed> time_codec(Engine& engine, const Specimen& specimen, const Chain& chain,
                              const CodecTrial& trial);

}  // namespace hartley
