// The LZ76 distances between sequences. With c() the count of phrases,
//
//   d(x, y) = (c(xy) - min(c(x), c(y))) / max(c(x), c(y))
#pragma once

#include <unordered_map>

#include "engine/engine.h"
#include "hartley/stream.h"
#include "kernels/measures/binning.h"
#include "kernels/measures/clusters.h"

namespace hartley {

// Collects sequences as symbols, and then compares them.
class Comparison {
 public:
  static constexpr size_t kMostSequences = 1024;
  static constexpr uint64_t kMostSymbols = kMaxWindow / 2;

  static Result<Comparison> create(const DistanceOptions& options);

  // Whether a symbol is a byte of the samples as they lie.
  bool takes_bytes() const { return kind_ == Kind::kBytes; }

  // Ends the sequence before. Only the description's type and channels count.
  Status begin(std::string name, const Description& description, bool is_reference);
  // More of the latest sequence's rows, cut anywhere.
  Status append(ByteView samples);
  size_t bytes_held() const {
    return symbol_bytes_ + samples_.size() + kEntryBytes * by_value_.size();
  }

  // An error from `on_progress` ends it.
  Result<Distances> run(Engine& engine, const std::function<Status(Progress)>& on_progress);

 private:
  enum class Kind : uint8_t { kBytes, kValues, kBins };
  static constexpr size_t kEntryBytes = 40;  // Of by_value_.

  struct Text {
    std::string name;
    bool is_reference;
    Bytes symbols;
  };

  Comparison() = default;
  // A bin is a byte, if there is one to spare for the values outside the bins.
  SampleType symbol_type() const {
    return takes_bytes() || (kind_ == Kind::kBins && binning_.bins < 256) ? SampleType::kU8
                                                                          : SampleType::kU32;
  }
  Status end_sequence();
  Status add_symbols(std::span<const double> values, Bytes& symbols);

  Kind kind_ = Kind::kBytes;
  std::unique_ptr<BinTables> tables_;
  Binning binning_;
  std::optional<Linkage> linkage_;
  uint32_t clusters_ = 0;
  std::unordered_map<uint64_t, uint32_t> by_value_;  // The symbols, by sort_key().
  std::vector<Text> sequences_;
  size_t symbol_bytes_ = 0;
  std::shared_ptr<const Layout> layout_;  // Of the latest sequence, until it ends.
  Bytes samples_;
};

}  // namespace hartley
