// Rows that are held in memory, so that many codecs can be tried on them.
#pragma once

#include "formats/source_flags.h"
#include "kernels/codec/loss.h"

namespace hartley {

struct Specimen {
  Description description;
  RowBlock rows;         // At least one.
  bool is_whole = true;  // No row of the input was left out.

  // With their times.
  size_t raw_bytes() const;
  // Whether it is one channel of bytes, nearly all of which are printable.
  bool is_text() const;
  std::vector<long double> ranges() const {
    return channel_ranges(description.type, description.channel_count(), rows.samples);
  }
};

// How many rows take at most `bytes`, in whole images if one fits. At least 1.
uint64_t rows_within(const Description& description, size_t bytes);
// The source's first rows, up to `most_bytes` of them.
Result<Specimen> take_specimen(Source& source, size_t most_bytes);

}  // namespace hartley
