#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "language/token_method.h"
#include "model/inputs.h"

namespace ptebench {

// The methods of the job's `language_model`.
MethodChoice methods_to_generate(const Job& job);

// Greedy generation, one call at a time. The sequence is `depth` seeded tokens, the prompt, and then what
// is generated. Each call is set_inputs(), execute() and advance().
class Generator {
 public:
  // The next call: it is given `count` tokens from `start`, and brings the position to `end`. With a static
  // shape, those past `end` are padding.
  struct Call {
    TokenMethod* method;
    int64_t start;
    int64_t count;
    int64_t end;
  };

  // `request` has the job's keys for the lengths and the prompt.
  Generator(const Job& job, const Json& request, LoadedProgram& program);

  int64_t position() const { return position_; }  // how many tokens the model has seen
  int64_t prompt_start() const { return prompt_start_; }
  int64_t prompt_end() const { return prompt_end_; }
  int64_t last_position() const { return last_position_; }  // the last token is not fed back

  Call call_at(int64_t position);
  int64_t prefill_calls();

  void set_inputs();
  void execute() { call_.method->execute(); }
  void advance();  // chooses the next token, once the prompt is in

  // Whole calls, until the position is reached.
  void run_to(int64_t position);

  // The cache needs no clearing: a position's entry is written again before it is read.
  void rewind(int64_t position) { position_ = position; }

  // The method of the latest call, and its logits as an entry of `outputs`.
  TokenMethod& latest_method() const { return *call_.method; }
  Json describe_logits(const std::string& file) const;

  // As far as generation has ever come.
  std::vector<int64_t> generated() const;

  // Result keys: inputs and inputs_hash.
  Json describe_inputs() const;

 private:
  void encode(executorch::runtime::Method& encoder);
  void make_sequence(const Json& request);

  const Job& job_;
  std::deque<TokenMethod> methods_;  // for the prompt, and then for decoding if that is another
  std::optional<Inputs> encoder_inputs_;
  std::vector<Buffer> encoder_outputs_;  // those that are unplanned
  const int64_t context_;
  std::vector<int64_t> tokens_;
  int64_t prompt_start_ = 0;
  int64_t prompt_end_ = 0;
  int64_t last_position_ = 0;
  int64_t position_ = 0;
  int64_t known_ = 0;
  Call call_{};
};

}  // namespace ptebench
