// A file of fixed-size records, written through a small buffer in the recorder's own memory. What the
// system has been handed no longer counts as this process's, so a long log does not disturb the peak.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ptebench::memory {

class RecordFile {
 public:
  bool open(const char* path);
  void close();

  // Starts again from an empty file.
  void rewind();

  // Call `flush` first when it is `full`.
  void append(const void* record, size_t size);
  bool full(size_t record_size) const { return buffered_ + record_size > kBufferBytes; }
  void flush();

  // After a failed write nothing more is stored, so the file never has a gap.
  bool failed() const { return failed_; }
  uint64_t stored_bytes() const { return stored_; }

 private:
  static constexpr size_t kBufferBytes = 64 * 1024;

  int fd_ = -1;
  char* buffer_ = nullptr;
  size_t buffered_ = 0;
  uint64_t stored_ = 0;
  bool failed_ = false;
};

}  // namespace ptebench::memory
