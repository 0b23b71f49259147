// The whole process's counts, kernel time included. Darwin offers nothing finer without private interfaces.
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "os/clock.h"
#include "os/counters.h"
#include "os/rusage_darwin.h"

namespace ptebench {
namespace {

bool read_usage(rusage_info_v4& usage) {
  return proc_pid_rusage(getpid(), RUSAGE_INFO_V4, reinterpret_cast<rusage_info_t*>(&usage)) == 0;
}

class RusageCounters : public Counters {
 public:
  explicit RusageCounters(const std::vector<CounterEvent>& events) {
    source = "proc_pid_rusage";
    rusage_info_v4 usage{};
    const std::string denial = read_usage(usage) ? "" : std::strerror(errno);
    for (const CounterEvent& event : events) {
      const bool from_processor = event.name == "cycles" || event.name == "instructions";
      if (!from_processor && event.name != "task-clock") {
        refused.push_back({event.name, "unsupported", "Apple's systems count only cycles and instructions"});
      } else if (from_processor && !denial.empty()) {
        refused.push_back({event.name, "failed", "proc_pid_rusage: " + denial});
      } else if (from_processor && usage.ri_cycles == 0) {
        refused.push_back(
            {event.name, "unsupported", "the system reports no counts, as in a virtual machine"});
      } else {
        counted.push_back(event.name);
        reads_usage_ |= from_processor;
      }
    }
  }

  void read(uint64_t* totals) override {
    rusage_info_v4 usage{};
    if (reads_usage_ && !read_usage(usage)) failed_ = true;
    for (const std::string& name : counted) {
      if (name == "task-clock") {
        *totals++ = static_cast<uint64_t>(cpu_time_ns());
      } else {
        *totals++ = name == "cycles" ? usage.ri_cycles : usage.ri_instructions;
      }
    }
  }

  std::string fault() override { return failed_ ? "proc_pid_rusage stopped answering" : ""; }

 private:
  bool reads_usage_ = false;
  bool failed_ = false;
};

}  // namespace

std::unique_ptr<Counters> open_counters(const std::vector<CounterEvent>& events) {
  return std::make_unique<RusageCounters>(events);
}

}  // namespace ptebench
