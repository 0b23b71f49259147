#include <time.h>

#include "os/clock.h"

namespace ptebench {

// CLOCK_MONOTONIC counts whole microseconds here.
int64_t now_ns() {
  return static_cast<int64_t>(clock_gettime_nsec_np(CLOCK_UPTIME_RAW));
}

int64_t suspended_ns() {
  return static_cast<int64_t>(clock_gettime_nsec_np(CLOCK_MONOTONIC_RAW)) - now_ns();
}

int64_t cpu_time_ns() {
  return static_cast<int64_t>(clock_gettime_nsec_np(CLOCK_PROCESS_CPUTIME_ID));
}

}  // namespace ptebench
