#include "core/runtime.h"

#include <executorch/runtime/platform/platform.h>
#include <executorch/runtime/platform/runtime.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <utility>

#include "core/backend_options.h"
#include "core/on_demand.h"
#include "core/result.h"
#include "model/aborts.h"
#include "os/clock.h"
#include "xnnpack/weight_cache.h"

namespace ptebench {
namespace {

constexpr size_t kMostErrorsKept = 4096;
constexpr size_t kMostErrorsQuoted = 3;

const Job* running_job = nullptr;
std::mutex log_mutex;
std::vector<std::string> logged_errors;

void emit_log_message(et_timestamp_t, et_pal_log_level_t level, const char* file, const char*, size_t line,
                      const char* message, size_t) {
  if (level == kDebug || level == kInfo) return;
  std::fprintf(stderr, "%c executorch %s:%zu] %s\n", static_cast<char>(level), file, line, message);
  if (level != kError && level != kFatal) return;
  const std::lock_guard<std::mutex> lock(log_mutex);
  if (logged_errors.size() < kMostErrorsKept) logged_errors.emplace_back(message);
}

[[noreturn]] void report_abort() {
  leave_survivable_abort();
  static std::mutex first_thread_only;
  first_thread_only.lock();
  const std::vector<std::string> logged = take_logged_errors();
  const Failure failure("ExecuTorch aborted" + (logged.empty() ? "" : ": " + logged.back()),
                        "If the model needs particular values or shapes, give it real ones with --inputs.");
  try {
    write_result(*running_job, error_result(*running_job, failure));
  } catch (const Failure& unwritten) {
    std::fprintf(stderr, "%s\n", unwritten.what());
  }
  _exit(1);
}

et_timestamp_t current_ticks() {
  return static_cast<et_timestamp_t>(now_ns());
}
et_tick_ratio_t nanoseconds_per_tick() {
  return {1, 1};
}

}  // namespace

void start_runtime(const Job& job) {
  using executorch::runtime::PalImpl;
  running_job = &job;
  executorch::runtime::runtime_init();
  executorch::runtime::register_pal(PalImpl::create(nullptr, report_abort, current_ticks,
                                                    nanoseconds_per_tick, emit_log_message, nullptr, nullptr,
                                                    "ptebench"));
  load_on_demand(job);
  set_backend_options(job);
  if (!job["weight_cache"].is_null()) set_weight_cache(job["weight_cache"].as_string() == "on");
}

std::vector<std::string> take_logged_errors() {
  const std::lock_guard<std::mutex> lock(log_mutex);
  return std::exchange(logged_errors, {});
}

std::string explain(const std::string& what, executorch::runtime::Error error,
                    const std::vector<std::string>& logged) {
  std::string text = what + ": " + executorch::runtime::to_string(error);
  for (size_t i = 0; i < std::min(logged.size(), kMostErrorsQuoted); ++i) {
    text += (i == 0 ? " (" : "; ") + logged[i];
  }
  return logged.empty() ? text : text + ")";
}

}  // namespace ptebench
