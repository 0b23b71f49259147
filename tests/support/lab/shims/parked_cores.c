// Preloaded, this parks cores as Qualcomm's kernels do: sched_getaffinity leaves them out, while
// /proc/self/status keeps them. The build defines PARKED_CORE.
//
// Some of those kernels also refuse a mask of parked cores alone. LAB_PARKED_REFUSES does that: "always", or
// for a number of requests, after which the load has woken the core.
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_awake;

int sched_getaffinity(pid_t thread, size_t size, cpu_set_t* mask) {
  memset(mask, 0, size);
  if (syscall(SYS_sched_getaffinity, thread, size, mask) < 0) return -1;
  if (!is_awake) CPU_CLR_S(PARKED_CORE, size, mask);
  return 0;
}

int sched_setaffinity(pid_t thread, size_t size, const cpu_set_t* mask) {
  static long requests;
  const char* refuses = getenv("LAB_PARKED_REFUSES");
  if (refuses && !is_awake && CPU_COUNT_S(size, mask) == 1 && CPU_ISSET_S(PARKED_CORE, size, mask)) {
    is_awake = ++requests == atol(refuses);
    errno = EINVAL;
    return -1;
  }
  return (int)syscall(SYS_sched_setaffinity, thread, size, mask);
}
