#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <string>

#include "os/process.h"
#include "os/scheduling.h"

namespace ptebench {
namespace {

class TaskWatch final : public ThreadWatch {
 public:
  explicit TaskWatch(int64_t thread)
      // What pthread_getcpuclockid gives, for a thread that is known only by its id.
      : clock_(static_cast<clockid_t>(~static_cast<uint32_t>(thread) << 3 | 6)),
        is_caller_(thread == getpid()),
        schedstat_(open_file(thread, "schedstat")),
        stat_(open_file(thread, "stat")) {}

  ~TaskWatch() override {
    close(schedstat_);
    close(stat_);
  }

  bool works() const { return schedstat_ >= 0 && stat_ >= 0; }

  ThreadTimes read() override {
    ThreadTimes times;
    char line[80] = {};
    long long queued_ns = 0;
    times.on_core_ns = on_core_ns();
    if (pread(schedstat_, line, sizeof line - 1, 0) > 0) std::sscanf(line, "%*s %lld", &queued_ns);
    times.queued_ns = queued_ns;
    // The clock of a thread that is running has moved meanwhile.
    times.is_queued = !is_caller_ && on_core_ns() == times.on_core_ns && is_runnable();
    return times;
  }

 private:
  static int open_file(int64_t thread, const char* name) {
    return open(("/proc/self/task/" + std::to_string(thread) + "/" + name).c_str(), O_RDONLY | O_CLOEXEC);
  }

  int64_t on_core_ns() const {
    timespec now{};
    clock_gettime(clock_, &now);
    return int64_t{now.tv_sec} * 1000000000 + now.tv_nsec;
  }

  bool is_runnable() const {
    char line[64] = {};
    const char* name_end = pread(stat_, line, sizeof line - 1, 0) > 0 ? std::strrchr(line, ')') : nullptr;
    return name_end && std::strncmp(name_end, ") R", 3) == 0;
  }

  const clockid_t clock_;
  const bool is_caller_;
  const int schedstat_;
  const int stat_;
};

}  // namespace

std::vector<std::unique_ptr<ThreadWatch>> watch_threads() {
  std::vector<std::unique_ptr<ThreadWatch>> watches;
  for (const int64_t thread : thread_ids()) {
    auto watch = std::make_unique<TaskWatch>(thread);
    if (watch->works()) watches.push_back(std::move(watch));
  }
  return watches;
}

}  // namespace ptebench
