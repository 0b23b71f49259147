// The pool sleeps on futexes in its own structure, through libc's syscall(). This one spins first.
#include <dlfcn.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>

#include <atomic>
#include <climits>
#include <cstdarg>
#include <cstdint>

#include "os/pool_spin.h"
#include "os/process.h"

namespace ptebench {

#ifdef __ANDROID__

void set_long_spin(void*) {}

bool spin_is_long() {
  return true;
}

void end_long_spin() {}

#else

namespace {

constexpr int kFurtherPauses = 100'000 - 1'000;
constexpr int kYields = 10;

std::atomic<uintptr_t> pool_start{0}, pool_end{0};
std::atomic<int> sleepers{0};
std::atomic<bool> resting{false};
thread_local bool asked_for_rest = false;

using Syscall = long(long, ...);

// Not a guarded static, since the guard itself waits through syscall().
Syscall* libc_syscall() {
  static std::atomic<Syscall*> found{nullptr};
  if (!found) found = reinterpret_cast<Syscall*>(dlsym(RTLD_NEXT, "syscall"));
  return found;
}

void pause_briefly() {
#ifdef __aarch64__
  __asm__ __volatile__("yield");
#else
  __builtin_ia32_pause();
#endif
}

// Whether the word changed. Not inlined, so that a flame graph names it.
[[gnu::noinline]] bool spin_as_on_android(const uint32_t* word, uint32_t value) {
  for (int i = 0; i < kFurtherPauses + kYields && !resting.load(std::memory_order_relaxed); ++i) {
    if (__atomic_load_n(word, __ATOMIC_ACQUIRE) != value) return true;
    if (i < kFurtherPauses) {
      pause_briefly();
    } else {
      sched_yield();
    }
  }
  return false;
}

long pool_wake(const uint32_t* word, int count) {
  if (asked_for_rest) resting = asked_for_rest = false;
  // For new work the pool wakes those that it takes to be asleep. Android's makes no call while they spin.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (count != INT_MAX && sleepers == 0) return 0;
  return libc_syscall()(SYS_futex, word, FUTEX_WAKE_PRIVATE, count);
}

}  // namespace

void set_long_spin(void* pool) {
  libc_syscall();  // finding it may allocate, which no pass should see
  pool_end = 0;
  pool_start = reinterpret_cast<uintptr_t>(pool);
  if (pool) pool_end = pool_start + block_size(pool);
}

bool spin_is_long() {
  return pool_end != 0;
}

void end_long_spin() {
  resting = asked_for_rest = true;
}

// Under another name, since C libraries differ in how they declare it.
long hooked_syscall(long number, ...) __asm__("syscall");

long hooked_syscall(long number, ...) {
  long args[6];
  va_list list;
  va_start(list, number);
  for (long& arg : args) arg = va_arg(list, long);
  va_end(list);
  const auto address = static_cast<uintptr_t>(args[0]);
  const int operation = number == SYS_futex ? static_cast<int>(args[1]) : -1;
  const bool waits = operation == FUTEX_WAIT_PRIVATE;
  if (address >= pool_start && address < pool_end) {
    const auto* word = reinterpret_cast<const uint32_t*>(address);
    if (waits && spin_as_on_android(word, static_cast<uint32_t>(args[2]))) return 0;
    if (operation == FUTEX_WAKE_PRIVATE) return pool_wake(word, static_cast<int>(args[2]));
  }
  sleepers += waits;  // on any futex, since a worker may fall asleep before its pool is known
  const long status = libc_syscall()(number, args[0], args[1], args[2], args[3], args[4], args[5]);
  sleepers -= waits;
  return status;
}

#endif

}  // namespace ptebench
