// What the scheduler does to this process's threads.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace ptebench {

// Totals since the thread began.
struct ThreadTimes {
  int64_t on_core_ns = 0;
  int64_t queued_ns = 0;   // waiting for a core, without a wait that is still going on
  bool is_queued = false;  // such a wait is
};

class ThreadWatch {
 public:
  virtual ~ThreadWatch() = default;
  virtual ThreadTimes read() = 0;
};

// Of each thread that exists now. None where the system keeps no such records, as on Darwin.
std::vector<std::unique_ptr<ThreadWatch>> watch_threads();

}  // namespace ptebench
