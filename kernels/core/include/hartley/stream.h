// Streams, as a daemon's clients create and see them.
#pragma once

#include <chrono>
#include <optional>

#include "hartley/types.h"

namespace hartley {

struct Measures {
  std::vector<std::string> specs;  // Empty for those configured; "none" alone for none.
  // For SPECs that name none: rows, or a duration. Empty is the default.
  std::string window;
  std::string hop;
};

// How much of one kind of data is kept. The oldest goes once either is passed, and 0 is no limit.
struct Keep {
  std::optional<std::chrono::nanoseconds> age;  // Since it arrived.
  std::optional<uint64_t> bytes;                // As stored.

  bool operator==(const Keep&) const = default;
};

struct Retention {
  Keep samples;
  Keep results;
  Keep events;

  bool operator==(const Retention&) const = default;
};

// Keeps the rows [first, end) and their results past retention.
struct Hold {
  std::string name;
  RowOffset first;
  RowOffset end = RowOffset::max();

  bool operator==(const Hold&) const = default;
};

// What is left out comes from the daemon's configuration.
struct StreamSpec {
  Description description;
  Measures measures;
  std::string codec;
  Retention retention;
};

// A place in a stream, by offset or by time. With neither, the natural end of a range.
struct Position {
  std::optional<RowOffset> offset;
  std::optional<int64_t> time;
};

// What is left out stays as it is.
struct StreamUpdate {
  std::optional<Measures> measures;  // Replaces the stream's. A new one starts at its end.
  bool keep_measures = false;        // Adds to them instead.
  std::string codec;
  Labels set_labels;
  std::vector<std::string> remove_labels;
  Retention retention;
  bool replace_retention = false;  // What that leaves out is then as configured.
  // Also takes `measures`, or with none all the stream's, over the stored rows from here on.
  std::optional<Position> backfill;
};

struct MeasureInfo {
  uint32_t id = 0;
  std::string spec;  // With every default written out.
  std::string name;  // What its results are called.
  RowOffset first;
};

// The rows [first, end) were given to a lossy codec.
struct LossyRange {
  RowOffset first;
  RowOffset end = RowOffset::max();
  std::string bound;  // As in its SPEC: "abs=0.01".

  bool operator==(const LossyRange&) const = default;
};

struct StreamInfo {
  std::string id;
  Description description;
  std::vector<MeasureInfo> measures;
  std::string codec;
  int64_t created = 0;

  // Rows before these are in memory, survive power loss, and are in stored frames.
  RowOffset accepted;
  RowOffset durable;
  RowOffset framed;
  RowOffset measured;  // Every window that ends at or before this has its result.
  // The framed rows that have not expired, before and after compression.
  uint64_t raw_bytes = 0;
  uint64_t stored_bytes = 0;
  uint64_t result_bytes = 0;
  RowOffset first;                               // All rows before this have expired.
  std::optional<int64_t> earliest_expired_time;  // Of those rows.
  Retention retention;                           // Its own.
  Retention effective_retention;                 // With that of the configuration's rules.
  uint64_t backfill_rows = 0;                    // That backfills have yet to go through.
  std::string server;                            // In a cluster, the daemon that owns it now.
  std::vector<LossyRange> lossy;                 // In order.

  double ratio() const {
    return stored_bytes == 0 ? 0
                             : static_cast<double>(raw_bytes) / static_cast<double>(stored_bytes);
  }
};

// Rows [first, end) cannot be given. The cause is kNotFound if they have expired.
struct Gap {
  RowOffset first;
  RowOffset end;
  Status cause;
};

struct DistanceOptions {
  std::string symbols;  // "bytes" (the default), "values", or bins such as "bins=8".
  // With either of these the sequences are clustered, and there may be no references.
  std::string linkage;  // "average" (the default), "single" or "complete".
  uint32_t clusters = 0;
};

// Something to compare: these rows or, if it names one, a range of a stored stream.
struct Sequence {
  std::string name;
  bool is_reference = false;  // The others are compared with these, instead of with each other.
  Description description;    // With no channels, the samples are bytes.
  Bytes samples;

  std::string stream;
  Position from;
  Position to;
  std::vector<uint32_t> channels;  // Empty is all.
};

struct Progress {
  uint64_t done = 0;
  uint64_t total = 0;
};

// One step of clustering. The n sequences are clusters 0 to n - 1, and step i makes cluster n + i.
struct Merge {
  uint32_t first = 0;
  uint32_t second = 0;
  double distance = 0;
  uint32_t size = 0;
};

struct Distances {
  std::vector<std::string> names;       // One for each row.
  std::vector<std::string> references;  // One for each column. With none, the names are.
  std::vector<double> matrix;           // Row by row.
  std::vector<uint32_t> nearest;        // Each row's reference, if there are any.
  std::vector<Merge> merges;
  std::vector<uint32_t> clusters;  // Each row's, if they were asked for.
  bool approximate = false;        // Some stored sequence had rows of a lossy frame.

  std::span<const double> row(size_t index) const {
    const size_t columns = names.empty() ? 0 : matrix.size() / names.size();
    return std::span(matrix).subspan(index * columns, columns);
  }
};

}  // namespace hartley
