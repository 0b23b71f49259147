#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iterator>

#include "memory/os.h"

namespace ptebench::memory::os {
namespace {

uint64_t page_size() {
  return static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
}

class ProcFile {
 public:
  explicit ProcFile(const char* path) : fd_(open(path, O_RDONLY | O_CLOEXEC)) {}
  ProcFile(const ProcFile&) = delete;
  ~ProcFile() {
    if (fd_ >= 0) close(fd_);
  }

  int fd() const { return fd_; }

  // The next line, cut to fit; null at the end.
  const char* next_line() {
    size_t length = 0;
    for (;;) {
      if (next_ == filled_) {
        const ssize_t count = read(fd_, buffer_, sizeof buffer_);
        if (count <= 0) return nullptr;
        next_ = 0;
        filled_ = static_cast<size_t>(count);
      }
      const char character = buffer_[next_++];
      if (character == '\n') break;
      if (length + 1 < sizeof line_) line_[length++] = character;
    }
    line_[length] = '\0';
    return line_;
  }

 private:
  int fd_;
  char buffer_[2048];
  char line_[160];
  size_t next_ = 0;
  size_t filled_ = 0;
};

struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  bool accessible = false;
  bool holds_code = false;  // the dynamic loader maps files privately, and ExecuTorch shares a model
  Region region = Region::Anonymous;
};

// A line of /proc/self/maps is "start-end permissions offset device inode name".
Mapping parse_mapping(const char* line, const Mapping& previous) {
  Mapping mapping;
  char* rest = nullptr;
  mapping.start = std::strtoull(line, &rest, 16);
  mapping.end = std::strtoull(rest + 1, &rest, 16);
  mapping.accessible = std::strncmp(rest + 1, "---", 3) != 0;

  constexpr uint64_t kLargestGuard = 64 * 1024;
  const bool adjoins = previous.end == mapping.start;
  const bool follows_guard =
      adjoins && !previous.accessible && previous.end - previous.start <= kLargestGuard;
  if (std::strchr(rest, '/') != nullptr) {
    mapping.region = Region::File;
    mapping.holds_code = rest[4] == 'p';
  } else if (std::strstr(rest, "stack") != nullptr || (follows_guard && std::strchr(rest, '[') == nullptr)) {
    mapping.region = Region::Stack;
  }
  return mapping;
}

enum class Page { Absent, Code, Data };

// The shared zero page is present, but neither a file's nor exclusive, and is not counted as resident.
Page page_of(const Mapping& mapping, uint64_t entry) {
  constexpr uint64_t kPresent = 1ULL << 63, kFile = 1ULL << 61, kExclusive = 1ULL << 56;
  if ((entry & kPresent) == 0 || (entry & (kFile | kExclusive)) == 0) return Page::Absent;
  return mapping.holds_code && (entry & kFile) != 0 ? Page::Code : Page::Data;
}

void visit_mapping(int pagemap, const Mapping& mapping, Page wanted_page, PageVisitor visitor) {
  const uint64_t page = page_size();
  uint64_t entries[512];
  uint64_t run_start = mapping.start;
  uint64_t address = mapping.start;
  const auto end_run = [&] {
    if (run_start < address) visitor.visit(visitor.context, run_start, address, mapping.region);
  };
  while (address < mapping.end) {
    const uint64_t wanted = std::min<uint64_t>(std::size(entries), (mapping.end - address) / page);
    const auto offset = static_cast<off64_t>(address / page * sizeof(uint64_t));
    const ssize_t got = pread64(pagemap, entries, wanted * sizeof(uint64_t), offset);
    if (got <= 0) break;
    for (size_t index = 0; index < static_cast<size_t>(got) / sizeof(uint64_t); ++index, address += page) {
      if (page_of(mapping, entries[index]) == wanted_page) continue;
      end_run();
      run_start = address + page;
    }
  }
  end_run();
}

bool visit_pages(Page wanted, PageVisitor visitor) {
  ProcFile maps("/proc/self/maps");
  const ProcFile pagemap("/proc/self/pagemap");
  if (maps.fd() < 0 || pagemap.fd() < 0) return false;
  Mapping mapping;
  while (const char* line = maps.next_line()) {
    mapping = parse_mapping(line, mapping);
    if (mapping.accessible && (mapping.holds_code || wanted != Page::Code)) {
      visit_mapping(pagemap.fd(), mapping, wanted, visitor);
    }
  }
  return true;
}

}  // namespace

std::optional<uint64_t> resident_code() {
  uint64_t bytes = 0;
  const auto add = [](void* sum, uint64_t start, uint64_t end, Region) {
    *static_cast<uint64_t*>(sum) += end - start;
  };
  return visit_pages(Page::Code, {add, &bytes}) ? std::optional(bytes) : std::nullopt;
}

std::optional<Resident> resident() {
  // Kept open, because it is read before every free.
  static const int statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  char text[128];
  const ssize_t count = pread(statm, text, sizeof text - 1, 0);
  if (count <= 0) return std::nullopt;
  text[count] = '\0';
  char* rest = nullptr;
  std::strtoull(text, &rest, 10);
  const uint64_t total = std::strtoull(rest, &rest, 10);
  const uint64_t file = std::strtoull(rest, &rest, 10);
  static uint64_t counted_at = 0, code = 0;
  if (file != counted_at) code = resident_code().value_or(0);
  counted_at = file;
  const uint64_t mapped = file * page_size();
  return Resident{(total - file) * page_size(), mapped - std::min(mapped, code), code};
}

std::optional<uint64_t> resident_high_water() {
  ProcFile status("/proc/self/status");
  while (const char* line = status.next_line()) {
    if (std::strncmp(line, "VmHWM:", 6) == 0) return std::strtoull(line + 6, nullptr, 10) * 1024;
  }
  return std::nullopt;
}

std::optional<uint64_t> heap_in_use() {
#if defined(__BIONIC__)
  return mallinfo().uordblks;
#elif defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 33)
  const auto info = mallinfo2();
  return info.uordblks + info.hblkhd;
#else
  return std::nullopt;
#endif
}

bool visit_resident_pages(PageVisitor visitor) {
  return visit_pages(Page::Data, visitor);
}

}  // namespace ptebench::memory::os
