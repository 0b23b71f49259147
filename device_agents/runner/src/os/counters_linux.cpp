#include <glob.h>
#include <linux/perf_event.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <optional>

#include "counters/perf_group.h"
#include "os/counters.h"
#include "os/cpus.h"
#include "os/process.h"

namespace ptebench {
namespace {

constexpr size_t kMostCpusReadSingly = 16;
constexpr double kLeastCoverage = 0.98;
constexpr int kCountersHeld = -1;  // beside errno's values

size_t count_matches(const char* pattern) {
  glob_t found{};
  const size_t count = glob(pattern, 0, nullptr, &found) == 0 ? found.gl_pathc : 0;
  globfree(&found);
  return count;
}

// On big.LITTLE, an event for "any CPU" silently counts on one type of core alone, so each CPU gets its own.
// That includes a parked one, which may wake later.
// A server has too many CPUs for that, and does without when its cores are all alike.
std::vector<int> cpus_to_count() {
  const std::vector<int> cpus = allowed_cpus();
  const bool is_server = cpus.size() > kMostCpusReadSingly;
  if (is_server && count_matches("/sys/bus/event_source/devices/*/cpus") <= 1) return {kAnyCpu};
  return cpus;
}

// Only running on a CPU shows whether a group fits beside the counters that drivers and watchdogs hold there.
// A parked CPU may refuse the visit; a group that does not fit there is then stopped later, which is a fault.
int try_on(int cpu, const std::vector<CounterEvent>& events) {
  if (cpu != kAnyCpu) pin_thread(0, cpu);
  const PerfGroup group(events, 0, cpu);
  if (group.error() != 0) return group.error();
  PerfGroup::Reading reading;
  return group.read(reading) ? 0 : kCountersHeld;
}

// An Arm core accepts any raw event, and counts 0 for one that it lacks.
bool counts_on(int cpu, const CounterEvent& event) {
  if (cpu != kAnyCpu) pin_thread(0, cpu);
  const PerfGroup group({event}, 0, cpu);
  PerfGroup::Reading reading;
  return group.error() == 0 && group.read(reading) && (reading.counts[0] > 0 || reading.running_ns == 0);
}

CounterEvent in_best_form(const CounterEvent& event, const std::vector<int>& cpus) {
  if (event.preferred_raw == 0) return event;
  CounterEvent raw = event;
  raw.type = PERF_TYPE_RAW;
  raw.config = event.preferred_raw;
  return std::all_of(cpus.begin(), cpus.end(), [&](int cpu) { return counts_on(cpu, raw); }) ? raw : event;
}

const char* kind_of(int error) {
  switch (error) {
    case ENOENT:
    case EINVAL:
    case ENODEV:
    case ENXIO:
    case EOPNOTSUPP:
      return "unsupported";
    case EACCES:
    case EPERM:
      return "forbidden";
    case EBUSY:
    case ENOSPC:
    case kCountersHeld:
      return "busy";
    default:
      return "failed";
  }
}

std::string describe_error(int error) {
  return error == kCountersHeld ? "no counter is free"
                                : std::string("perf_event_open: ") + std::strerror(error);
}

std::optional<CounterRefusal> refusal_of(const CounterEvent& event, const std::vector<int>& cpus) {
  std::optional<CounterRefusal> refusal;
  std::string able_cpus;
  for (const int cpu : cpus) {
    if (const int error = try_on(cpu, {event})) {
      refusal = {event.name, kind_of(error), describe_error(error)};
    } else {
      able_cpus += (able_cpus.empty() ? "" : ",") + std::to_string(cpu);
    }
  }
  if (refusal && !able_cpus.empty()) return CounterRefusal{event.name, "some_cores", able_cpus};
  return refusal;
}

// Takes events in order while they fit on every CPU. The first that can be counted at all is always taken.
std::vector<CounterEvent> choose(std::vector<CounterEvent> events, const std::vector<int>& cpus,
                                 std::vector<CounterRefusal>& refused) {
  // A group belongs to its first event's PMU, and software events may join any.
  std::stable_partition(events.begin(), events.end(),
                        [](const CounterEvent& event) { return event.type != PERF_TYPE_SOFTWARE; });
  const std::vector<int> allowed = allowed_cpus();
  std::vector<CounterEvent> chosen;
  for (const CounterEvent& asked : events) {
    const CounterEvent event = in_best_form(asked, cpus);
    if (const std::optional<CounterRefusal> refusal = refusal_of(event, cpus)) {
      refused.push_back(*refusal);
      continue;
    }
    chosen.push_back(event);
    const auto does_not_fit = [&](int cpu) { return try_on(cpu, chosen) != 0; };
    if (chosen.size() > 1 && std::any_of(cpus.begin(), cpus.end(), does_not_fit)) {
      chosen.pop_back();
      refused.push_back({event.name, "deferred", ""});
    }
  }
  pin_to_cpus(allowed);
  return chosen;
}

void allow_many_descriptors() {
  rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

class PerfCounters : public Counters {
 public:
  explicit PerfCounters(const std::vector<CounterEvent>& events)
      : cpus_(cpus_to_count()), threads_(thread_ids()) {
    source = "perf_event";
    allow_many_descriptors();
    const std::vector<CounterEvent> chosen = choose(events, cpus_, refused);
    const int error = chosen.empty() ? 0 : open_groups(chosen);
    for (const CounterEvent& event : chosen) {
      if (error == 0) {
        counted.push_back(event.name);
        if (event.preferred_raw != 0 && event.type == PERF_TYPE_RAW)
          counted_as_raw[event.name] = event.config;
      } else {
        refused.push_back({event.name, kind_of(error), describe_error(error)});
      }
    }
    at_start_ = read_times();
  }

  void read(uint64_t* totals) override {
    const size_t event_count = counted.size();
    std::fill_n(totals, event_count, 0);
    PerfGroup::Reading reading;
    for (const PerfGroup& group : groups_) {
      if (!group.read(reading)) {
        stopped_ = true;
        continue;
      }
      for (size_t event = 0; event < event_count; ++event) totals[event] += reading.counts[event];
    }
  }

  std::string fault() override {
    const Times now = read_times();
    if (stopped_) return "something else took the counters during the measurement";
    const double coverage = (now.counted_ns - at_start_.counted_ns) / (now.ran_ns - at_start_.ran_ns);
    if (coverage < kLeastCoverage) {
      return "the counters covered only " + std::to_string(static_cast<int>(coverage * 100)) +
             "% of the time that the threads ran";
    }
    for (const int64_t thread : thread_ids()) {
      if (std::find(threads_.begin(), threads_.end(), thread) == threads_.end()) {
        return "the model started a thread after its warm-up, and that thread was not counted";
      }
    }
    return "";
  }

 private:
  struct Times {
    double ran_ns = 0;
    double counted_ns = 0;
  };

  int open_groups(const std::vector<CounterEvent>& events) {
    groups_.reserve(threads_.size() * cpus_.size());
    for (const int64_t thread : threads_) {
      for (const int cpu : cpus_) {
        if (const int error = groups_.emplace_back(events, thread, cpu).error()) {
          groups_.clear();
          return error;
        }
      }
    }
    return 0;
  }

  // Each of a thread's groups reports all its running time, and counts for the part on its own CPU.
  Times read_times() {
    Times times;
    PerfGroup::Reading reading;
    for (const PerfGroup& group : groups_) {
      if (!group.read(reading)) {
        stopped_ = true;
        continue;
      }
      times.ran_ns += static_cast<double>(reading.enabled_ns) / static_cast<double>(cpus_.size());
      times.counted_ns += static_cast<double>(reading.running_ns);
    }
    return times;
  }

  const std::vector<int> cpus_;
  const std::vector<int64_t> threads_;
  std::vector<PerfGroup> groups_;
  Times at_start_;
  bool stopped_ = false;
};

}  // namespace

std::unique_ptr<Counters> open_counters(const std::vector<CounterEvent>& events) {
  return std::make_unique<PerfCounters>(events);
}

}  // namespace ptebench
