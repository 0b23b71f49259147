// Notes when each operator inside XNNPACK runs, so that a profiler's samples can be named by their time.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "core/job.h"
#include "model/model.h"
#include "tracing/silent_tracer.h"
#include "xnnpack/hooks.h"

namespace ptebench {

// It must be made before the model is loaded. It is a tracer only to learn each runtime's instruction.
class OperatorMarks : SilentTracer, XnnpackListener {
 public:
  OperatorMarks() : probe_(this) { probe_.set(false); }

  // Runs one inference, and marks those that follow, until it holds `room` marks.
  void start(Model& model, size_t room);
  bool is_full() const { return full_; }

  // Writes the marks, each a 64-bit word: the nanoseconds since `origin_ns`, and in its lowest 20 bits the
  // operator that starts then. Operators count from 1 through `calls`, and 0 is none.
  // Returns {origin_ns, calls: [{instruction, names, graph}]}, or null if XNNPACK could not be followed.
  Json finish(const Job& job);

 private:
  struct Call {
    DebugHandle instruction;
    uint64_t first_number = 0;
  };

  void take_reading(size_t number) override;
  void invoked(const XnnpackRuntime& runtime) override;
  bool wants_graphs() const override { return true; }

  XnnpackProbe probe_;
  std::map<const XnnpackRuntime*, Call> calls_;
  std::vector<uint64_t> marks_;
  size_t used_ = 0;
  size_t invocation_start_ = 0;
  int64_t origin_ns_ = 0;
  bool learning_ = false;
  bool full_ = false;
};

}  // namespace ptebench
