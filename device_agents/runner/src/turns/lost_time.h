#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "os/scheduling.h"

namespace ptebench {

// Tells by how much other processes held this one up, by keeping its threads from their cores.
class LostTime {
 public:
  // `cores` is how many the process may use.
  explicit LostTime(size_t cores);

  bool is_known() const { return !watches_.empty(); }

  // Of the `timed_ns` that were measured since the last call. That is exact for one thread, and an estimate
  // for several.
  int64_t take_ns(int64_t timed_ns);

 private:
  const std::vector<std::unique_ptr<ThreadWatch>> watches_;
  const double cores_;
  std::vector<ThreadTimes> last_;
  std::vector<ThreadTimes> latest_;
  int64_t last_ns_ = 0;
};

}  // namespace ptebench
