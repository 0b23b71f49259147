#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "language/encoder.h"
#include "language/token_method.h"

namespace ptebench {

// The methods of the job's `language_model`.
MethodChoice methods_to_generate(const Job& job);

// Greedy generation, one call at a time. The sequence is `depth` seeded tokens, the prompt, and then what
// is generated. Each call is set_inputs(), execute() and advance(). A decoder either attends to an encoder's
// outputs, or takes them as embeddings inside the prompt, before its token number `encoder_at`.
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

  int64_t encoder_tokens() const { return encoded_end_ - encoded_start_; }  // in the prompt

  // The job's `chunk_tokens` does the same.
  void limit_chunks(int64_t tokens) { chunk_limit_ = tokens; }
  Call call_at(int64_t position);
  int64_t prefill_calls();

  // Runs the encoder again, as an app does for each new picture or sound. False if there is none.
  bool encode();

  void set_inputs();
  void execute();
  void advance();  // chooses the next token, once the prompt is in

  // Whole calls, until the position is reached.
  void run_to(int64_t position);

  // The cache needs no clearing: a position's entry is written again before it is read.
  void rewind(int64_t position) { position_ = position; }

  // Also where the cache is a ring, in which later tokens have replaced those before the prompt.
  void rewind_to_prompt();

  // The method of the latest call, and its logits as an entry of `outputs`.
  TokenMethod& latest_method() const { return *call_.method; }
  std::vector<float> latest_logits() const {
    return call_.method->logits_as_floats(call_.end - 1 - call_.start);
  }
  Json describe_logits(const std::string& file) const;

  // As far as generation has ever come.
  std::vector<int64_t> generated() const;

  // Result keys: inputs and inputs_hash.
  Json describe_inputs() const;

 private:
  void make_sequence(const Json& request);
  void embed();

  const Job& job_;
  std::deque<TokenMethod> methods_;  // for the prompt, and then for decoding if that is another
  std::optional<TokenMethod> embedding_;
  std::optional<Encoder> encoder_;
  const int64_t context_;
  int64_t chunk_limit_;
  std::vector<int64_t> tokens_;
  int64_t prompt_start_ = 0;
  int64_t prompt_end_ = 0;
  int64_t encoded_start_ = 0;
  int64_t encoded_end_ = 0;
  int64_t last_position_ = 0;
  int64_t position_ = 0;
  int64_t known_ = 0;
  Call call_{};
};

}  // namespace ptebench
