// Counts a stretch of code, less the cost of reading the counters.
#pragma once

#include "os/counters.h"

namespace ptebench {

// start() reads twice, and what passes between those reads is the cost of one. Taking it on the spot also
// covers what depends on the moment, such as pool threads that spin while they wait for the reader.
class CounterStopwatch {
 public:
  explicit CounterStopwatch(Counters& counters)
      : counters_(counters), before_(counters.counted.size()), start_(before_), end_(before_) {}

  void start() {
    counters_.read(before_.data());
    counters_.read(start_.data());
  }

  void stop() { counters_.read(end_.data()); }

  size_t event_count() const { return end_.size(); }
  int64_t read_cost(size_t event) const { return static_cast<int64_t>(start_[event] - before_[event]); }

  // Noise can make this negative. It stays so, since clamping each sample would bias their sum.
  int64_t net(size_t event) const {
    return static_cast<int64_t>(end_[event] - start_[event]) - read_cost(event);
  }

 private:
  Counters& counters_;
  std::vector<uint64_t> before_, start_, end_;
};

}  // namespace ptebench
