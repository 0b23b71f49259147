#include "language/generator.h"

#include <algorithm>

#include "core/runtime.h"
#include "model/hash.h"
#include "model/seeded.h"
#include "tracing/attach_tracer.h"

namespace ptebench {
namespace {

constexpr int64_t kDefaultPromptTokens = 128;
constexpr int64_t kDefaultGenerateTokens = 64;

const Json& language_model(const Job& job) {
  if (!job["language_model"].is_object()) throw Failure("the job describes no language model");
  return job["language_model"];
}

}  // namespace

MethodChoice methods_to_generate(const Job& job) {
  const Json& model = language_model(job);
  MethodChoice choice{{model["prefill"]["method"].as_string()}};
  const std::string& decode = model["decode"]["method"].as_string();
  if (decode != choice.names[0]) choice.names.push_back(decode);
  // The memory pass takes the first delegates that are loaded for those of the method that it measures.
  if (job["step"].string_or("") == "decode") std::reverse(choice.names.begin(), choice.names.end());
  if (!model["encoder"].is_null()) choice.names.push_back(model["encoder"].as_string());
  if (!model["embedding"].is_null()) choice.names.push_back(model["embedding"]["method"].as_string());
  for (const Json& index : model["shared_arenas"].items()) {
    choice.shared_arenas.push_back(static_cast<size_t>(index.as_int()));
  }
  return choice;
}

Generator::Generator(const Job& job, const Json& request, LoadedProgram& program)
    : job_(job),
      context_(language_model(job)["context_tokens"].as_int()),
      chunk_limit_(job["chunk_tokens"].int_or(context_)) {
  const Json& model = language_model(job);
  methods_.emplace_back(model["prefill"], program);
  if (model["decode"]["method"].as_string() != methods_[0].name())
    methods_.emplace_back(model["decode"], program);
  const TokenMethod& decode = methods_.back();
  if (!decode.is_dynamic() && !decode.gives_every_row()) {
    throw Failure(decode.name() + " cannot give the logits after a single token");
  }
  for (const TokenMethod& method : methods_) {
    if (method.has_cache() ? method.is_dynamic() || method.most_tokens() <= context_
                           : method.most_tokens() >= context_)
      continue;
    throw Failure(method.name() + " does not fit a context of " + std::to_string(context_) + " tokens");
  }
  if (!model["embedding"].is_null()) {
    attach_tracer(embedding_.emplace(model["embedding"], program).method(), nullptr);
  }
  if (!model["encoder"].is_null()) encoder_.emplace(job, program.method(model["encoder"].as_string()));
  if (encoder_ && !embedding_) methods_.front().attend_to(encoder_->method());
  make_sequence(request);
}

bool Generator::encode() {
  if (encoder_) encoder_->run();
  return encoder_.has_value();
}

void Generator::make_sequence(const Json& request) {
  const std::vector<Json>& given = request["prompt_ids"].items();
  const int64_t depth = request["depth"].int_or(0);
  const int64_t prompt = request["prompt_ids"].is_null()
                             ? request["prompt_tokens"].int_or(kDefaultPromptTokens)
                             : static_cast<int64_t>(given.size());
  const int64_t generate = request["generate_tokens"].int_or(kDefaultGenerateTokens);
  const bool inserts = embedding_ && encoder_ && !request["encoder_at"].is_null();
  const int64_t encoded =
      inserts ? methods_[0].embeddings_in(encoder_->method().get_output(0).toTensor()) : 0;
  if (depth < 0 || prompt < 1 || generate < 1 || std::max({depth, prompt, generate}) > context_ ||
      depth + prompt + encoded + generate > context_) {
    throw Failure("a depth of " + std::to_string(depth) + ", a prompt of " +
                      std::to_string(prompt + encoded) + " and " + std::to_string(generate) +
                      " generated tokens do not fit a context of " + std::to_string(context_),
                  "Change --depth, --prompt-tokens or --generate-tokens.");
  }
  prompt_start_ = depth;
  prompt_end_ = known_ = depth + prompt + encoded;
  last_position_ = prompt_end_ + generate - 1;

  const int64_t vocabulary = methods_[0].vocabulary();
  tokens_ = seeded_tokens(static_cast<uint64_t>(job_["seed"].int_or(0)), depth + prompt, vocabulary);
  for (size_t i = 0; i < given.size(); ++i) {
    const int64_t token = tokens_[static_cast<size_t>(depth) + i] = given[i].as_int();
    if (token >= 0 && token < vocabulary) continue;
    throw Failure(
        "token " + std::to_string(token) + " is not in a vocabulary of " + std::to_string(vocabulary),
        "Use the model's own tokenizer.");
  }
  encoded_start_ = depth + std::clamp<int64_t>(request["encoder_at"].int_or(0), 0, prompt);
  encoded_end_ = encoded_start_ + encoded;
  tokens_.insert(tokens_.begin() + encoded_start_, static_cast<size_t>(encoded), 0);
  const int64_t padding = methods_.front().most_tokens() + methods_.back().most_tokens() +
                          (embedding_ ? embedding_->most_tokens() : 0);
  tokens_.resize(static_cast<size_t>(last_position_ + padding + 1));
}

Generator::Call Generator::call_at(int64_t position) {
  const bool decoding = position >= prompt_end_;
  const int64_t goal = decoding ? position + 1 : position < prompt_start_ ? prompt_start_ : prompt_end_;
  TokenMethod* method = decoding ? &methods_.back() : &methods_.front();
  // Padding would hide the logits that count, so what is left of a static chunk goes to the other method.
  const int64_t needed = method->has_cache() ? goal - position : goal;
  const bool needs_whole_chunk = !method->is_dynamic() && !method->gives_every_row();
  if (chunk_limit_ == 1 || (needs_whole_chunk && std::min(needed, chunk_limit_) < method->most_tokens())) {
    method = &methods_.back();
  }
  const int64_t most = method->most_tokens();
  if (!method->has_cache()) return {method, 0, method->is_dynamic() ? goal : most, goal};
  const int64_t end = std::min(goal, position + std::min(most, chunk_limit_));
  if (method->is_dynamic()) return {method, position, end - position, end};
  return {method, std::min(position, context_ - most), most, end};  // padding may not pass the cache's end
}

int64_t Generator::prefill_calls() {
  int64_t calls = 0;
  for (int64_t position = prompt_start_; position < prompt_end_; position = call_at(position).end) ++calls;
  return calls;
}

void Generator::set_inputs() {
  call_ = call_at(position_);
  if (!embedding_) call_.method->set_inputs(tokens_.data() + call_.start, call_.count, call_.start);
}

// Embedding the tokens is the model's work, so it counts as a part of the call.
void Generator::execute() {
  if (embedding_) embed();
  call_.method->execute();
}

void Generator::embed() {
  const int64_t end = call_.start + call_.count;
  for (int64_t at = call_.start, count = 0; at < end; at += count) {
    if (at >= encoded_start_ && at < encoded_end_) {
      count = std::min(end, encoded_end_) - at;
      const Tensor& encoded = encoder_->method().get_output(0).toTensor();
      call_.method->copy_embeddings(encoded, at - encoded_start_, count, at - call_.start);
      continue;
    }
    const int64_t most = embedding_->most_tokens();
    const bool before_encoded = at < encoded_start_ && encoder_tokens() > 0;
    count = std::min(most, (before_encoded ? std::min(end, encoded_start_) : end) - at);
    embedding_->set_inputs(tokens_.data() + at, embedding_->is_dynamic() ? count : most, at);
    embedding_->execute();
    call_.method->copy_embeddings(embedding_->output(), 0, count, at - call_.start);
  }
  call_.method->set_embeddings(call_.count, call_.start);
}

void Generator::rewind_to_prompt() {
  if (position_ > prompt_start_) rewind(language_model(job_)["ring"].bool_or(false) ? 0 : prompt_start_);
  run_to(prompt_start_);
}

void Generator::advance() {
  position_ = call_.end;
  if (position_ < prompt_end_) return;
  tokens_[static_cast<size_t>(position_)] = call_.method->best_token(call_.end - 1 - call_.start);
  known_ = std::max(known_, position_ + 1);
}

void Generator::run_to(int64_t position) {
  while (position_ < position) {
    set_inputs();
    execute();
    advance();
  }
}

Json Generator::describe_logits(const std::string& file) const {
  return call_.method->describe_logits(job_, call_.end - 1 - call_.start, file);
}

std::vector<int64_t> Generator::generated() const {
  return {tokens_.begin() + prompt_end_, tokens_.begin() + known_};
}

Json Generator::describe_inputs() const {
  Hash hash;
  hash.add(
      {reinterpret_cast<const char*>(tokens_.data()), static_cast<size_t>(prompt_end_) * sizeof(int64_t)});
  if (encoder_) hash.add(encoder_->inputs_hash());
  const std::vector<int64_t> shape{1, prompt_end_ - prompt_start_ - encoder_tokens()};
  const Json prompt = Json::object({{"dtype", "int64"}, {"shape", shape}});
  return Json::object({{"inputs", Json::array().push(prompt)}, {"inputs_hash", hash.digits()}});
}

}  // namespace ptebench
