// Counts each operator inside a method's XNNPACK calls.
#pragma once

#include <executorch/runtime/executor/method.h>

#include <map>
#include <optional>
#include <vector>

#include "core/json.h"
#include "counters/stopwatch.h"
#include "tracing/silent_tracer.h"
#include "xnnpack/hooks.h"

namespace ptebench {

// It must be made before the model is loaded. It is a tracer only to learn which instruction is running.
class InnerCounter : SilentTracer, XnnpackListener {
 public:
  InnerCounter() : probe_(this) { probe_.set(false); }

  bool can_count() const { return probe_.has_heard_of_any() && !probe_.is_confused(); }

  // Around each inference that is to be counted.
  void start(executorch::runtime::Method& method, Counters& counters);
  void stop(executorch::runtime::Method& method);

  // [{instruction, name, counts: {event: [one for each inference]}}]. A loop's calls are added up.
  Json describe(const Counters& counters) const;

 private:
  struct Call {
    const XnnpackRuntime* runtime;
    std::vector<std::vector<int64_t>> counts;  // by operator and event, then by inference
  };

  void take_reading(size_t number) override;
  void invoked(const XnnpackRuntime& runtime) override;

  XnnpackProbe probe_;
  std::optional<CounterStopwatch> stopwatch_;
  std::vector<int64_t> stretches_;  // by the reading that ended each, and event
  std::map<DebugHandle, Call> calls_;
  size_t inferences_ = 0;
};

}  // namespace ptebench
