// What the operating system knows about this process's memory. Each system has one file that implements
// it. These run inside malloc and free, so none of them may allocate.
#pragma once

#include <cstdint>
#include <optional>

namespace ptebench::memory::os {

struct Resident {
  uint64_t anonymous = 0;
  std::optional<uint64_t> file;  // empty where the system does not count mapped files
  uint64_t code = 0;             // in neither of those
};

// For one thread at a time.
std::optional<Resident> resident();

// The unchanged pages of the program and its libraries. Around each one that is used, Linux maps as many more
// as the page cache holds in one piece, so their number says how the files were written, not what ran.
std::optional<uint64_t> resident_code();

// The most that has ever been resident, code included.
std::optional<uint64_t> resident_high_water();

// Bytes that malloc has handed out and not got back. Used only where allocations cannot be watched.
std::optional<uint64_t> heap_in_use();

enum class Region : uint64_t { Anonymous, File, Stack };

struct PageVisitor {
  void (*visit)(void* context, uint64_t start, uint64_t end, Region region);
  void* context;
};

// Visits each run of resident pages but code, in address order. False where the system does not tell.
bool visit_resident_pages(PageVisitor visitor);

}  // namespace ptebench::memory::os
