#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "counters/perf_group.h"

namespace ptebench {
namespace {

int open_event(const CounterEvent& event, int64_t thread, int cpu, int leader) {
  perf_event_attr attributes{};
  attributes.size = PERF_ATTR_SIZE_VER0;
  attributes.type = event.type;
  attributes.config = event.config;
  attributes.read_format =
      PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  attributes.disabled = leader < 0;
  attributes.pinned = leader < 0;
  attributes.exclude_user = !event.user;
  attributes.exclude_kernel = !event.kernel;
  attributes.exclude_hv = !event.kernel;
  return static_cast<int>(syscall(SYS_perf_event_open, &attributes, static_cast<pid_t>(thread), cpu, leader,
                                  PERF_FLAG_FD_CLOEXEC));
}

}  // namespace

PerfGroup::PerfGroup(const std::vector<CounterEvent>& events, int64_t thread, int cpu) {
  if (events.empty() || events.size() > kMostEvents) {
    error_ = E2BIG;
    return;
  }
  for (const CounterEvent& event : events) {
    const int descriptor = open_event(event, thread, cpu, descriptors_.empty() ? -1 : descriptors_.front());
    if (descriptor < 0) {
      error_ = errno;
      return;
    }
    descriptors_.push_back(descriptor);
  }
  if (ioctl(descriptors_.front(), PERF_EVENT_IOC_ENABLE, 0) != 0) error_ = errno;
}

PerfGroup::~PerfGroup() {
  for (const int descriptor : descriptors_) close(descriptor);
}

bool PerfGroup::read(Reading& reading) const {
  return ::read(descriptors_.front(), &reading, sizeof reading) > 0;
}

}  // namespace ptebench
