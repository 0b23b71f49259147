// The tracer's clock. While other processes compete for the cores, it also notes what the scheduler has given
// each thread, so that the time lost to them can be taken out of the operator in which it fell.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "core/json.h"
#include "os/clock.h"
#include "os/scheduling.h"

namespace ptebench {

class WatchedClock {
 public:
  WatchedClock() { find_threads(); }

  int64_t now() {
    const int64_t ns = now_ns();
    if (ns >= next_note_ns_) note(ns);
    return ns;
  }

  bool is_crowded() const { return calm_checks_left_ > 0; }

  // Until the inference ends.
  void take_no_notes() { next_note_ns_ = INT64_MAX; }

  // Runs an inference without notes. Tells whether every thread had a core whenever it wanted one.
  bool runs_undisturbed(const std::function<void()>& infer);

  // Again after the pool is replaced.
  void find_threads();

  // Ends an inference, whose notes are kept or dropped, and decides whether the next needs any.
  void end_block(bool keep);

  // The kept notes, as {cores, notes}. A note is [the reading that prompted it, its own start, its own end,
  // then the totals of Usage at that moment]. Empty where the system keeps no such records.
  Json take_notes();

 private:
  struct Usage {
    int64_t caller_ns = 0;  // on a core
    int64_t others_ns = 0;
    int64_t caller_queued_ns = 0;
    int64_t others_queued_ns = 0;
    int64_t others_in_queue = 0;  // threads, whose present wait is not in the totals yet

    int64_t ran_ns() const { return caller_ns + others_ns; }
    int64_t waited_ns() const { return caller_queued_ns + others_queued_ns; }
  };
  struct Note {
    int64_t prompted_ns, start_ns, end_ns;
    Usage usage;
  };

  static bool waited_between(const Usage& before, const Usage& after);
  Note read(int64_t prompted_ns);
  void note(int64_t prompted_ns);

  std::vector<std::unique_ptr<ThreadWatch>> threads_;  // the caller's first
  std::vector<Note> notes_;
  size_t kept_ = 0;
  Note checked_{};
  int calm_checks_left_ = 0;
  int64_t next_note_ns_ = INT64_MAX;
};

}  // namespace ptebench
