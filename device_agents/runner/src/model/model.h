#pragma once

#include <memory>
#include <optional>

#include "model/program.h"
#include "model/workload.h"

namespace ptebench {

// What a pass measures: the job's program, and its workload. That is a language model's `step` if the job
// names one, and otherwise a call of its method. Every function throws Failure.
class Model {
 public:
  explicit Model(const Job& job, ModelHooks hooks = {});

  // The steps of program().load(), and then create_inputs().
  void load();
  LoadedProgram& program() { return program_; }
  void create_inputs();  // and memory for unplanned outputs

  // One inference is set_inputs(), then execute(). After the first, neither allocates or makes a system call
  // of its own.
  void set_inputs() { workload_->set_inputs(); }
  void execute() { workload_->execute(); }

  // Both, returning the nanoseconds of execute() alone.
  int64_t infer();

  // infer() in the phase "first_inference". Its time and its outputs go into describe().
  int64_t first_inference();

  // Result keys: the program's, the workload's and first_inference_ns. Only once the measuring is over.
  Json describe();

  executorch::runtime::Method& method() { return workload_->method(); }

 private:
  const Job& job_;
  const bool generates_;
  LoadedProgram program_;
  std::unique_ptr<Workload> workload_;
  std::optional<int64_t> first_inference_ns_;
};

}  // namespace ptebench
