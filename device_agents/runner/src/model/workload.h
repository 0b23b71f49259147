#pragma once

#include <executorch/runtime/executor/method.h>

#include "core/json.h"

namespace ptebench {

// What one inference is: a call of a method on fixed inputs, or a step of a language model's generation.
class Workload {
 public:
  virtual ~Workload() = default;

  // The method that execute() runs.
  virtual executorch::runtime::Method& method() = 0;

  // All that comes before an inference and is no part of it. The first time, that may be a whole prompt.
  virtual void set_inputs() = 0;
  virtual void execute() = 0;

  // Called after the first inference, to describe and save its outputs.
  virtual void keep_outputs() = 0;

  // Result keys: inputs, inputs_hash, outputs and any of its own.
  virtual Json describe() = 0;
};

}  // namespace ptebench
