#pragma once

#include <executorch/runtime/executor/method.h>

#include <utility>
#include <vector>

#include "model/program.h"
#include "model/tensors.h"

namespace ptebench {

// A method that takes tokens or their embeddings and, if it has a KV cache, their position. It gives a row of
// numbers for each token or for the last: logits, or the embeddings themselves.
class TokenMethod {
 public:
  // `described` is {method, dynamic, position}. The runtime does not tell whether a shape is dynamic, and
  // `position` is that argument's place, if it is not the second.
  TokenMethod(const Json& described, LoadedProgram& program);

  const std::string& name() const { return name_; }
  executorch::runtime::Method& method() const { return method_; }
  bool has_cache() const { return method_.inputs_size() > 1; }
  bool is_dynamic() const { return dynamic_; }
  bool gives_every_row() const { return every_row_; }
  int64_t most_tokens() const { return most_tokens_; }
  int64_t vocabulary() const { return vocabulary_; }

  // From now on, its further arguments are the last outputs of `encoder`.
  void attend_to(const executorch::runtime::Method& encoder);

  // `count` tokens, of which the first is at `position`.
  void set_inputs(const int64_t* tokens, int64_t count, int64_t position);
  void execute();

  // For a method that takes embeddings. Before set_embeddings(), each of its rows is copied from a tensor.
  int64_t embeddings_in(const Tensor& tensor) const;
  void copy_embeddings(const Tensor& from, int64_t first, int64_t count, int64_t to);
  void set_embeddings(int64_t count, int64_t position);

  const Tensor& output() const { return method_.get_output(0).toTensor(); }

  // All are about the logits after the call's token number `row`. The last gives an entry of `outputs`.
  int64_t best_token(int64_t row) const;
  std::vector<float> logits_as_floats(int64_t row) const;
  Json describe_logits(const Job& job, int64_t row, const std::string& file) const;

 private:
  struct Argument {
    size_t place;
    ScalarType type;
    int rank;
    bool each_token;  // otherwise it holds one number
    Buffer data;
  };

  template <typename Value>
  void set_integers(const Argument& argument, int64_t count, Value value);
  void set_argument(const Argument& argument, int64_t count, int64_t width = 0);
  void set_other_inputs(int64_t count, int64_t position);
  uint8_t* logits(int64_t row) const;

  const std::string name_;
  executorch::runtime::Method& method_;
  const bool dynamic_;
  const std::vector<Buffer> unplanned_outputs_;
  std::vector<Argument> arguments_;                // the tokens, and their position
  std::vector<std::pair<size_t, EValue>> memory_;  // by the argument's place
  int64_t most_tokens_ = 0;
  int64_t vocabulary_ = 0;
  int64_t embedding_size_ = 0;  // 0 if it takes tokens
  bool every_row_ = false;
  int64_t position_ = 0;
};

}  // namespace ptebench
