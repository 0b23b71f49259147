#pragma once

#include <executorch/runtime/executor/method.h>

#include <vector>

#include "model/inputs.h"
#include "model/program.h"

namespace ptebench {

// The method that turns a picture, a sound or a source text into what a decoder takes.
class Encoder {
 public:
  // It runs once, on the job's `encoder_inputs`, since only that tells the shapes of its outputs.
  Encoder(const Job& job, executorch::runtime::Method& method);

  void run();

  const executorch::runtime::Method& method() const { return method_; }
  std::string inputs_hash() const { return inputs_.hash(); }

 private:
  executorch::runtime::Method& method_;
  const std::vector<Buffer> unplanned_outputs_;
  Inputs inputs_;
};

}  // namespace ptebench
