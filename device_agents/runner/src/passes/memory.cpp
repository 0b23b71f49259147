// Every allocation and free, from loading the model to its steady state.
#include <algorithm>

#include "core/files.h"
#include "core/pass.h"
#include "memory/log_to_etdump.h"
#include "memory/recorder.h"
#include "memory/runtime_hooks.h"
#include "memory/thread_state.h"
#include "model/model.h"
#include "os/clock.h"

namespace ptebench::memory {
namespace {

constexpr int64_t kDefaultEventLimit = 2'000'000;

// The first inference included. The fewest are enough to tell a leak from a cache that fills once.
constexpr size_t kFewestInferences = 5;
constexpr size_t kMostInferences = 9;
constexpr double kLeisureSeconds = 1;

// Stops the recorder when the pass throws, too.
class Recording {
 public:
  Recording(const Job& job, const std::string& log_path, uint64_t event_limit) {
    const std::string baseline = job.output_path("memory_baseline.bin");
    const std::string peak = job.output_path("memory_peak.bin");
    if (!Recorder::instance().start({log_path.c_str(), baseline.c_str(), peak.c_str()}, event_limit)) {
      throw Failure("cannot create " + log_path, "Free some storage on the device.");
    }
  }
  Recording(const Recording&) = delete;
  ~Recording() { Recorder::instance().stop(); }
};

void load(Model& model, RuntimeHooks& hooks) {
  LoadedProgram& program = model.program();
  program.load_program();
  Recorder::instance().enter(Phase::MethodLoad);
  hooks.allocate_planned_memory(program);
  program.load_methods();
  {
    const SourceScope scope(Source::UnplannedState);
    program.allocate_unplanned_state();
  }
  const SourceScope scope(Source::Input);
  model.create_inputs();
}

// Returns the size of the heap after each inference.
std::vector<uint64_t> run_inferences(const Job& job, Model& model, uint64_t event_limit, int64_t started_ns) {
  Recorder& recorder = Recorder::instance();
  const double deadline_s = job["deadline_s"].double_or(0);
  const int64_t loaded_ns = now_ns();
  std::vector<uint64_t> heap_sizes;
  {
    const Unrecorded own;
    heap_sizes.reserve(kMostInferences);
  }
  for (size_t done = 0; done < kMostInferences; ++done) {
    const bool short_of_time = deadline_s > 0 && (now_ns() - started_ns) / 1e9 > deadline_s / 3;
    const bool costly =
        (now_ns() - loaded_ns) / 1e9 > kLeisureSeconds || recorder.event_count() > event_limit / 2;
    if ((done > 0 && short_of_time) || (done >= kFewestInferences && costly)) break;

    if (done == 0) {
      recorder.enter(Phase::FirstInference);
      model.first_inference();
      job.enter_phase("steady_state");
    } else {
      recorder.enter(Phase::SteadyState);
      model.infer();
    }
    if (const auto bytes = recorder.heap_bytes()) heap_sizes.push_back(*bytes);
  }
  return heap_sizes;
}

Peaks higher(const Peaks& one, const Peaks& other) {
  return {std::max(one.heap, other.heap), std::max(one.resident, other.resident),
          std::max(one.anonymous, other.anonymous), std::max(one.file, other.file)};
}

Json describe(const Peaks& peaks) {
  return Json::object({{"peak_heap_bytes", peaks.heap},
                       {"peak_rss_bytes", peaks.resident},
                       {"peak_anonymous_bytes", peaks.anonymous},
                       {"peak_mapped_bytes", peaks.file}});
}

Json describe(const Summary& summary) {
  return Json::object({{"watched", Recorder::instance().watches_allocations()},
                       {"tracer", PTEBENCH_HAS_TRACER != 0},
                       {"load", describe(summary.load)},
                       {"inference", describe(higher(summary.first_inference, summary.steady))},
                       {"steady", describe(summary.steady)},
                       {"baseline_rss_bytes", summary.baseline_resident},
                       {"census_event", summary.census_event},
                       {"events", summary.events},
                       {"stored_events", summary.stored_events},
                       {"write_failed", summary.write_failed}});
}

Json run_memory(const Job& job) {
  const int64_t started_ns = now_ns();
  const auto event_limit = static_cast<uint64_t>(job["memory_events"].int_or(kDefaultEventLimit));
  const std::string log_path = job.output_path("memory_events.bin");
  RuntimeHooks hooks;
  Model model(job, hooks.for_model(job));
  std::vector<uint64_t> heap_sizes;
  {
    const Recording recording(job, log_path, event_limit);
    load(model, hooks);
    heap_sizes = run_inferences(job, model, event_limit, started_ns);
  }

  const Summary summary = Recorder::instance().summary();
  if (!summary.write_failed) {
    const std::string etdump = log_to_etdump(log_path, hooks.allocators());
    write_file(job.output_path("memory.etdump"), etdump.data(), etdump.size());
  }
  Json arenas = Json::array();
  for (const LoadedProgram::Arena& arena : model.program().arenas_of(model.method())) {
    arenas.push(std::vector<uint64_t>{address_of(arena.data()), arena.size()});
  }
  Json result = model.describe();
  result.set("memory", describe(summary).set("arenas", arenas).set("heap_after_inference", heap_sizes));
  return result;
}

const PassRegistration kMemory("memory", run_memory);

}  // namespace
}  // namespace ptebench::memory
