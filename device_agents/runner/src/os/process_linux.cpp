#include <dirent.h>
#include <malloc.h>

#include <cstdio>
#include <cstdlib>

#include "os/process.h"

namespace ptebench {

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

size_t block_size(void* block) {
  return malloc_usable_size(block);
}

const char* thermal_state() {
  return nullptr;
}

std::optional<int64_t> energy_nanojoules() {
  return std::nullopt;
}

}  // namespace ptebench
