// Real harm to the GPU. Only tests that have one call these, each in a process of its own.
#pragma once

namespace hartley::testing {

// Runs a kernel that writes where it may not, which poisons the context for good.
void fault_gpu();
// Takes all the device memory that is free, and keeps it.
void fill_gpu();

}  // namespace hartley::testing
