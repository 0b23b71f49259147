#include <time.h>

#include "os/clock.h"

namespace ptebench {
namespace {

int64_t read_clock(clockid_t clock) {
  timespec now;
  clock_gettime(clock, &now);
  return int64_t{now.tv_sec} * 1000000000 + now.tv_nsec;
}

}  // namespace

int64_t now_ns() {
  return read_clock(CLOCK_MONOTONIC);
}

int64_t suspended_ns() {
  return read_clock(CLOCK_BOOTTIME) - now_ns();
}

int64_t cpu_time_ns() {
  return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

}  // namespace ptebench
