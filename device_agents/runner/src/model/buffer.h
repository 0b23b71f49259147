#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>

namespace ptebench {

// Zeroed tensor memory, aligned to a cache line so that latency does not depend on where malloc put it.
class Buffer {
 public:
  Buffer() = default;

  explicit Buffer(size_t size) : size_(size) {
    void* memory = nullptr;
    if (size > SIZE_MAX / 2 || posix_memalign(&memory, kAlignment, size + kOverread) != 0)
      throw std::bad_alloc();
    std::memset(memory, 0, size + kOverread);
    data_.reset(static_cast<uint8_t*>(memory));
  }

  uint8_t* data() const { return data_.get(); }
  size_t size() const { return size_; }

 private:
  static constexpr size_t kAlignment = 64;
  static constexpr size_t kOverread = 16;  // XNNPACK may read this far past a tensor

  struct Free {
    void operator()(uint8_t* memory) const { std::free(memory); }
  };

  std::unique_ptr<uint8_t, Free> data_;
  size_t size_ = 0;
};

}  // namespace ptebench
