// The timing pass for one of two processes that stay loaded and take turns, in the order that the job gives.
// With `traced`, it also writes an ETDump of the timed inferences.
#include <algorithm>
#include <utility>
#include <vector>

#include "core/loop.h"
#include "core/pass.h"
#include "core/threads.h"
#include "model/model.h"
#include "model/outputs.h"
#include "os/clock.h"
#include "os/process.h"
#include "tracing/tracer.h"
#include "turns/lost_time.h"
#include "turns/partner.h"

namespace ptebench {
namespace {

// A failure that the pass can start over from takes the other side with it, which keeps the two in step.
template <typename Work>
void take_turn(Partner& partner, int first_side, const Work& work) {
  for (const int side : {first_side, 1 - first_side}) {
    if (!partner.turn_of(side)) continue;
    try {
      work();
    } catch (const Retry&) {
      partner.start_over();
      throw;
    }
  }
}

Json run_paired(const Job& job) {
  static Partner partner(job);  // outlives a Retry
  std::optional<Tracer> tracer;
  ModelHooks hooks;
  if (job["traced"].bool_or(false)) hooks.tracer = &tracer.emplace(job).log();
  Model model(job, hooks);
  const auto infer = [&](bool timed) {
    if (!tracer) return model.infer();
    EventLog& log = tracer->log();
    log.discard();
    const int64_t duration_ns = model.infer();
    if (timed && log.kept_events() < Tracer::kMostEvents) log.keep_as_block("Execute");
    return duration_ns;
  };
  std::vector<int64_t> warmup_ns, untimed_ns, latency_ns, lost_ns, turn_starts_ns, turn_ends_ns;
  std::vector<int> thread_cpus;
  const size_t cores = allowed_cpus().size();
  take_turn(partner, static_cast<int>(job["loads_first"].as_int()), [&] {
    model.load();
    note_peak_rss();
    const int64_t first_ns = model.first_inference();
    if (tracer) tracer->check();
    // The threads sleep between turns, and the kernel often wakes two of them on one core. Not earlier,
    // because the threads that a delegate starts would inherit a single core.
    thread_cpus = spread_threads(job);
    warmup_ns = warm_up(job, first_ns, [&] { return infer(false); });
    job.enter_phase("inference");
  });

  const int64_t iterations = job["iterations"].as_int();
  const int64_t timed = job["turn_inferences"].as_int();
  const int64_t untimed = job["untimed_inferences"].as_int();
  const int64_t watched = job["watched_inferences"].int_or(timed);
  latency_ns.reserve(static_cast<size_t>(iterations));
  LostTime lost(cores);
  const char own_side = static_cast<char>('0' + job["side"].as_int());
  char previous_first_side = 0;
  for (const char first_side : job["order"].as_string()) {
    take_turn(partner, first_side - '0', [&] {
      turn_starts_ns.push_back(now_ns());
      // After its own last turn, a side is still warm.
      const bool is_warm = first_side == own_side && previous_first_side && previous_first_side != own_side;
      for (int64_t i = 0; i < (is_warm ? 0 : untimed); ++i) untimed_ns.push_back(infer(false));
      lost.take_ns(0);
      int64_t watched_ns = 0;
      const int64_t count = std::min(timed, iterations - static_cast<int64_t>(latency_ns.size()));
      for (int64_t done = 1; done <= count; ++done) {
        watched_ns += latency_ns.emplace_back(infer(true));
        if (done % watched == 0 || done == count)
          lost_ns.push_back(lost.take_ns(std::exchange(watched_ns, 0)));
      }
      turn_ends_ns.push_back(now_ns());
    });
    previous_first_side = first_side;
  }
  Json result = partner.finish();
  result.set("peak_rss_bytes", peak_rss_bytes());  // before the result takes memory of its own

  if (tracer) tracer->write_etdump("trace.etdump");
  result.set("traced", tracer.has_value());
  result.set("timed_outputs", count_non_finite(model.method()));
  result.update(model.describe());
  result.set("warmup_ns", warmup_ns).set("untimed_ns", untimed_ns).set("latency_ns", latency_ns);
  result.set("turn_inferences", timed).set("order", job["order"]).set("loads_first", job["loads_first"]);
  result.set("turn_starts_ns", turn_starts_ns).set("turn_ends_ns", turn_ends_ns);
  result.set("watched_inferences", watched).set("lost_ns", lost.is_known() ? Json(lost_ns) : Json());
  result.set("thread_cpus", thread_cpus);
  return result;
}

const PassRegistration kPaired("paired", run_paired);

}  // namespace
}  // namespace ptebench
