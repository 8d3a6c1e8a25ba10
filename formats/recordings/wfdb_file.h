// The samples of one of a WFDB record's signal files, frame by frame.
#pragma once

#include <filesystem>

#include "formats/recordings/wfdb_header.h"

namespace hartley {

class WfdbFile {
 public:
  // `signals` are all those that the file holds. They and the options outlive it.
  static Result<std::unique_ptr<WfdbFile>> open(const std::filesystem::path& folder,
                                                std::span<const WfdbSignal> signals,
                                                const SourceOptions& options);

  // A frame holds each signal's samples in turn.
  size_t frame_samples() const { return frame_samples_; }
  // Up to this many frames; fewer at the end. Valid until the next call.
  Result<std::span<const int32_t>> read(uint64_t frames);

 private:
  WfdbFile(std::unique_ptr<Input> input, std::span<const WfdbSignal> signals);
  // These add to samples_, and return whether there were any.
  Result<bool> unpack_more();
  Result<bool> decode_more();
  void add_up(std::span<int32_t> frames);

  const std::unique_ptr<Input> input_;
  const std::span<const WfdbSignal> signals_;
  size_t frame_samples_ = 0;
  uint64_t position_ = 0;
  std::unique_ptr<Source> flac_;
  std::vector<int32_t> undealt_;  // Rows of the FLAC stream that do not yet fill a frame.
  std::vector<int32_t> sums_;     // For each signal, where samples are differences.
  std::vector<int32_t> samples_;
  size_t taken_ = 0;
};

}  // namespace hartley
