#pragma once

#include <vector>

#include "core/job.h"

namespace ptebench {

// Pins the process to the job's `cpus`, then sizes the pool that XNNPACK and the CPU kernels share.
void start_threads(const Job& job);

// Keeps each of the pool's threads on one of the job's `thread_cpus`, the calling thread on the first.
// Returns the CPUs that were granted.
std::vector<int> spread_threads(const Job& job);

// Replaces the pool. Nothing may still hold the old one.
void keep_one_thread();

// The pool, as XNNPACK takes it.
void* native_thread_pool();

// The size of that pool, the calling thread included.
int thread_count();

}  // namespace ptebench
