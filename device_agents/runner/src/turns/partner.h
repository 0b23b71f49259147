// The other side of a paired launch. Exactly one of the two runs at any time; the other sleeps in a read.
#pragma once

#include <cstdint>

#include "core/job.h"

namespace ptebench {

// Every wait throws Failure once the other process has ended, and Retry once it has called start_over().
class Partner {
 public:
  // Returns when both sides have arrived.
  explicit Partner(const Job& job);
  Partner(const Partner&) = delete;
  Partner& operator=(const Partner&) = delete;
  ~Partner();

  // Both sides make the same series of calls. Returns whether it is this side's turn, after waiting for it.
  bool turn_of(int side);

  // Tells a waiting side to run its pass again, as this one is about to.
  void start_over();

  // Waits for the last turn of either side. Returns result keys that show how they shared the device.
  Json finish();

 private:
  void let_threads_fall_asleep();
  void send(int64_t message);
  int64_t receive();

  static constexpr int kNobody = -1;

  const int side_;
  int socket_ = -1;
  int running_ = kNobody;
  bool threads_sleep_ = true;
  int64_t waiting_ns_ = 0;
  int64_t waiting_cpu_ns_ = 0;
};

}  // namespace ptebench
