// An ETDump of loading and of some inferences, and what tracing costs: traced and untraced ones take turns.
#include "core/loop.h"
#include "core/pass.h"
#include "core/threads.h"
#include "model/model.h"
#include "os/clock.h"
#include "tracing/tracer.h"

namespace ptebench {
namespace {

constexpr int64_t kUsualInferences = 50;
constexpr int64_t kFewestInferences = 3;
constexpr int kOneThreadInferences = 5;
constexpr int kUndisturbedInferences = 15;
constexpr int64_t kTimeSliceNs = 3'000'000;
constexpr const char* kEtdump = "trace.etdump";

// The median of fewer ratios is at the mercy of noise, so a slow model may run on until the job's
// `longest_s`.
constexpr size_t kEnoughPairs = 24;

class TracePass {
 public:
  explicit TracePass(const Job& job) : job_(job), tracer_(job), log_(tracer_.log()), model_(job, hooks()) {}

  Json run() {
    try {
      load();
      warm();
      take_turns();
    } catch (const Failure&) {
      log_.keep_as_block("Failed");
      tracer_.write_etdump(kEtdump);
      throw;
    }
    tracer_.write_etdump(kEtdump);
    Json result = model_.describe();
    result.set("traced_ns", traced_ns_)
        .set("untraced_ns", untraced_ns_)
        .set("events_per_inference", events_per_inference_);
    if (tracer_.probe().is_listening()) result.set("xnnpack_calls", tracer_.describe_calls());
    if (thread_count() > 1 && tracer_.probe().leave_pool()) trace_on_one_thread();
    return result;
  }

 private:
  ModelHooks hooks() {
    ModelHooks hooks;
    hooks.tracer = &log_;
    return hooks;
  }

  void load() {
    // The runtime has no tracer yet when it reads the program.
    const EventLog::Entry entry = log_.start_profiling("Program::load", -1, 0);
    LoadedProgram& program = model_.program();
    program.load_program();
    log_.end_profiling(entry);
    program.allocate_planned_memory();
    program.load_methods();
    program.allocate_unplanned_state();
    model_.create_inputs();
    log_.keep_as_block("Default");
  }

  // Inspector averages the blocks of one name, so the cold inference gets a name of its own.
  void warm() {
    model_.set_inputs();  // for a decode step, this runs the prompt
    log_.discard();
    const size_t loading_events = log_.kept_events();
    const int64_t first_ns = model_.first_inference();
    tracer_.check();
    log_.keep_as_block("First inference");
    events_per_inference_ = log_.kept_events() - loading_events;
    warm_up(job_, first_ns, [&] {
      const int64_t duration_ns = infer(true);
      log_.discard();
      return duration_ns;
    });
  }

  void take_turns() {
    const int64_t start = now_ns();
    measure(job_, [&] { return run_pair(); });
    if (!job_["iterations"].is_null()) return;
    const double longest_ns = job_["longest_s"].double_or(0) * 1e9;
    while (traced_ns_.size() < kEnoughPairs && static_cast<double>(now_ns() - start) < longest_ns) run_pair();
    if (log_.clock().is_crowded()) trace_more(now_ns() + static_cast<int64_t>(longest_ns));
  }

  // Beside other work fewer inferences fit, and threads seldom run together. A short inference sometimes has
  // all its cores from start to end, and those are the ones to keep.
  void trace_more(int64_t deadline_ns) {
    const int64_t work_ns = cpu_time_ns();
    infer(true);
    keep_if_wanted();
    if (thread_count() == 1 || cpu_time_ns() - work_ns > kTimeSliceNs * thread_count()) {
      while (wants_more() && now_ns() < deadline_ns) {
        infer(true);
        keep_if_wanted();
      }
      return;
    }
    for (int found = 0; found < kUndisturbedInferences && now_ns() < deadline_ns;) {
      if (log_.clock().runs_undisturbed([&] { infer(true); })) {
        log_.keep_as_block("Execute");
        ++found;
      } else {
        log_.discard();
      }
    }
  }

  // The order within a pair alternates, so that neither side always follows the other.
  int64_t run_pair() {
    const bool traced_first = traced_ns_.size() % 2 == 0;
    if (traced_first) trace_one();
    untraced_ns_.push_back(infer(false));
    if (!traced_first) trace_one();
    return traced_ns_.back() + untraced_ns_.back();
  }

  // The clock's notes invite the scheduler to switch, so an inference that needs them is not the timed one.
  void trace_one() {
    const bool is_crowded = log_.clock().is_crowded();
    log_.clock().take_no_notes();
    traced_ns_.push_back(infer(true));
    if (is_crowded && wants_more()) {
      log_.discard();
      infer(true);
    }
    keep_if_wanted();
  }

  bool wants_more() const {
    return kept_ < job_["iterations"].int_or(kUsualInferences) &&
           (kept_ < kFewestInferences || log_.kept_events() < Tracer::kMostEvents);
  }

  void keep_if_wanted() {
    if (wants_more()) {
      log_.keep_as_block("Execute");
      ++kept_;
    } else {
      log_.discard();
    }
  }

  // Shows what each operator gains from the threads. They are gone afterwards.
  void trace_on_one_thread() {
    keep_one_thread();
    log_.clock().find_threads();
    const double deadline_ns = static_cast<double>(now_ns()) + job_["budget_s"].double_or(0) * 1e9 / 2;
    for (int done = 0; done < kOneThreadInferences; ++done) {
      infer(true);
      log_.keep_as_block("Execute");
      if (static_cast<double>(now_ns()) > deadline_ns) break;
    }
    tracer_.write_etdump("one_thread.etdump");
  }

  int64_t infer(bool traced) {
    tracer_.follow(model_.method(), traced);
    return model_.infer();
  }

  const Job& job_;
  Tracer tracer_;
  EventLog& log_;
  Model model_;
  size_t events_per_inference_ = 0;  // none when ExecuTorch was built without its tracer
  int64_t kept_ = 0;
  std::vector<int64_t> traced_ns_;
  std::vector<int64_t> untraced_ns_;
};

Json run_trace(const Job& job) {
  return TracePass(job).run();
}

const PassRegistration kTrace("trace", run_trace);

}  // namespace
}  // namespace ptebench
