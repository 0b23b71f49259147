#include "memory/record_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "memory/own_memory.h"

namespace ptebench::memory {

bool RecordFile::open(const char* path) {
  fd_ = ::open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
  if (fd_ < 0) return false;
  buffer_ = static_cast<char*>(own::allocate(kBufferBytes));
  rewind();
  return true;
}

void RecordFile::close() {
  if (fd_ < 0) return;
  flush();
  ::close(fd_);
  own::release(buffer_);
  fd_ = -1;
}

void RecordFile::rewind() {
  buffered_ = 0;
  stored_ = 0;
  failed_ = ftruncate(fd_, 0) != 0;
}

void RecordFile::append(const void* record, size_t size) {
  std::memcpy(buffer_ + buffered_, record, size);
  buffered_ += size;
}

void RecordFile::flush() {
  for (size_t done = 0; done < buffered_ && !failed_;) {
    const ssize_t count = pwrite(fd_, buffer_ + done, buffered_ - done, static_cast<off_t>(stored_));
    if (count > 0) {
      done += static_cast<size_t>(count);
      stored_ += static_cast<uint64_t>(count);
    } else if (count == 0 || errno != EINTR) {
      failed_ = true;
    }
  }
  buffered_ = 0;
}

}  // namespace ptebench::memory
