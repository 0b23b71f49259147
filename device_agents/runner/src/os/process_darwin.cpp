#include <malloc/malloc.h>
#include <objc/message.h>
#include <objc/runtime.h>
#include <unistd.h>

#include <iterator>

#include "os/footprint_darwin.h"
#include "os/process.h"
#include "os/rusage_darwin.h"

namespace ptebench {

// Nothing here can be counted by thread.
std::vector<int64_t> thread_ids() {
  return {};
}

std::optional<int64_t> peak_rss_bytes() {
  const auto footprint = read_footprint();
  if (!footprint) return std::nullopt;
  return static_cast<int64_t>(footprint->peak);
}

bool rss_counts_code() {
  return false;
}

size_t block_size(void* block) {
  return malloc_size(block);
}

// NSProcessInfo.processInfo.thermalState, through the runtime's C interface so that the library stays C++.
const char* thermal_state() {
  constexpr const char* kStates[] = {"nominal", "fair", "serious", "critical"};
  const Class process_info = objc_getClass("NSProcessInfo");
  if (!process_info) return nullptr;
  const auto get_shared = reinterpret_cast<id (*)(Class, SEL)>(objc_msgSend);
  const auto get_state = reinterpret_cast<unsigned long (*)(id, SEL)>(objc_msgSend);
  const auto state =
      get_state(get_shared(process_info, sel_registerName("processInfo")), sel_registerName("thermalState"));
  return state < std::size(kStates) ? kStates[state] : nullptr;
}

std::optional<int64_t> energy_nanojoules() {
#ifdef RUSAGE_INFO_V6
  rusage_info_v6 usage{};
  if (proc_pid_rusage(getpid(), RUSAGE_INFO_V6, reinterpret_cast<rusage_info_t*>(&usage)) == 0) {
    return static_cast<int64_t>(usage.ri_energy_nj);
  }
#endif
  return std::nullopt;
}

}  // namespace ptebench
