#include "core/threads.h"

#include <algorithm>

#include "os/cpus.h"
#include "os/pool_spin.h"
#include "os/process.h"

struct pthreadpool;

// The SDK exports these, but ships no header for them.
extern "C" uint32_t cpuinfo_get_processors_count();
namespace executorch::extension {
namespace threadpool {
class ThreadPool {
 public:
  size_t get_thread_count() const;
  bool _unsafe_reset_threadpool(uint32_t count);
};
ThreadPool* get_threadpool();
pthreadpool* get_pthreadpool();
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
int64_t default_thread_count(const std::string& rule) {
  const int64_t allowed = static_cast<int64_t>(allowed_cpus().size());
  int64_t count = executorch::extension::cpuinfo::get_num_performant_cores();
  if (count == 0) count = allowed;
  if (rule == "performance_cores_less_one") --count;
  if (rule == "half_of_all_cores") count = cpuinfo_get_processors_count() / 2;
  return std::max<int64_t>(1, std::min(count, allowed));
}

bool pin(const Job& job) {
  std::vector<int> cpus;
  for (const Json& cpu : job["cpus"].items()) cpus.push_back(static_cast<int>(cpu.as_int()));
  if (cpus.empty()) return false;
  if (pin_to_cpus(cpus)) return true;
  if (job["cpus_optional"].bool_or(false)) return false;
  throw Failure("the system has parked CPUs " + Json(cpus).dump() + ", and does not wake them",
                "Let the device cool and turn its battery saver off, or add other cores to --cpus.");
}

}  // namespace

void start_threads(const Job& job) {
  const bool is_pinned = pin(job);  // before the pool exists, so that its threads inherit it

  const std::vector<int64_t> earlier = thread_ids();
  if (!get_threadpool()) {
    throw Failure("ExecuTorch could not identify this device's processors",
                  "Check that /proc/cpuinfo and /sys/devices/system/cpu are readable.");
  }
  const int64_t count =
      job["threads"].int_or(is_pinned ? static_cast<int64_t>(allowed_cpus().size())
                                      : default_thread_count(job["thread_rule"].string_or("")));
  if (count < 1 || count > kMostThreads) {
    throw Failure("cannot run on " + std::to_string(count) + " threads",
                  "Give --threads a number from 1 to " + std::to_string(kMostThreads) + ".");
  }
  get_threadpool()->_unsafe_reset_threadpool(static_cast<uint32_t>(count));
  set_long_spin(job["pool_spin"].string_or("") == "long" ? native_thread_pool() : nullptr);

  pool_threads = {0};
  for (const int64_t thread : thread_ids()) {
    if (std::find(earlier.begin(), earlier.end(), thread) == earlier.end()) pool_threads.push_back(thread);
  }
}

std::vector<int> spread_threads(const Job& job) {
  const std::vector<int64_t> living = thread_ids();
  const auto& cpus = job["thread_cpus"].items();
  auto next = cpus.begin();
  std::vector<int> granted;
  for (const int64_t thread : pool_threads) {
    if (next == cpus.end()) break;
    // A worker of the replaced pool is gone by now.
    if (thread != 0 && std::find(living.begin(), living.end(), thread) == living.end()) continue;
    const int cpu = static_cast<int>((next++)->as_int());
    if (pin_thread(thread, cpu)) granted.push_back(cpu);
  }
  return granted;
}

void keep_one_thread() {
  set_long_spin(nullptr);
  get_threadpool()->_unsafe_reset_threadpool(1);
}

void* native_thread_pool() {
  return executorch::extension::threadpool::get_pthreadpool();
}

int thread_count() {
  return static_cast<int>(get_threadpool()->get_thread_count());
}

}  // namespace ptebench
