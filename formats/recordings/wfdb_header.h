// The .hea file of a WFDB record.
#pragma once

#include "formats/recordings/rates.h"

namespace hartley {

struct WfdbSignal {
  std::string file;
  uint32_t format = 0;
  uint32_t per_frame = 1;  // Samples.
  uint64_t skew = 0;       // In frames.
  uint64_t first_byte = 0;
  int32_t initial = 0;
  std::optional<uint16_t> checksum;
  Channel channel;
};

struct WfdbHeader {
  Rate rate{250};  // Of frames.
  std::optional<uint64_t> frames;
  std::optional<int64_t> start;
  std::vector<WfdbSignal> signals;  // Those of one file lie together, in its order.
};

Result<WfdbHeader> read_wfdb_header(Input& input, const Zone& zone);

// The bits of a sample; 0 if there is no such format.
uint32_t wfdb_bits(uint32_t format);

}  // namespace hartley
