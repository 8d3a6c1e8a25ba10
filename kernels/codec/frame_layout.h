// The parts of a frame's header that depend on its groups. They have fixed places, so that either
// device can fill them in. docs/format.md has the layout.
#pragma once

#include "kernels/core/sample.h"

namespace hartley {

// A header whose directory is its last section.
struct HeaderBytes {
  static constexpr uint32_t kLengthAt = 5;
  static constexpr uint32_t kHeaderLengthAt = 9;
  static constexpr uint32_t kEntryBytes = 10;  // A group's channel count, length and checksum.
  static constexpr uint32_t kChecksumBytes = 4;

  uint8_t* data;
  uint32_t size;
  uint32_t groups;

  // How many bytes its checksum covers, and so where that lies.
  HARTLEY_HD uint32_t checked() const { return size - kChecksumBytes; }
  HARTLEY_HD uint8_t* entry(uint32_t group) const {
    return data + checked() - (groups - group) * kEntryBytes;
  }
  HARTLEY_HD void put_group(uint32_t group, uint32_t bytes, uint32_t checksum) const {
    store(bytes, entry(group) + 2);
    store(checksum, entry(group) + 6);
  }
  HARTLEY_HD void put_length(uint32_t frame_bytes) const { store(frame_bytes, data + kLengthAt); }
  HARTLEY_HD void put_checksum(uint32_t checksum) const { store(checksum, data + checked()); }
};

}  // namespace hartley
