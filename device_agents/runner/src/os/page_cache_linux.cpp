#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "os/page_cache.h"

namespace ptebench {
namespace {

// Takes no heap, which would show in the peak of the launch that follows.
class CachedFile {
 public:
  explicit CachedFile(const std::string& path) : fd_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    struct stat status{};
    if (fstat(fd_, &status) == 0 && S_ISREG(status.st_mode)) size_ = status.st_size;
  }
  CachedFile(const CachedFile&) = delete;
  ~CachedFile() {
    if (fd_ >= 0) close(fd_);
  }

  bool is_open() const { return fd_ >= 0; }
  bool fits_in_memory() const { return size_ / page_ < sysconf(_SC_PHYS_PAGES) / 2; }
  bool is_all_cached() const { return !any_page_is(false); }
  bool is_any_cached() const { return any_page_is(true); }

  // Uses one byte of each window, and sees how much the system maps for it.
  bool has_large_pieces() const {
    const int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    if (pagemap < 0) return false;
    const bool found = any_window([&](const char* start, int64_t pages) {
      unsigned char cached = 0;
      char* const middle = const_cast<char*>(start) + pages / 2 * page_;
      if (mincore(middle, 1, &cached) != 0 || !(cached & 1)) return false;
      [[maybe_unused]] const char used = *static_cast<volatile char*>(middle);
      uint64_t entries[kWindow / kSmallestPage] = {};
      const auto first = static_cast<off64_t>(reinterpret_cast<uintptr_t>(start) / page_ * sizeof(uint64_t));
      if (pread64(pagemap, entries, pages * sizeof(uint64_t), first) <= 0) return false;
      const auto is_present = [](uint64_t entry) { return entry >> 63 != 0; };
      return std::count_if(entries, entries + pages, is_present) * page_ > kMappedAround;
    });
    close(pagemap);
    return found;
  }

  void drop() const {
    fdatasync(fd_);  // unwritten pages would stay
    posix_fadvise(fd_, 0, 0, POSIX_FADV_DONTNEED);
  }

  // Ordinary read-ahead would make large pieces again.
  void read_in_single_pages() const {
    posix_fadvise(fd_, 0, 0, POSIX_FADV_RANDOM);
    for (int64_t at = 0; at < size_; at += kRequest) posix_fadvise(fd_, at, kRequest, POSIX_FADV_WILLNEED);
    char byte = 0;
    for (int64_t at = 0; at < size_ && pread(fd_, &byte, 1, at) == 1;) at += page_;
  }

 private:
  static constexpr int64_t kWindow = 2 << 20, kSmallestPage = 4096;
  static constexpr int64_t kMappedAround = 64 << 10;  // the kernel's fault_around_bytes
  static constexpr int64_t kRequest = 128 << 10;      // no device reads less ahead

  // True also for a window that cannot be mapped, since nothing is known of it.
  template <typename Test>
  bool any_window(const Test& test) const {
    for (int64_t at = 0; at < size_; at += kWindow) {
      const int64_t length = std::min(kWindow, size_ - at);
      void* const start = mmap(nullptr, length, PROT_READ, MAP_SHARED, fd_, at);
      if (start == MAP_FAILED) return true;
      const bool found = test(static_cast<const char*>(start), (length + page_ - 1) / page_);
      munmap(start, length);
      if (found) return true;
    }
    return false;
  }

  bool any_page_is(bool cached) const {
    return any_window([&](const char* start, int64_t pages) {
      unsigned char states[kWindow / kSmallestPage];
      if (mincore(const_cast<char*>(start), pages * page_, states) != 0) return true;
      return std::any_of(states, states + pages, [&](unsigned char state) { return (state & 1) == cached; });
    });
  }

  const int fd_;
  const int64_t page_ = sysconf(_SC_PAGESIZE);
  int64_t size_ = 0;
};

void forget_high_water() {
  const int file = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);
  if (file < 0) return;
  [[maybe_unused]] const ssize_t written = write(file, "5", 1);
  close(file);
}

}  // namespace

void cache_in_single_pages(const std::string& path) {
  const CachedFile file(path);
  if (!file.fits_in_memory()) return;
  if (file.has_large_pieces()) file.drop();
  if (!file.is_all_cached()) file.read_in_single_pages();
  forget_high_water();  // of the windows
}

bool drop_from_cache(const std::string& path) {
  constexpr int kAttempts = 3;  // a page that is being read or written just now stays
  const CachedFile file(path);
  for (int attempt = 0; file.is_open() && attempt < kAttempts; ++attempt) {
    file.drop();
    if (!file.is_any_cached()) return true;
  }
  return false;
}

}  // namespace ptebench
