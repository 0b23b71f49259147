#include "turns/lost_time.h"

#include <algorithm>

#include "os/clock.h"

namespace ptebench {
namespace {

constexpr int kMostTries = 3;
constexpr int64_t kLongestReadingNs = 25'000;  // of one thread

}  // namespace

LostTime::LostTime(size_t cores)
    : watches_(watch_threads()),
      cores_(static_cast<double>(std::max<size_t>(cores, 1))),
      last_(watches_.size()),
      latest_(last_) {}

int64_t LostTime::take_ns(int64_t timed_ns) {
  const int64_t start_ns = last_ns_;
  // Read again if it was held up meanwhile, as the readings would then be of different moments.
  for (int tries = 0; tries < kMostTries; ++tries) {
    last_ns_ = now_ns();
    for (size_t i = 0; i < watches_.size(); ++i) latest_[i] = watches_[i]->read();
    if (now_ns() - last_ns_ < kLongestReadingNs * static_cast<int64_t>(watches_.size() + 1)) break;
  }
  const double span = static_cast<double>(std::max<int64_t>(last_ns_ - start_ns, 1));
  double on_core = 0, queued = 0;
  for (size_t i = 0; i < watches_.size(); ++i) {
    const ThreadTimes& times = latest_[i];
    const double running = static_cast<double>(times.on_core_ns - last_[i].on_core_ns);
    const double waits = times.is_queued ? span : static_cast<double>(times.queued_ns - last_[i].queued_ns);
    on_core += running;
    queued += std::clamp(waits, 0.0, std::max(span - running, 0.0));
    last_[i] = times;
  }
  // The threads that wanted a core would have made up for the waiting together. Those that only waited for
  // one another, with every core at work, lost nothing to another process.
  const double wanting = std::max((on_core + queued) / span, 1.0);
  const double lost = std::min(queued / wanting, span - on_core / cores_);
  // The system likes to switch at a system call, and those are made outside the timed part.
  return std::clamp<int64_t>(timed_ns - static_cast<int64_t>(span - lost), 0, timed_ns);
}

}  // namespace ptebench
