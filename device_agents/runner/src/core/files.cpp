#include "core/files.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "core/failure.h"

namespace ptebench {
namespace {

[[noreturn]] void fail_to_write(const std::string& path) {
  const int cause = errno;
  throw Failure(
      "cannot write " + path + ": " + std::strerror(cause),
      cause == ENOSPC ? "Free some space on the device: `orchestrate clean` removes old files." : "");
}

template <typename Take>
void read_blocks(const std::string& path, Take take) {
  std::FILE* file = std::fopen(path.c_str(), "rb");
  if (!file) throw Failure("cannot read " + path + ": " + std::strerror(errno));
  char block[16384];
  while (const size_t count = std::fread(block, 1, sizeof block, file)) take(block, count);
  const int cause = std::ferror(file) ? errno : 0;
  std::fclose(file);
  if (cause) throw Failure("cannot read " + path + ": " + std::strerror(cause));
}

}  // namespace

std::string read_file(const std::string& path) {
  std::string content;
  read_blocks(path, [&](const char* block, size_t count) { content.append(block, count); });
  return content;
}

size_t read_file_into(const std::string& path, void* data, size_t room) {
  size_t size = 0;
  read_blocks(path, [&](const char* block, size_t count) {
    if (size < room) std::memcpy(static_cast<char*>(data) + size, block, std::min(count, room - size));
    size += count;
  });
  return size;
}

void write_file(const std::string& path, const void* data, size_t size) {
  std::FILE* file = std::fopen(path.c_str(), "wb");
  if (!file) fail_to_write(path);
  const bool written = size == 0 || std::fwrite(data, 1, size, file) == size;
  if (std::fclose(file) != 0 || !written) fail_to_write(path);
}

void write_file_atomically(const std::string& path, std::string_view content) {
  const std::string partial = path + ".partial";
  try {
    write_file(partial, content.data(), content.size());
  } catch (const Failure&) {
    std::remove(partial.c_str());
    throw;
  }
  if (std::rename(partial.c_str(), path.c_str()) != 0) fail_to_write(path);
}

}  // namespace ptebench
