#pragma once

#include <executorch/runtime/executor/method.h>

#include <vector>

#include "model/program.h"
#include "model/tensors.h"

namespace ptebench {

// A method that takes tokens and, if it has a KV cache, their position. It gives logits.
class TokenMethod {
 public:
  // `described` is {method, dynamic}: the runtime does not tell whether a shape is dynamic.
  TokenMethod(const Json& described, LoadedProgram& program);

  const std::string& name() const { return name_; }
  executorch::runtime::Method& method() const { return method_; }
  bool has_cache() const { return method_.inputs_size() > 1; }
  bool is_dynamic() const { return dynamic_; }
  bool gives_every_row() const { return every_row_; }
  int64_t most_tokens() const { return most_tokens_; }
  int64_t vocabulary() const { return vocabulary_; }

  // From now on, its arguments after the position are the last outputs of `encoder`.
  void attend_to(const executorch::runtime::Method& encoder);

  // `count` tokens, of which the first is at `position`.
  void set_inputs(const int64_t* tokens, int64_t count, int64_t position);
  void execute();

  // Both are about the logits after the call's token number `row`. The second gives an entry of `outputs`.
  int64_t best_token(int64_t row) const;
  Json describe_logits(const Job& job, int64_t row, const std::string& file) const;

 private:
  struct Argument {
    ScalarType type;
    int rank;
    bool each_token;  // otherwise it holds one number
    Buffer data;
  };

  template <typename Value>
  void set_argument(size_t index, int64_t count, Value value);
  uint8_t* logits(int64_t row) const;

  const std::string name_;
  executorch::runtime::Method& method_;
  const bool dynamic_;
  const std::vector<Buffer> unplanned_outputs_;
  std::vector<Argument> arguments_;
  std::vector<EValue> memory_;
  int64_t most_tokens_ = 0;
  int64_t vocabulary_ = 0;
  bool every_row_ = false;
  int64_t position_ = 0;
};

}  // namespace ptebench
