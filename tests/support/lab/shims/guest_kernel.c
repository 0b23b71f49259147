// Preloaded in the arm64 guest, for what its emulated kernel cannot do. A `lab.*` property turns on each
// part.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { kInstructionsRetired = 0x08, kBranchesRetired = 0x21, kSleepSeconds = 3 };

#define IS_SET(property) (access("/run/properties/lab." property, F_OK) == 0)

static long call_kernel(long number, const long arguments[6]) {
  register long x8 __asm__("x8") = number;
  register long x0 __asm__("x0") = arguments[0], x1 __asm__("x1") = arguments[1];
  register long x2 __asm__("x2") = arguments[2], x3 __asm__("x3") = arguments[3];
  register long x4 __asm__("x4") = arguments[4], x5 __asm__("x5") = arguments[5];
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  const long result = x0;
  if (result >= 0 || result < -4095) return result;
  errno = (int)-result;
  return -1;
}

// A phone that nothing keeps awake has slept each time that a process looks at the clock which shows it.
int clock_gettime(clockid_t clock, struct timespec* now) {
  static int sleeps;
  if (call_kernel(SYS_clock_gettime, (long[6]){clock, (long)now}) != 0) return -1;
  if (clock == CLOCK_BOOTTIME) {
    sleeps += IS_SET("screen_off") && !IS_SET("wake_lock");
    now->tv_sec += sleeps * kSleepSeconds;
  }
  return 0;
}

// The core gains Arm's event for branches, which the kernel has no name for. It really counts instructions.
long syscall(long number, ...) {
  long arguments[6];
  va_list given;
  va_start(given, number);
  for (int index = 0; index < 6; ++index) arguments[index] = va_arg(given, long);
  va_end(given);
  if (number == SYS_perf_event_open && IS_SET("unnamed_branch_event")) {
    struct perf_event_attr* event = (struct perf_event_attr*)arguments[0];
    if (event->type == PERF_TYPE_RAW && event->config == kBranchesRetired)
      event->config = kInstructionsRetired;
  }
  return call_kernel(number, arguments);
}
