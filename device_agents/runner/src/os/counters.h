// CPU counters over all the threads of this process.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace ptebench {

// `name` is perf's, such as "cycles" or "instructions:k". `type` and `config` are perf_event_attr's.
struct CounterEvent {
  std::string name;
  uint32_t type = 0;
  uint64_t config = 0;
  bool user = true;
  bool kernel = false;
  uint64_t preferred_raw = 0;  // a raw event to count in its place, if that one counts on every CPU
};

// Why an event is not counted. The host words the reason and the remedy. `kind` is one of:
//   deferred     the counters are taken by the events before it, so another launch must count it
//   unsupported  the processor or the system has no such event
//   some_cores   only some of the allowed cores have it
//   forbidden    this user may not count it
//   busy         others hold the counters
//   failed       anything else
struct CounterRefusal {
  std::string name;
  std::string kind;
  std::string detail;
};

class Counters {
 public:
  virtual ~Counters() = default;

  // Writes each counted event's total so far. Allocates nothing, and costs the same every time.
  virtual void read(uint64_t* totals) = 0;

  // Empty, unless the reads so far have missed part of the work: then, why.
  virtual std::string fault() = 0;

  std::string source;                // such as "perf_event"
  std::vector<std::string> counted;  // in the order of read()
  std::vector<CounterRefusal> refused;
  std::map<std::string, uint64_t> counted_as_raw;  // the events whose `preferred_raw` was taken
};

// Starts those of `events` that can be counted together, all the time. Call it once every thread exists.
std::unique_ptr<Counters> open_counters(const std::vector<CounterEvent>& events);

}  // namespace ptebench
