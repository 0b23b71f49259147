#include "model/call.h"

#include "core/runtime.h"
#include "model/aborts.h"
#include "model/inputs.h"
#include "model/outputs.h"

namespace ptebench {
namespace {

namespace et = executorch::runtime;

class Call final : public Workload {
 public:
  Call(const Job& job, LoadedProgram& program)
      : job_(job),
        program_(program),
        method_(program.method(method_to_call(job).names[0])),
        unplanned_outputs_(allocate_unplanned_outputs(method_)),
        inputs_(job, method_),
        other_integers_(inputs_.other_integers(job)),
        reset_state_every_(job["reset_state_every"].int_or(0)) {
    if (reset_state_every_ > 0) program.remember_state();
  }

  et::Method& method() override { return method_; }

  void set_inputs() override {
    if (reset_state_every_ > 0 && inferences_ % reset_state_every_ == 0) program_.reset_state();
    inputs_.restore();
  }

  void execute() override {
    const et::Error error = may_try_other_integers() ? execute_surviving_abort(method_) : method_.execute();
    if (error != et::Error::Ok) fail(error);
    ++inferences_;
  }

  void keep_outputs() override {
    outputs_ = Json::array();
    for (size_t i = 0; i < method_.outputs_size(); ++i) {
      outputs_.push(describe_output(job_, method_.get_output(i), output_file(job_, i)));
    }
  }

  Json describe() override {
    return Json::object(
        {{"inputs", inputs_.describe()}, {"inputs_hash", inputs_.hash()}, {"outputs", outputs_}});
  }

 private:
  bool may_try_other_integers() const { return inferences_ == 0 && !other_integers_.is_null(); }

  [[noreturn]] void fail(et::Error error) const {
    if (error == et::Error::MemoryAllocationFailed) throw std::bad_alloc();
    const std::string message = explain("inference " + std::to_string(inferences_ + 1) + " failed", error);
    const Failure failure(
        message, inputs_.has_generated_tensors()
                     ? "If the model needs particular values or shapes, give it real ones with --inputs."
                     : "Check that the inputs suit the model.");
    if (may_try_other_integers()) throw Retry(failure, other_integers_);
    // The same inputs passed before, so the state has run out, as a cache that keeps its own position does.
    if (inferences_ > 0 && reset_state_every_ == 0) {
      throw Retry(failure, Json::object({{"reset_state_every", inferences_}}));
    }
    throw failure;
  }

  const Job& job_;
  LoadedProgram& program_;
  et::Method& method_;
  const std::vector<Buffer> unplanned_outputs_;
  Inputs inputs_;
  const Json other_integers_;
  const int64_t reset_state_every_;
  int64_t inferences_ = 0;
  Json outputs_;
};

}  // namespace

MethodChoice method_to_call(const Job& job) {
  return {{job["method"].string_or("forward")}};
}

std::unique_ptr<Workload> make_call(const Job& job, LoadedProgram& program) {
  return std::make_unique<Call>(job, program);
}

}  // namespace ptebench
