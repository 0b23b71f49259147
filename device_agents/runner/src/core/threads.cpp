#include "core/threads.h"

#include <algorithm>

#include "os/process.h"

// The SDK exports these, but ships no header for them.
namespace executorch::extension {
namespace threadpool {
class ThreadPool {
 public:
  size_t get_thread_count() const;
  bool _unsafe_reset_threadpool(uint32_t count);
};
ThreadPool* get_threadpool();
}  // namespace threadpool
namespace cpuinfo {
uint32_t get_num_performant_cores();
}
}  // namespace executorch::extension

namespace ptebench {
namespace {

using executorch::extension::threadpool::get_threadpool;

constexpr int64_t kMostThreads = 1024;

std::vector<int64_t> pool_threads;  // 0, for the calling thread, and then the workers

// What ExecuTorch's own apps choose, but never more threads than there are cores to run them.
int64_t default_thread_count() {
  const int64_t performant = executorch::extension::cpuinfo::get_num_performant_cores();
  const int64_t allowed = static_cast<int64_t>(allowed_cpus().size());
  return std::max<int64_t>(1, performant == 0 ? allowed : std::min(performant, allowed));
}

}  // namespace

void start_threads(const Job& job) {
  std::vector<int> cpus;
  for (const Json& cpu : job["cpus"].items()) cpus.push_back(static_cast<int>(cpu.as_int()));
  if (!cpus.empty()) pin_to_cpus(cpus);  // before the pool exists, so that its threads inherit it

  const std::vector<int64_t> earlier = thread_ids();
  if (!get_threadpool()) {
    throw Failure("ExecuTorch could not identify this device's processors",
                  "Check that /proc/cpuinfo and /sys/devices/system/cpu are readable.");
  }
  const int64_t count =
      job["threads"].int_or(cpus.empty() ? default_thread_count() : static_cast<int64_t>(cpus.size()));
  if (count < 1 || count > kMostThreads) {
    throw Failure("cannot run on " + std::to_string(count) + " threads",
                  "Give --threads a number from 1 to " + std::to_string(kMostThreads) + ".");
  }
  get_threadpool()->_unsafe_reset_threadpool(static_cast<uint32_t>(count));

  pool_threads = {0};
  for (const int64_t thread : thread_ids()) {
    if (std::find(earlier.begin(), earlier.end(), thread) == earlier.end()) pool_threads.push_back(thread);
  }
}

std::vector<int> spread_threads(const Job& job) {
  const auto& cpus = job["thread_cpus"].items();
  std::vector<int> granted;
  for (const int64_t thread : pool_threads) {
    if (granted.size() == cpus.size()) break;
    const int cpu = static_cast<int>(cpus[granted.size()].as_int());
    if (pin_thread(thread, cpu)) granted.push_back(cpu);  // a worker of the replaced pool is gone by now
  }
  return granted;
}

int thread_count() {
  return static_cast<int>(get_threadpool()->get_thread_count());
}

}  // namespace ptebench
