#pragma once

#include <mach/mach.h>

#include <cstdint>
#include <optional>

namespace ptebench {

// What iOS holds against an app's memory limit. Clean pages of mapped files are not in it.
struct Footprint {
  uint64_t now;
  uint64_t peak;
};

inline std::optional<Footprint> read_footprint() {
  task_vm_info_data_t info{};
  mach_msg_type_number_t count = TASK_VM_INFO_COUNT;
  const kern_return_t status =
      task_info(mach_task_self(), TASK_VM_INFO, reinterpret_cast<task_info_t>(&info), &count);
  if (status != KERN_SUCCESS || count < TASK_VM_INFO_REV3_COUNT) return std::nullopt;
  return Footprint{info.phys_footprint, static_cast<uint64_t>(info.ledger_phys_footprint_peak)};
}

}  // namespace ptebench
