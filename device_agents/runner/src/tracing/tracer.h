// Logs the events of a method, with the operators inside its XNNPACK calls.
#pragma once

#include <executorch/runtime/executor/method.h>

#include <vector>

#include "core/job.h"
#include "tracing/event_log.h"
#include "xnnpack/hooks.h"

namespace ptebench {

// It must be made before the model is loaded, and outlive it.
class Tracer : XnnpackListener {
 public:
  // Every traced inference may be timed, but only so many events go into an ETDump.
  static constexpr size_t kMostEvents = 30'000;

  explicit Tracer(const Job& job);

  EventLog& log() { return log_; }
  XnnpackProbe& probe() { return probe_; }

  // Whether the method's next inferences are traced.
  void follow(executorch::runtime::Method& method, bool traced);

  // After an inference. Throws Retry if XNNPACK's operators cannot be told apart by their readings.
  void check() const;

  // For each XNNPACK call that was traced: {instruction, graph}.
  Json describe_calls() const;

  // With the clock's notes beside it, as NAME.waits.json.
  void write_etdump(const char* name);

 private:
  void take_reading(size_t number) override;
  void invoked(const XnnpackRuntime& runtime) override;
  bool wants_graphs() const override { return true; }

  const Job& job_;
  EventLog log_;
  XnnpackProbe probe_;
  std::vector<int64_t> readings_;
  std::vector<const XnnpackRuntime*> calls_;  // by instruction; exporters write one chain
};

}  // namespace ptebench
