// This process, as the operating system sees it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "os/cpus.h"

namespace ptebench {

// Every thread of the process. Only a Sampler is the runner's own, so after the first inference these are the
// calling thread, the pool's and the delegates'.
std::vector<int64_t> thread_ids();

// The most that has been resident, without code; on Darwin, the peak of the physical footprint.
std::optional<int64_t> peak_rss_bytes();

// Call it after loading, so that code which only an inference brings in is not taken off a peak before it.
inline void note_peak_rss() {
  peak_rss_bytes();
}

// True where the system does not tell which pages are code, so that the peak has to count them.
bool rss_counts_code();

// The bytes that may be read in a block from malloc.
size_t block_size(void* block);

// "nominal", "fair", "serious" or "critical" on Darwin. Null elsewhere, where the host asks the device's
// shell.
const char* thermal_state();

// The kernel's estimate of the energy that the process's CPU work has taken. Only Darwin has one.
std::optional<int64_t> energy_nanojoules();

}  // namespace ptebench
