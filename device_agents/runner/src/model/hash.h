#pragma once

#include <cinttypes>
#include <cstdio>
#include <string>
#include <string_view>

namespace ptebench {

// FNV-1a, which tells whether two launches had the same inputs.
class Hash {
 public:
  void add(std::string_view bytes) {
    for (const char byte : bytes) value_ = (value_ ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  }

  std::string digits() const {
    char text[17];
    std::snprintf(text, sizeof text, "%016" PRIx64, value_);
    return text;
  }

 private:
  uint64_t value_ = 0xcbf29ce484222325;
};

}  // namespace ptebench
