// The recorder's own memory. It bypasses malloc and is resident in full, so it can be left out exactly.
// Callers hold the recorder's lock.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ptebench::memory::own {

struct Span {
  uint64_t start = 0;
  uint64_t end = 0;
};

// Zeroed pages. Ends the process if there are none: a recorder that lost blocks would report wrong peaks.
void* allocate(size_t bytes);
void release(void* pages);

uint64_t total_bytes();

// The lowest of the recorder's spans that overlaps `range`, or an empty span at its end.
Span first_within(Span range);

}  // namespace ptebench::memory::own
