// Events that Linux counts together, for one thread on one CPU.
#pragma once

#include <cstdint>
#include <vector>

#include "os/counters.h"

namespace ptebench {

inline constexpr int kAnyCpu = -1;

class PerfGroup {
 public:
  static constexpr size_t kMostEvents = 32;

  // The kernel's layout for a group's read.
  struct Reading {
    uint64_t event_count;
    uint64_t enabled_ns;  // the thread ran for this long
    uint64_t running_ns;  // and was counted by this group for this long
    uint64_t counts[kMostEvents];
  };

  // The group is pinned: where the kernel would share the counters out in turns, it stops the group instead.
  PerfGroup(const std::vector<CounterEvent>& events, int64_t thread, int cpu);
  PerfGroup(PerfGroup&&) = default;
  ~PerfGroup();

  // The errno of the opening, or 0.
  int error() const { return error_; }

  // False once the kernel has stopped the group.
  bool read(Reading& reading) const;

 private:
  std::vector<int> descriptors_;
  int error_ = 0;
};

}  // namespace ptebench
