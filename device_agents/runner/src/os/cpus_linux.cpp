#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <bitset>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "core/failure.h"
#include "core/json.h"
#include "os/clock.h"
#include "os/cpus.h"
#include "os/process.h"

namespace ptebench {
namespace {

using CpuSet = std::bitset<CPU_SETSIZE>;

constexpr int64_t kWakingNs = 250'000'000;  // several of the windows over which the kernel judges the load

// Reads a list such as "0-3,7" from the line of a file that begins with `label`.
CpuSet read_cpu_list(const std::string& path, const char* label) {
  CpuSet cpus;
  std::FILE* file = std::fopen(path.c_str(), "r");
  if (!file) return cpus;
  char line[4096];
  while (cpus.none() && std::fgets(line, sizeof line, file)) {
    if (std::strncmp(line, label, std::strlen(label)) != 0) continue;
    char* rest = line + std::strlen(label);
    do {
      const size_t first = std::strtoul(rest, &rest, 10);
      const size_t last = *rest == '-' ? std::strtoul(rest + 1, &rest, 10) : first;
      for (size_t cpu = first; cpu <= last && cpu < cpus.size(); ++cpu) cpus.set(cpu);
    } while (*rest++ == ',');
  }
  std::fclose(file);
  return cpus;
}

// sched_getaffinity leaves out the parked CPUs.
CpuSet awake_for(int64_t thread) {
  CpuSet cpus;
  cpu_set_t mask;
  if (sched_getaffinity(static_cast<pid_t>(thread), sizeof mask, &mask) != 0) return cpus;
  for (size_t cpu = 0; cpu < cpus.size(); ++cpu) cpus[cpu] = CPU_ISSET(cpu, &mask);
  return cpus;
}

// The thread's status keeps them, along with CPUs that are offline or were never plugged in.
CpuSet allowed_for(int64_t thread) {
  const std::string status = "/proc/self/task/" + std::to_string(thread) + "/status";
  const CpuSet online = read_cpu_list("/sys/devices/system/cpu/online", "");
  return awake_for(thread) | (read_cpu_list(status, "Cpus_allowed_list:") & online);
}

std::vector<int> listed(const CpuSet& cpus) {
  std::vector<int> list;
  for (size_t cpu = 0; cpu < cpus.size(); ++cpu) {
    if (cpus[cpu]) list.push_back(static_cast<int>(cpu));
  }
  return list;
}

bool exists(int cpu) {
  return cpu >= 0 && cpu < CPU_SETSIZE &&
         (access(("/sys/devices/system/cpu/cpu" + std::to_string(cpu)).c_str(), F_OK) == 0 ||
          awake_for(0)[static_cast<size_t>(cpu)]);
}

// The kernel silently leaves out CPUs that are offline or outside the cpuset, and fails if none is left.
bool set_affinity(int64_t thread, const std::vector<int>& cpus) {
  cpu_set_t wanted;
  CPU_ZERO(&wanted);
  for (const int cpu : cpus) CPU_SET(cpu, &wanted);
  return sched_setaffinity(static_cast<pid_t>(thread), sizeof wanted, &wanted) == 0;
}

}  // namespace

std::vector<int> allowed_cpus() {
  return listed(allowed_for(getpid()));
}

std::vector<int> parked_cpus() {
  CpuSet parked;
  for (const int64_t thread : thread_ids()) {
    const CpuSet awake = awake_for(thread);
    parked |= allowed_for(thread) & ~awake;
  }
  return listed(parked);
}

bool pin_to_cpus(const std::vector<int>& cpus) {
  const bool all_exist = std::all_of(cpus.begin(), cpus.end(), exists);
  if (all_exist && set_affinity(0, cpus)) return true;
  const std::vector<int> allowed = allowed_cpus();
  if (!all_exist ||
      std::find_first_of(cpus.begin(), cpus.end(), allowed.begin(), allowed.end()) == cpus.end()) {
    throw Failure(
        "cannot run on CPUs " + Json(cpus).dump() + ": this process may use " + Json(allowed).dump(),
        "Choose --cpus among those.");
  }
  // Some kernels refuse a set that is all parked. Asking without a pause is the load that wakes it.
  for (const int64_t give_up_ns = now_ns() + kWakingNs; now_ns() < give_up_ns;) {
    if (set_affinity(0, cpus)) return true;
  }
  return false;
}

bool pin_thread(int64_t thread, int cpu) {
  return exists(cpu) && set_affinity(thread, {cpu});
}

}  // namespace ptebench
