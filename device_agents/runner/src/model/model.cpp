#include "model/model.h"

#include <executorch/extension/data_loader/file_data_loader.h>
#include <executorch/extension/data_loader/mmap_data_loader.h>
#include <executorch/extension/flat_tensor/flat_tensor_data_map.h>
#include <executorch/extension/memory_allocator/malloc_memory_allocator.h>
#include <executorch/extension/named_data_map/merged_data_map.h>

#include "core/runtime.h"
#include "model/inputs.h"
#include "model/load_errors.h"
#include "model/outputs.h"
#include "model/state.h"
#include "os/clock.h"

namespace ptebench {
namespace {

namespace et = executorch::runtime;
namespace ext = executorch::extension;

template <typename T>
std::unique_ptr<T> own(et::Result<T> result, const std::string& what, const char* remedy = "") {
  if (!result.ok()) throw Failure(explain(what, result.error()), remedy);
  return std::make_unique<T>(std::move(*result));
}

void copy_buffers(const std::vector<Buffer>& from, const std::vector<Buffer>& to) {
  for (size_t i = 0; i < from.size(); ++i) std::memcpy(to[i].data(), from[i].data(), from[i].size());
}

}  // namespace

Model::Model(const Job& job, ModelHooks hooks)
    : job_(job),
      hooks_(std::move(hooks)),
      method_name_(job["method"].string_or("forward")),
      reset_state_every_(job["reset_state_every"].int_or(0)) {}

Model::~Model() = default;

void Model::load() {
  load_program();
  allocate_planned_memory();
  load_method();
  allocate_unplanned_state();
  create_inputs();
}

et::DataLoader* Model::open(const std::string& role) {
  const std::string path = job_.file(role);
  const std::string mode = job_["load_mode"].string_or("read");
  ModelHooks::Loader loader;
  if (mode == "read") {
    loader = own(ext::FileDataLoader::from(path.c_str()), "cannot open " + path);
  } else if (mode == "mmap") {
    const auto unlocked = ext::MmapDataLoader::MlockConfig::NoMlock;
    loader = own(ext::MmapDataLoader::from(path.c_str(), unlocked), "cannot map " + path);
  } else {
    throw Failure("load_mode is \"" + mode + "\", not read or mmap");
  }
  if (hooks_.wrap_loader) loader = hooks_.wrap_loader(role, std::move(loader));
  return loaders_.emplace_back(std::move(loader)).get();
}

void Model::load_program() {
  job_.enter_phase("load_program");
  const int64_t start = now_ns();
  auto program = et::Program::load(open("model"));
  if (!program.ok()) {
    if (program.error() == et::Error::MemoryAllocationFailed) throw std::bad_alloc();
    throw Failure(explain("cannot load the model", program.error()),
                  "Export it again, or choose an --executorch at least as new as the one that exported it.");
  }
  program_.emplace(std::move(*program));
  load_external_data();
  program_load_ns_ = now_ns() - start;
}

// Leaves the map that holds everything last.
void Model::load_external_data() {
  std::vector<const et::NamedDataMap*> maps;
  for (const Json::Member& file : job_["files"].members()) {
    if (file.key.rfind("data", 0) != 0) continue;
    data_maps_.push_back(own(ext::FlatTensorDataMap::load(open(file.key)), "cannot load the .ptd file",
                             "Put the .ptd from the same export beside the model."));
    maps.push_back(data_maps_.back().get());
  }
  if (maps.size() > 1) {
    data_maps_.push_back(own(ext::merged_data_map::MergedDataMap::load({maps.data(), maps.size()}),
                             "cannot use the .ptd files together", "Keep only this model's beside it."));
  }
}

void Model::allocate_planned_memory() {
  job_.enter_phase("allocate_planned_memory");
  const int64_t start = now_ns();
  const et::MethodMeta meta = find_runnable_method(*program_, method_name_);
  for (size_t i = 0; i < meta.num_memory_planned_buffers(); ++i) {
    const auto size = meta.memory_planned_buffer_size(i);
    if (!size.ok())
      throw Failure(explain("the memory plan is damaged", size.error()), "Export the model again.");
    const Buffer& buffer = planned_.emplace_back(static_cast<size_t>(*size));
    planned_spans_.emplace_back(buffer.data(), buffer.size());
  }
  planned_allocator_.emplace(et::Span<et::Span<uint8_t>>(planned_spans_.data(), planned_spans_.size()));
  method_load_ns_ = now_ns() - start;
}

void Model::load_method() {
  job_.enter_phase("load_method");
  const int64_t start = now_ns();
  method_allocator_ = std::make_unique<ext::MallocMemoryAllocator>();
  temp_allocator_ = std::make_unique<ext::MallocMemoryAllocator>();
  memory_.emplace(hooks_.method_allocator ? hooks_.method_allocator : method_allocator_.get(),
                  &*planned_allocator_,
                  hooks_.temp_allocator ? hooks_.temp_allocator : temp_allocator_.get());
  const et::NamedDataMap* data = data_maps_.empty() ? nullptr : data_maps_.back().get();
  auto method = program_->load_method(method_name_.c_str(), &*memory_, hooks_.tracer, data);
  if (!method.ok()) throw method_load_failure(job_, method_name_, method.error());
  method_.emplace(std::move(*method));
  method_load_ns_ += now_ns() - start;
}

void Model::allocate_unplanned_state() {
  job_.enter_phase("allocate_unplanned_state");
  unplanned_state_ = allocate_mutable_buffers(*method_);
}

void Model::create_inputs() {
  job_.enter_phase("create_inputs");
  unplanned_outputs_ = allocate_unplanned_outputs(*method_);
  inputs_ = std::make_unique<Inputs>(job_, *method_);
  if (reset_state_every_ > 0) {
    for (const Buffer& buffer : planned_) initial_state_.emplace_back(buffer.size());
    copy_buffers(planned_, initial_state_);
  }
  take_logged_errors();  // what loading survived would only blur the cause of a failed inference
}

void Model::reset_state() {
  copy_buffers(initial_state_, planned_);
  for (const Buffer& buffer : unplanned_state_) std::memset(buffer.data(), 0, buffer.size());
}

void Model::set_inputs() {
  if (reset_state_every_ > 0 && inferences_ % reset_state_every_ == 0) reset_state();
  inputs_->restore();
}

void Model::execute() {
  const et::Error error = method_->execute();
  if (error != et::Error::Ok) fail_inference(error);
  ++inferences_;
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
  outputs_ = describe_outputs(job_, *method_);
  return *first_inference_ns_;
}

void Model::fail_inference(et::Error error) const {
  if (error == et::Error::MemoryAllocationFailed) throw std::bad_alloc();
  const std::string message = explain("inference " + std::to_string(inferences_ + 1) + " failed", error);
  const Failure failure(
      message, inputs_->has_generated_tensors()
                   ? "If the model needs particular values or shapes, give it real ones with --inputs."
                   : "Check that the inputs suit the model.");
  if (inferences_ == 0) {
    const Json changes = inputs_->other_integers(job_);
    if (!changes.is_null()) throw Retry(failure, changes);
  }
  // The same inputs passed before, so the state has run out, as a cache that keeps its own position does.
  if (inferences_ > 0 && reset_state_every_ == 0) {
    throw Retry(failure, Json::object({{"reset_state_every", inferences_}}));
  }
  throw failure;
}

Json Model::describe() const {
  return Json::object({{"program_load_ns", program_load_ns_},
                       {"method_load_ns", method_load_ns_},
                       {"load_ns", program_load_ns_ + method_load_ns_},
                       {"first_inference_ns", first_inference_ns_},
                       {"inputs", inputs_->describe()},
                       {"inputs_hash", inputs_->hash()},
                       {"outputs", outputs_}});
}

}  // namespace ptebench
