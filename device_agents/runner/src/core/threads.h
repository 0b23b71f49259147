#pragma once

#include "core/job.h"

namespace ptebench {

// Pins the process to the job's `cpus`, then sizes the pool that XNNPACK and the CPU kernels share.
void start_threads(const Job& job);

// The size of that pool, the calling thread included.
int thread_count();

}  // namespace ptebench
