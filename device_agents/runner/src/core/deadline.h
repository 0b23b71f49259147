#pragma once

#include "core/job.h"

namespace ptebench {

// While it lives, passing the job's `deadline_s` writes a timed-out result and ends the process, so that a
// runner whose host has gone does not run for ever. It is a signal: a thread would show in the measurements.
class Deadline {
 public:
  explicit Deadline(const Job& job);
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline();
};

}  // namespace ptebench
