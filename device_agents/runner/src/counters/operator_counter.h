// Counts each kernel and delegate call of a method, through the runtime's tracer hooks.
#pragma once

#include <executorch/runtime/executor/method.h>

#include <map>
#include <utility>

#include "core/json.h"
#include "counters/stopwatch.h"
#include "tracing/silent_tracer.h"

namespace ptebench {

// Attached to the method for as long as it lives.
class OperatorCounter : public SilentTracer {
 public:
  OperatorCounter(executorch::runtime::Method& method, Counters& counters);
  ~OperatorCounter() override;

  // Call before each inference.
  void next_inference() { ++inferences_; }

  // [{chain, instruction, counts: {event: [one for each inference]}}]. A loop's calls are added up.
  Json describe() const;

  Entry start_profiling(const char* name, ChainID, DebugHandle) override;
  void end_profiling(Entry) override;

 private:
  using Instruction = std::pair<ChainID, DebugHandle>;
  using Series = std::vector<int64_t>;

  executorch::runtime::Method& method_;
  const Counters& counters_;
  CounterStopwatch stopwatch_;
  std::map<Instruction, std::vector<Series>> counts_;
  size_t inferences_ = 0;
  bool in_call_ = false;
};

}  // namespace ptebench
