// Keeping threads and memory near a device. It is all advice: what the system refuses stays as is.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace hartley {

struct NumaNode {
  unsigned index = 0;
  std::vector<unsigned> cores;

  // Of a PCI device, such as "0000:1b:00.0". Nothing if the machine does not say.
  static std::optional<NumaNode> of_device(std::string address, const std::string& sys = "/sys");

  // From now on the calling thread takes its memory here, and runs on those of the cores that it
  // was allowed, if there are any.
  void adopt_thread() const;
};

// Pages that are yet to be touched go to the node, or in turn to each of several.
void place_on(std::span<uint8_t> memory, std::span<const NumaNode> nodes);

}  // namespace hartley
