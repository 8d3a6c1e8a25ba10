#include "engine/distance.h"

#include <algorithm>
#include <cmath>

#include "engine/offline.h"
#include "kernels/core/error.h"
#include "kernels/measures/window_cpu.h"
#include "kernels/sort/key.h"

namespace hartley {
namespace {

constexpr size_t kLongestName = 4096;
constexpr size_t kMostValues = size_t{1} << 20;

EqualBins bins_over(std::span<const double> values, uint32_t count) {
  Range extremes{kInfinity, -kInfinity};
  for (const double value : values) {
    if (std::isfinite(value))
      extremes = {std::min(extremes.low, value), std::max(extremes.high, value)};
  }
  return EqualBins::spanning(extremes.low, extremes.high, count);
}

// Of each of `total` texts, in order.
Result<std::vector<double>> count_phrases(Engine& engine, SampleType type, size_t total,
                                          const std::function<SpanList(size_t)>& text_at,
                                          const std::function<Status(Progress)>& on_progress) {
  HARTLEY_ASSIGN(const MeasureSpec spec, parse_measure("lz76", {}));
  const auto layout = std::make_shared<const Layout>(Layout{type});
  std::vector<double> counts;
  JobQueue queue(engine);
  for (size_t added = 0; counts.size() < total;) {
    if (added < total && (queue.empty() || !queue.full())) {
      const JobPtr job = Job::measuring(layout, text_at(added++), {&spec.measure, 1});
      job->is_costly = true;
      queue.add(job);
    } else {
      counts.push_back(queue.take()->runs[0].results.values[0]);
      HARTLEY_TRY(on_progress({counts.size(), total}));
    }
  }
  return counts;
}

}  // namespace

Result<Comparison> Comparison::create(const DistanceOptions& options) {
  Comparison comparison;
  comparison.clusters_ = options.clusters;
  if (options.clusters > 0 || !options.linkage.empty()) {
    HARTLEY_ASSIGN(comparison.linkage_, parse_linkage(options.linkage));
  }
  if (options.symbols.empty() || options.symbols == "bytes") return comparison;
  comparison.kind_ = options.symbols == "values" ? Kind::kValues : Kind::kBins;
  if (comparison.kind_ == Kind::kValues) return comparison;
  Result<Parameters> parameters = Parameters::parse(options.symbols);
  if (!parameters.ok() || !(parameters->has("bins") || parameters->has("edges"))) {
    return error(
        Code::kUsage,
        "the symbols {} must be bytes, values, bins=N, bins=N,range=LO..HI or edges=A/B/...",
        quoted_text(options.symbols));
  }
  comparison.tables_ = std::make_unique<BinTables>();
  HARTLEY_ASSIGN(comparison.binning_, parse_binning(*parameters, *comparison.tables_));
  HARTLEY_TRY(parameters->expect_none_left());
  return comparison;
}

Status Comparison::begin(std::string name, const Description& description, bool is_reference) {
  HARTLEY_TRY(end_sequence());
  if (sequences_.size() == kMostSequences)
    return error(Code::kLimit, "there are more than {} sequences, which is the limit",
                 kMostSequences);
  if (name.size() > kLongestName)
    return error(Code::kLimit, "a sequence's name has {} bytes; the limit is {}", name.size(),
                 kLongestName);
  if (is_reference && linkage_)
    return error(Code::kUsage, "clusters need every pair of sequences, so they take no references");
  if (name.empty()) name = fmt::format("sequence {}", sequences_.size());
  sequences_.push_back({std::move(name), is_reference});
  layout_ = Layout::of(description);
  return {};
}

Status Comparison::append(ByteView samples) {
  if (!layout_) return error(Code::kUsage, "there are samples before any sequence to add them to");
  if ((samples_.size() + samples.size()) / (takes_bytes() ? 1 : width_of(layout_->type)) >
      kMostSymbols) {
    return error(Code::kLimit, "{} has more than {} symbols, which is the limit; take a part of it",
                 quoted_text(sequences_.back().name), kMostSymbols);
  }
  samples_.insert(samples_.end(), samples.begin(), samples.end());
  return {};
}

Status Comparison::add_symbols(std::span<const double> values, Bytes& symbols) {
  const EqualBins equal =
      binning_.follows_window() ? bins_over(values, binning_.bins) : binning_.over_range();
  ByteWriter writer(symbols);
  for (const double value : values) {
    const uint32_t symbol =
        kind_ == Kind::kValues
            ? by_value_.try_emplace(sort_key(value), by_value_.size()).first->second
        : binning_.is_uneven() ? binning_.uneven(value)
                               : equal(value);
    symbol_type() == SampleType::kU8 ? symbols.push_back(symbol) : writer.fixed(symbol);
    if (by_value_.size() > kMostValues)
      return error(Code::kLimit,
                   "the sequences have more than {} distinct values; take bins=N as the symbols",
                   kMostValues);
  }
  return {};
}

Status Comparison::end_sequence() {
  const std::shared_ptr<const Layout> layout = std::exchange(layout_, nullptr);
  if (!layout) return {};
  Text& sequence = sequences_.back();
  Bytes samples = std::exchange(samples_, {});
  if (samples.empty())
    return error(Code::kInvalid, "{} is empty, so it has no distance", quoted_text(sequence.name));
  if (samples.size() % layout->row_bytes() != 0) {
    return error(Code::kInvalid, "{} has {} bytes, which are not whole rows of {} x {}",
                 quoted_text(sequence.name), samples.size(), name_of(layout->type),
                 layout->channels);
  }
  if (takes_bytes()) {
    sequence.symbols = std::move(samples);
  } else {
    Bytes channel(samples.size() / layout->channels);
    std::vector<double> values(samples.size() / layout->row_bytes());
    for (uint32_t c = 0; c < layout->channels; ++c) {
      SpanList(samples).gather_channel(width_of(layout->type), layout->channels, c, channel.data());
      to_doubles(
          {channel.data(), layout->type, layout->scales.empty() ? Scale() : layout->scales[c]}, 0,
          values);
      HARTLEY_TRY(add_symbols(values, sequence.symbols));
    }
  }
  sequence.symbols.shrink_to_fit();
  symbol_bytes_ += sequence.symbols.size();
  return {};
}

Result<Distances> Comparison::run(Engine& engine,
                                  const std::function<Status(Progress)>& on_progress) {
  HARTLEY_TRY(end_sequence());
  by_value_ = {};
  std::array<std::vector<Text>, 2> parts;
  for (Text& text : sequences_) parts.at(text.is_reference ? 1 : 0).push_back(std::move(text));
  sequences_ = std::move(parts[0]);
  std::ranges::move(parts[1], std::back_inserter(sequences_));
  const size_t all = sequences_.size();
  const size_t rows = all - parts[1].size();
  const size_t first_column = rows == all ? 0 : rows;
  const size_t columns = all - first_column;
  if (rows == 0) return error(Code::kUsage, "there is no sequence to compare");
  if (clusters_ > rows)
    return error(Code::kUsage, "{} sequences cannot make {} clusters", rows, clusters_);

  const auto pair_at = [&](size_t cell) {
    return std::pair(cell / columns, first_column + cell % columns);
  };
  const auto text_at = [&](size_t i) {
    if (i < all) return SpanList(sequences_[i].symbols);
    const auto [row, column] = pair_at(i - all);
    SpanList both(sequences_[row].symbols);
    both.append(sequences_[column].symbols);
    return both;
  };
  HARTLEY_ASSIGN(const std::vector<double> counts,
                 count_phrases(engine, symbol_type(), all + rows * columns, text_at, on_progress));

  Distances found;
  for (const Text& sequence : sequences_)
    (sequence.is_reference ? found.references : found.names).push_back(sequence.name);
  for (size_t cell = 0; cell < rows * columns; ++cell) {
    const auto [row, column] = pair_at(cell);
    const auto [fewer, more] = std::minmax(counts[row], counts[column]);
    found.matrix.push_back((counts[all + cell] - fewer) / more);
  }
  for (size_t row = 0; row < rows && rows < all; ++row)
    found.nearest.push_back(std::ranges::min_element(found.row(row)) - found.row(row).begin());
  if (linkage_) found.merges = link_clusters(found.matrix, rows, *linkage_);
  if (clusters_ > 0) found.clusters = cut_clusters(found.merges, clusters_);
  return found;
}

}  // namespace hartley
