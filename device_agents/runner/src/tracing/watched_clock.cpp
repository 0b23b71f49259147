#include "tracing/watched_clock.h"

#include <algorithm>

#include "os/cpus.h"

namespace ptebench {
namespace {

// These two are for each thread.
constexpr int64_t kBetweenNotesNs = 50'000;
constexpr int64_t kLongestNoteNs = 25'000;
constexpr int kTriesOfANote = 3;

constexpr int64_t kBetweenChecksNs = 20'000'000;
constexpr double kCrowded = 0.05;  // of the time on a core, spent waiting for one
constexpr int kCalmChecks = 3;     // in a row, which end the notes

}  // namespace

void WatchedClock::find_threads() {
  threads_ = watch_threads();
  checked_ = read(0);
}

// The system likes to switch at a system call, and the totals would then be of different moments.
WatchedClock::Note WatchedClock::read(int64_t prompted_ns) {
  Note note{};
  for (int tries = 0; tries < kTriesOfANote; ++tries) {
    note = {prompted_ns, now_ns(), 0, {}};
    for (const auto& thread : threads_) {
      const ThreadTimes times = thread->read();
      const bool is_caller = thread == threads_.front();
      (is_caller ? note.usage.caller_ns : note.usage.others_ns) += times.on_core_ns;
      (is_caller ? note.usage.caller_queued_ns : note.usage.others_queued_ns) += times.queued_ns;
      note.usage.others_in_queue += times.is_queued;
    }
    note.end_ns = now_ns();
    if (note.end_ns - note.start_ns < kLongestNoteNs * static_cast<int64_t>(threads_.size() + 1)) break;
  }
  return note;
}

void WatchedClock::note(int64_t prompted_ns) {
  notes_.push_back(read(prompted_ns));
  next_note_ns_ = notes_.back().end_ns + kBetweenNotesNs * static_cast<int64_t>(threads_.size());
}

bool WatchedClock::waited_between(const Usage& before, const Usage& after) {
  return static_cast<double>(after.waited_ns() - before.waited_ns()) >
         kCrowded * static_cast<double>(after.ran_ns() - before.ran_ns());
}

bool WatchedClock::runs_undisturbed(const std::function<void()>& infer) {
  take_no_notes();
  const Usage before = read(0).usage;
  infer();
  const Usage after = read(0).usage;
  return !after.others_in_queue && !waited_between(before, after);
}

void WatchedClock::end_block(bool keep) {
  if (keep) kept_ = notes_.size();
  notes_.resize(kept_);
  if (!threads_.empty() && now_ns() - checked_.end_ns >= kBetweenChecksNs) {
    const Usage before = checked_.usage;
    checked_ = read(0);
    calm_checks_left_ =
        waited_between(before, checked_.usage) ? kCalmChecks : std::max(calm_checks_left_ - 1, 0);
  }
  next_note_ns_ = calm_checks_left_ ? 0 : INT64_MAX;
}

Json WatchedClock::take_notes() {
  if (threads_.empty()) return Json::object();
  Json notes = Json::array();
  for (const auto& [prompted_ns, start_ns, end_ns, usage] : notes_) {
    notes.push(
        Json(std::vector<int64_t>{prompted_ns, start_ns, end_ns, usage.caller_ns, usage.others_ns,
                                  usage.caller_queued_ns, usage.others_queued_ns, usage.others_in_queue}));
  }
  notes_.clear();
  kept_ = 0;
  return Json::object({{"cores", std::min(threads_.size(), allowed_cpus().size())}, {"notes", notes}});
}

}  // namespace ptebench
