#pragma once

#include <executorch/runtime/executor/program.h>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/job.h"
#include "model/buffer.h"

namespace ptebench {

class Inputs;

// What a pass may put between the runtime and the model. Whatever these point to must outlive the Model.
struct ModelHooks {
  using Loader = std::unique_ptr<executorch::runtime::DataLoader>;

  executorch::runtime::EventTracer* tracer = nullptr;
  executorch::runtime::MemoryAllocator* method_allocator = nullptr;  // both default to malloc
  executorch::runtime::MemoryAllocator* temp_allocator = nullptr;
  std::function<Loader(const std::string& role, Loader loader)> wrap_loader;
};

// The job's method, from its file to its outputs. Every step throws Failure.
class Model {
 public:
  explicit Model(const Job& job, ModelHooks hooks = {});
  ~Model();

  // The five steps below, in order. Each enters the phase of its own name, and the first three are timed.
  void load();
  void load_program();  // the .pte and any .ptd
  void allocate_planned_memory();
  void load_method();
  void allocate_unplanned_state();
  void create_inputs();  // and memory for unplanned outputs

  // One inference is set_inputs(), then execute(). Neither allocates or makes a system call of its own.
  void set_inputs();
  void execute();

  // Both, returning the nanoseconds of execute() alone.
  int64_t infer();

  // infer() in the phase "first_inference". Its time and its outputs go into describe().
  int64_t first_inference();

  // Result keys: the load times, first_inference_ns, inputs, inputs_hash and outputs.
  Json describe() const;

  executorch::runtime::Method& method() { return *method_; }
  const std::vector<Buffer>& planned_buffers() const { return planned_; }

 private:
  executorch::runtime::DataLoader* open(const std::string& role);
  void load_external_data();
  void reset_state();
  [[noreturn]] void fail_inference(executorch::runtime::Error error) const;

  const Job& job_;
  ModelHooks hooks_;
  const std::string method_name_;
  const int64_t reset_state_every_;

  // In the order of construction: each may point into those above it.
  std::vector<ModelHooks::Loader> loaders_;
  std::vector<std::unique_ptr<executorch::runtime::NamedDataMap>> data_maps_;
  std::optional<executorch::runtime::Program> program_;
  std::vector<Buffer> planned_;
  std::vector<executorch::runtime::Span<uint8_t>> planned_spans_;
  std::optional<executorch::runtime::HierarchicalAllocator> planned_allocator_;
  std::unique_ptr<executorch::runtime::MemoryAllocator> method_allocator_, temp_allocator_;
  std::optional<executorch::runtime::MemoryManager> memory_;
  std::vector<Buffer> unplanned_state_, unplanned_outputs_;
  std::optional<executorch::runtime::Method> method_;
  std::unique_ptr<Inputs> inputs_;
  std::vector<Buffer> initial_state_;

  int64_t inferences_ = 0;
  int64_t program_load_ns_ = 0;
  int64_t method_load_ns_ = 0;
  std::optional<int64_t> first_inference_ns_;
  Json outputs_;
};

}  // namespace ptebench
