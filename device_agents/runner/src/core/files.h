// Whole-file reads and writes. All throw Failure, with the path and the system's reason.
#pragma once

#include <string>
#include <string_view>

namespace ptebench {

std::string read_file(const std::string& path);
// Stores at most `room` bytes, and returns the size of the whole file.
size_t read_file_into(const std::string& path, void* data, size_t room);
void write_file(const std::string& path, const void* data, size_t size);
void write_file_atomically(const std::string& path, std::string_view content);

}  // namespace ptebench
