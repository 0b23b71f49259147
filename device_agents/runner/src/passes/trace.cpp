// An ETDump of loading and of some inferences, and what tracing costs: traced and untraced ones take turns.
#include "core/files.h"
#include "core/loop.h"
#include "core/pass.h"
#include "model/model.h"
#include "os/clock.h"
#include "tracing/attach_tracer.h"
#include "tracing/event_log.h"
#include "xnnpack/timing.h"

namespace ptebench {
namespace {

// Every traced inference counts towards the overhead, but only so many go into the ETDump.
constexpr int64_t kUsualInferences = 50;
constexpr int64_t kFewestInferences = 3;
constexpr size_t kMostEvents = 30'000;

// The median of fewer ratios is at the mercy of noise, so a slow model may run on until the job's
// `longest_s`.
constexpr size_t kEnoughPairs = 24;

class TracePass {
 public:
  explicit TracePass(const Job& job) : job_(job), model_(job, hooks()) {}

  Json run() {
    try {
      load();
      warm();
      take_turns();
    } catch (const Failure&) {
      log_.keep_as_block("Failed");
      write_etdump();
      throw;
    }
    write_etdump();
    Json result = model_.describe();
    result.set("traced_ns", traced_ns_)
        .set("untraced_ns", untraced_ns_)
        .set("events_per_inference", events_per_inference_);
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
    log_.keep_as_block("First inference");
    events_per_inference_ = log_.kept_events() - loading_events;
    warm_up(job_, first_ns, [&] {
      const int64_t duration_ns = infer(&log_);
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
  }

  // The order within a pair alternates, so that neither side always follows the other.
  int64_t run_pair() {
    const bool traced_first = traced_ns_.size() % 2 == 0;
    if (traced_first) trace_one();
    untraced_ns_.push_back(infer(nullptr));
    if (!traced_first) trace_one();
    return traced_ns_.back() + untraced_ns_.back();
  }

  void trace_one() {
    const auto count = static_cast<int64_t>(traced_ns_.size());
    const bool wanted = count < job_["iterations"].int_or(kUsualInferences);
    traced_ns_.push_back(infer(&log_));
    if (wanted && (count < kFewestInferences || log_.kept_events() < kMostEvents)) {
      log_.keep_as_block("Execute");
    } else {
      log_.discard();
    }
  }

  int64_t infer(EventLog* tracer) {
    attach_tracer(model_.method(), tracer);
    xnnpack_timer_.set(tracer != nullptr);
    return model_.infer();
  }

  void write_etdump() const {
    const std::string etdump = serialize_etdump(log_.blocks());
    write_file_atomically(job_.output_path("trace.etdump"), etdump);
  }

  const Job& job_;
  EventLog log_;
  XnnpackTimer xnnpack_timer_;
  Model model_;
  size_t events_per_inference_ = 0;  // none when ExecuTorch was built without its tracer
  std::vector<int64_t> traced_ns_;
  std::vector<int64_t> untraced_ns_;
};

Json run_trace(const Job& job) {
  return TracePass(job).run();
}

const PassRegistration kTrace("trace", run_trace);

}  // namespace
}  // namespace ptebench
