#include <dirent.h>
#include <sched.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "core/failure.h"
#include "core/json.h"
#include "os/process.h"

namespace ptebench {
namespace {

// Whether the thread now runs on exactly these CPUs.
bool set_affinity(pid_t thread, const std::vector<int>& cpus) {
  cpu_set_t wanted, granted;
  CPU_ZERO(&wanted);
  for (const int cpu : cpus) {
    if (cpu < 0 || cpu >= CPU_SETSIZE) return false;
    CPU_SET(cpu, &wanted);
  }
  // The kernel silently leaves out CPUs that are offline or outside the cpuset.
  return sched_setaffinity(thread, sizeof wanted, &wanted) == 0 &&
         sched_getaffinity(thread, sizeof granted, &granted) == 0 && CPU_EQUAL(&wanted, &granted);
}

}  // namespace

void pin_to_cpus(const std::vector<int>& cpus) {
  const std::vector<int> before = allowed_cpus();
  if (!set_affinity(0, cpus)) {
    throw Failure("cannot run on CPUs " + Json(cpus).dump() + ": this process may use " + Json(before).dump(),
                  "Choose --cpus among those.");
  }
}

std::vector<int> allowed_cpus() {
  std::vector<int> cpus;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  return cpus;
}

bool pin_thread(int64_t thread, int cpu) {
  return set_affinity(static_cast<pid_t>(thread), {cpu});
}

std::vector<int64_t> thread_ids() {
  std::vector<int64_t> ids;
  DIR* tasks = opendir("/proc/self/task");
  if (!tasks) return ids;
  while (const dirent* task = readdir(tasks)) {
    if (task->d_name[0] != '.') ids.push_back(std::atoll(task->d_name));
  }
  closedir(tasks);
  return ids;
}

// Not getrusage: its peak survives exec, so it can be that of the process that started this one.
std::optional<int64_t> peak_rss_bytes() {
  std::FILE* status = std::fopen("/proc/self/status", "r");
  if (!status) return std::nullopt;
  std::optional<int64_t> peak;
  char line[256];
  long long kibibytes = 0;
  while (!peak && std::fgets(line, sizeof line, status)) {
    if (std::sscanf(line, "VmHWM: %lld", &kibibytes) == 1) peak = kibibytes * 1024;
  }
  std::fclose(status);
  return peak;
}

const char* thermal_state() {
  return nullptr;
}

}  // namespace ptebench
