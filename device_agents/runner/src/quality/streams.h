// Files that are read and written a sample at a time, so that memory does not grow with their number.
#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "model/tensors.h"

namespace ptebench {

// Every function throws Failure.
class Stream {
 public:
  Stream(const std::string& path, const char* mode);

  void read(void* data, size_t size);
  void write(const void* data, size_t size);
  void finish();  // after the last write

  template <typename T>
  void read(std::vector<T>& values) {
    read(values.data(), values.size() * sizeof(T));
  }

  template <typename T>
  void write(const std::vector<T>& values) {
    write(values.data(), values.size() * sizeof(T));
  }

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::string path_;
  std::unique_ptr<std::FILE, Close> file_;
};

// The file of the figures for each sample, a row of doubles.
inline constexpr char kScoresFile[] = "scores.bin";

// The numbers of any real dtype, as floats.
void to_floats(ScalarType type, const void* numbers, size_t count, float* floats);

}  // namespace ptebench
