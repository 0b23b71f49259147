#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "core/job.h"

namespace ptebench {

// Reads the job's `probes` while a pass runs, each in a thread of its own. A probe has a `log`, a `period_s`,
// and any of `files`, a `command`, and `most_cores`, to keep under which it samples less often.
// The log's first line is the probe itself. The host makes sense of the readings.
class Sampler {
 public:
  explicit Sampler(const Job& job);
  ~Sampler() { stop(); }

  // Stops, and throws what a thread met.
  void finish();

 private:
  void follow(const Job& job, const Json& probe);
  void stop();

  std::mutex mutex_;
  std::condition_variable stopping_;
  bool stopped_ = false;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
};

}  // namespace ptebench
