#include "model/aborts.h"

#include <csetjmp>

// The SDK exports this, but ships no header for it.
namespace executorch::extension::threadpool {
struct NoThreadPoolGuard {
  static bool is_enabled();
};
}  // namespace executorch::extension::threadpool

namespace ptebench {
namespace {

// A jump, since ExecuTorch may be built without the tables that an exception needs.
thread_local std::jmp_buf* way_out = nullptr;

}  // namespace

executorch::runtime::Error execute_surviving_abort(executorch::runtime::Method& method) {
  std::jmp_buf here;
  if (setjmp(here) != 0) {
    way_out = nullptr;
    return executorch::runtime::Error::InvalidArgument;
  }
  way_out = &here;
  const executorch::runtime::Error error = method.execute();
  way_out = nullptr;
  return error;
}

void leave_survivable_abort() {
  // Leaving a parallel section would leave the thread pool locked.
  const bool in_parallel = executorch::extension::threadpool::NoThreadPoolGuard::is_enabled();
  if (way_out && !in_parallel) std::longjmp(*way_out, 1);
}

}  // namespace ptebench
