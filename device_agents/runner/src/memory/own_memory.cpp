#include "memory/own_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace ptebench::memory::own {
namespace {

// Enough for each table and buffer, and for the second copy of one that is growing.
Span spans[8];

}  // namespace

void* allocate(size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  bytes = (bytes + page - 1) / page * page;
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (Span& span : spans) {
    if (pages == MAP_FAILED || span.end != 0) continue;
    span.start = reinterpret_cast<uintptr_t>(pages);
    span.end = span.start + bytes;
    return std::memset(pages, 0, bytes);
  }
  constexpr char kMessage[] = "The memory recorder ran out of memory for its own tables.\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage, sizeof kMessage - 1);
  std::abort();
}

void release(void* pages) {
  for (Span& span : spans) {
    if (span.end == 0 || span.start != reinterpret_cast<uintptr_t>(pages)) continue;
    munmap(pages, span.end - span.start);
    span = {};
  }
}

uint64_t total_bytes() {
  uint64_t total = 0;
  for (const Span& span : spans) total += span.end - span.start;
  return total;
}

Span first_within(Span range) {
  Span first{range.end, range.end};
  for (const Span& span : spans) {
    if (span.end > range.start && span.start < first.start) first = span;
  }
  return first;
}

}  // namespace ptebench::memory::own
