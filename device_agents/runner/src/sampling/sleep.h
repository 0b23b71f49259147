#pragma once

#include <chrono>
#include <thread>

#include "os/clock.h"

namespace ptebench {

inline void sleep_until_ns(int64_t moment_ns) {
  for (int64_t left_ns; (left_ns = moment_ns - now_ns()) > 0;) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(left_ns));
  }
}

}  // namespace ptebench
