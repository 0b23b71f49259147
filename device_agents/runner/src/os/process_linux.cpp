#include <dirent.h>
#include <malloc.h>

#include <algorithm>
#include <cstdlib>

#include "memory/os.h"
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
  static int64_t peak = 0;
  const uint64_t code = memory::os::resident_code().value_or(0);
  const auto high_water = memory::os::resident_high_water();
  if (!high_water) return std::nullopt;
  peak = std::max(peak, static_cast<int64_t>(*high_water) - static_cast<int64_t>(code));
  return peak;
}

bool rss_counts_code() {
  return !memory::os::resident_code();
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
