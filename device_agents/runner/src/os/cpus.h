// The CPUs that this process may run on. Qualcomm's kernels park idle ones, and wake them under load.
#pragma once

#include <cstdint>
#include <vector>

namespace ptebench {

// The main thread's CPUs, the parked ones included.
std::vector<int> allowed_cpus();

// Those of the process's CPUs that are parked at this moment.
std::vector<int> parked_cpus();

// Confines this thread, and those that it starts from now on, to as many of `cpus` as the system grants.
// False if all of them are parked and stay so. Throws Failure for any other refusal.
bool pin_to_cpus(const std::vector<int>& cpus);

// Keeps one of `thread_ids()`, or the calling thread for 0, on one CPU. False if the system refuses.
bool pin_thread(int64_t thread, int cpu);

}  // namespace ptebench
