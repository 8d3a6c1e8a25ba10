#include "engine/numa.h"

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <fstream>

#include "kernels/core/text.h"

namespace hartley {
namespace {

constexpr unsigned kMostNodes = 64;
// The kernel reads one bit less than it is told.
constexpr unsigned kMaskBits = kMostNodes + 1;

std::string first_line(const std::string& path) {
  std::string line;
  std::ifstream file(path);
  std::getline(file, line);
  return line;
}

// As in "0-15,32-47".
std::vector<unsigned> parse_cores(std::string_view list) {
  std::vector<unsigned> cores;
  for (const std::string_view range : split(list, ',')) {
    const std::vector<std::string_view> ends = split(range, '-');
    const uint64_t last = std::min<uint64_t>(parse_count(ends.back()).value_or(0), CPU_SETSIZE - 1);
    for (uint64_t core = parse_count(ends.front()).value_or(CPU_SETSIZE); core <= last; ++core)
      cores.push_back(core);
  }
  return cores;
}

}  // namespace

std::optional<NumaNode> NumaNode::of_device(std::string address, const std::string& sys) {
  std::ranges::transform(address, address.begin(), [](uint8_t c) { return std::tolower(c); });
  const std::string folder = sys + "/bus/pci/devices/" + address;
  const uint64_t index = parse_count(first_line(folder + "/numa_node")).value_or(kMostNodes);
  if (index >= kMostNodes) return std::nullopt;
  return NumaNode{static_cast<unsigned>(index), parse_cores(first_line(folder + "/local_cpulist"))};
}

void NumaNode::adopt_thread() const {
  const uint64_t mask = uint64_t{1} << index;
  syscall(SYS_set_mempolicy, MPOL_PREFERRED, &mask, kMaskBits);
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t near;
  CPU_ZERO(&near);
  for (const unsigned core : cores) {
    if (CPU_ISSET(core, &allowed)) CPU_SET(core, &near);
  }
  if (CPU_COUNT(&near) > 0) sched_setaffinity(0, sizeof near, &near);
}

void place_on(std::span<uint8_t> memory, std::span<const NumaNode> nodes) {
  uint64_t mask = 0;
  for (const NumaNode& node : nodes) mask |= uint64_t{1} << node.index;
  if (mask == 0) return;
  syscall(SYS_mbind, memory.data(), memory.size(),
          std::has_single_bit(mask) ? MPOL_PREFERRED : MPOL_INTERLEAVE, &mask, kMaskBits, 0);
}

}  // namespace hartley
