#include "language/steps.h"

#include <utility>

#include "language/generator.h"
#include "model/outputs.h"
#include "tracing/attach_tracer.h"

namespace ptebench {
namespace {

namespace et = executorch::runtime;

enum class Kind { Prefill, Decode, Prompt, FirstToken };

Kind kind_of(const std::string& step) {
  if (step == "prefill") return Kind::Prefill;
  if (step == "decode") return Kind::Decode;
  if (step == "prompt" || step == "after_encoder") return Kind::Prompt;
  if (step == "first_token") return Kind::FirstToken;
  throw Failure("step is \"" + step + "\", which is no step of generation");
}

// Goes through one stretch of the sequence again and again.
class Steps final : public Workload {
 public:
  Steps(const Job& job, LoadedProgram& program)
      : job_(job),
        kind_(kind_of(job["step"].as_string())),
        generator_(job, job.spec(), program),
        start_(kind_ == Kind::Decode ? generator_.prompt_end() : generator_.prompt_start()),
        end_(kind_ == Kind::Decode ? generator_.last_position() : generator_.prompt_end()),
        first_(generator_.call_at(start_)) {
    if (start_ == end_) throw Failure("one token takes no decode step", "Give --generate-tokens 2 or more.");
    // A tracer knows an instruction only by its number, so it may see one method alone.
    for (const std::string& name : methods_to_generate(job).names) {
      if (name != first_.method->name()) attach_tracer(program.method(name), nullptr);
    }
  }

  et::Method& method() override { return first_.method->method(); }

  void set_inputs() override {
    settle();
    if (generator_.position() < start_) reach_start();
    if (generator_.position() >= end_ || !is_like_the_first(generator_.position())) generator_.rewind(start_);
    if (!is_whole_prompt()) generator_.set_inputs();
  }

  void execute() override {
    if (kind_ == Kind::FirstToken) generator_.encode();
    if (is_whole_prompt()) return generator_.run_to(end_);
    generator_.execute();
    unsettled_ = true;
  }

  void keep_outputs() override {
    settle();
    keep_first_logits();
  }

  Json describe() override {
    settle();
    const Json step = Json::object({{"name", job_["step"]},
                                    {"method", first_.method->name()},
                                    {"tokens", (is_whole_prompt() ? end_ : first_.end) - start_},
                                    {"calls", generator_.prefill_calls()}});
    Json described = generator_.describe_inputs().set("outputs", outputs_).set("step", step);
    if (kind_ == Kind::Decode && job_["save_outputs"].bool_or(false)) {
      attach_tracer(method(), nullptr);
      generator_.run_to(end_);
    }
    return kind_ == Kind::Prefill ? described : described.set("token_ids", generator_.generated());
  }

 private:
  bool is_whole_prompt() const { return kind_ == Kind::Prompt || kind_ == Kind::FirstToken; }

  // Choosing the token is no part of the call before it.
  void settle() {
    if (std::exchange(unsettled_, false)) generator_.advance();
  }

  // A tracer sees only the first call, in which delegates take their memory: there may be thousands.
  void reach_start() {
    generator_.run_to(1);
    et::EventTracer* const tracer = method().get_event_tracer();
    attach_tracer(method(), nullptr);
    generator_.run_to(start_);
    attach_tracer(method(), tracer);
    keep_first_logits();
  }

  bool is_like_the_first(int64_t position) {
    const Generator::Call call = generator_.call_at(position);
    return call.method == first_.method && call.end - position == first_.end - start_;
  }

  void keep_first_logits() {
    if (generator_.position() != generator_.prompt_end()) return;
    outputs_.push(generator_.describe_logits(output_file(job_, 0)));
  }

  const Job& job_;
  const Kind kind_;
  Generator generator_;
  const int64_t start_;
  const int64_t end_;
  const Generator::Call first_;
  bool unsettled_ = false;
  Json outputs_ = Json::array();
};

}  // namespace

std::unique_ptr<Workload> make_step(const Job& job, LoadedProgram& program) {
  return std::make_unique<Steps>(job, program);
}

}  // namespace ptebench
