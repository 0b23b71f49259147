#pragma once

#include <executorch/runtime/executor/method.h>

#include <functional>
#include <memory>
#include <vector>

#include "core/job.h"
#include "model/buffer.h"
#include "model/hash.h"
#include "model/tensors.h"

namespace ptebench {

// A method's arguments: the user's tensors where the job has them, and seeded ones elsewhere.
class Inputs {
 public:
  Inputs(const Job& job, executorch::runtime::Method& method, const char* key = "inputs");
  ~Inputs();

  // Before every inference: the memory plan reuses an input's place, and a model may change its input.
  void restore();

  // Other values for each tensor, which `write` gives in row-major order. They count from the next restore().
  void refill(const std::function<void(size_t tensor, const Buffer& values)>& write);
  size_t tensor_count() const { return tensors_.size(); }

  // Job keys that generate other integers, for when the model has refused these. Null when none are left.
  Json other_integers(const Job& job) const;

  bool has_generated_tensors() const { return has_generated_tensors_; }
  std::string hash() const { return hash_.digits(); }
  Json describe() const;

 private:
  class TensorInput;

  void add_tensor(const Job& job, size_t index, const Json& given);
  void generate_values(const Job& job, size_t index, const Tensor& tensor, uint8_t* row_major);

  executorch::runtime::Method& method_;
  std::vector<EValue> values_;
  std::vector<std::unique_ptr<TensorInput>> tensors_;
  Hash hash_;
  std::vector<int64_t> generated_integers_;  // their positions
  bool has_generated_tensors_ = false;
};

}  // namespace ptebench
