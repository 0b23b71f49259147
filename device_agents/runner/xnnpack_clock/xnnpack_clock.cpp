#include "xnnpack_clock.h"

#include <dlfcn.h>
#include <mach-o/getsect.h>
#include <mach-o/loader.h>
#include <stdint.h>
#include <time.h>

namespace ptebench::xnnpack_clock {
namespace {

// XNNPACK reads the clock only on the thread that runs the model, which also sets these.
uintptr_t code_start = 0;
unsigned long code_size = 0;
bool running = false;
bool reached = false;

uint64_t read_clock(clockid_t clock) {
  if (reinterpret_cast<uintptr_t>(__builtin_return_address(0)) - code_start < code_size) {
    reached = true;
    if (!running) return 0;
  }
  return clock_gettime_nsec_np(clock);  // dyld leaves this library's own calls alone
}

[[gnu::used, gnu::section("__DATA,__interpose")]] const struct {
  uint64_t (*replacement)(clockid_t);
  uint64_t (*original)(clockid_t);
} kInterposed = {read_clock, clock_gettime_nsec_np};

}  // namespace

void stop_for(const void* function) {
  Dl_info library;
  if (!function || !dladdr(function, &library)) return;
  const auto* header = static_cast<const mach_header_64*>(library.dli_fbase);
  code_start = reinterpret_cast<uintptr_t>(getsegmentdata(header, "__TEXT", &code_size));
}

void set_running(bool is_running) {
  running = is_running;
}

bool was_reached() {
  return reached;
}

}  // namespace ptebench::xnnpack_clock
