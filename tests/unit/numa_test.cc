#include "engine/numa.h"

#include <gmock/gmock.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>

#include <thread>

#include "fixtures.h"

namespace hartley::testing {
namespace {

std::optional<NumaNode> node_given(std::string_view index, std::string_view cores) {
  const TempFolder sys;
  const std::string device = sys.path("bus/pci/devices/0000:1b:00.0");
  std::filesystem::create_directories(device);
  write_file(device + "/numa_node", bytes_of(index));
  write_file(device + "/local_cpulist", bytes_of(cores));
  return NumaNode::of_device("0000:1B:00.0", sys.path());
}

TEST(Numa, ADevicesNodeAndCoresAreThoseThatTheSystemLists) {
  const NumaNode node = node_given("1\n", "2-4,7,10-11\n").value_or(NumaNode());
  EXPECT_EQ(node.index, 1U);
  EXPECT_THAT(node.cores, ::testing::ElementsAre(2, 3, 4, 7, 10, 11));
  EXPECT_FALSE(node_given("-1\n", "0-15\n"));
  EXPECT_FALSE(NumaNode::of_device("absent"));
}

TEST(Numa, AThreadKeepsToThoseOfTheCoresThatItWasAllowed) {
  std::jthread([] {
    const unsigned before = available_cores();
    NumaNode{0, {CPU_SETSIZE - 1}}.adopt_thread();
    EXPECT_EQ(available_cores(), before);
    const auto core = static_cast<unsigned>(sched_getcpu());
    NumaNode{0, {core, CPU_SETSIZE - 1}}.adopt_thread();
    EXPECT_EQ(available_cores(), 1U);
    EXPECT_EQ(static_cast<unsigned>(sched_getcpu()), core);
  });
}

TEST(Numa, ThePoolPrefersItsNode) {
  const auto pool = value_of(Pool::create(size_t{1} << 20));
  place_on(pool->memory(), std::vector<NumaNode>(2));
  int policy = 0;
  if (syscall(SYS_get_mempolicy, &policy, nullptr, 0, pool->memory().data(), MPOL_F_ADDR) != 0)
    GTEST_SKIP() << "skipped: this system has no memory policies";
  EXPECT_EQ(policy, MPOL_PREFERRED);
}

}  // namespace
}  // namespace hartley::testing
