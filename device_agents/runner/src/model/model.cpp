#include "model/model.h"

#include "language/generator.h"
#include "language/steps.h"
#include "model/call.h"
#include "os/clock.h"

namespace ptebench {

Model::Model(const Job& job, ModelHooks hooks)
    : job_(job),
      generates_(!job["step"].is_null()),
      program_(job, generates_ ? methods_to_generate(job) : method_to_call(job), std::move(hooks)) {}

void Model::load() {
  program_.load();
  create_inputs();
}

void Model::create_inputs() {
  job_.enter_phase("create_inputs");
  workload_ = generates_ ? make_step(job_, program_) : make_call(job_, program_);
}

int64_t Model::infer() {
  set_inputs();
  const int64_t start = now_ns();
  execute();
  return now_ns() - start;
}

int64_t Model::first_inference() {
  job_.enter_phase("first_inference");
  first_inference_ns_ = infer();
  workload_->keep_outputs();
  return *first_inference_ns_;
}

Json Model::describe() {
  return program_.describe().set("first_inference_ns", first_inference_ns_).update(workload_->describe());
}

}  // namespace ptebench
