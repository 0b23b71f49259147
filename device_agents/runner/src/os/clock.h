#pragma once

#include <cstdint>

namespace ptebench {

// Monotonic, and the same in every process of a device.
int64_t now_ns();

// How long the system has been suspended since it started. now_ns() stands still meanwhile.
int64_t suspended_ns();

// User and system time of the whole process.
int64_t cpu_time_ns();

}  // namespace ptebench
