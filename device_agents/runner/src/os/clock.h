#pragma once

#include <cstdint>

namespace ptebench {

// Monotonic, and the same in every process of a device.
int64_t now_ns();

// User and system time of the whole process.
int64_t cpu_time_ns();

}  // namespace ptebench
