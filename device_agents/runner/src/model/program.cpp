#include "model/program.h"

#include <executorch/extension/data_loader/file_data_loader.h>
#include <executorch/extension/data_loader/mmap_data_loader.h>
#include <executorch/extension/flat_tensor/flat_tensor_data_map.h>
#include <executorch/extension/memory_allocator/malloc_memory_allocator.h>
#include <executorch/extension/named_data_map/merged_data_map.h>

#include <algorithm>

#include "core/runtime.h"
#include "model/load_errors.h"
#include "model/state.h"
#include "os/clock.h"
#include "os/pool_spin.h"
#include "xnnpack/hooks.h"
#include "xnnpack/weight_cache.h"

namespace ptebench {
namespace {

namespace et = executorch::runtime;
namespace ext = executorch::extension;

template <typename T>
std::unique_ptr<T> own(et::Result<T> result, const std::string& what, const char* remedy = "") {
  if (!result.ok()) throw Failure(explain(what, result.error()), remedy);
  return std::make_unique<T>(std::move(*result));
}

}  // namespace

LoadedProgram::LoadedProgram(const Job& job, MethodChoice choice, ModelHooks hooks)
    : job_(job), choice_(std::move(choice)), hooks_(std::move(hooks)) {}

void LoadedProgram::load() {
  load_program();
  allocate_planned_memory();
  load_methods();
  allocate_unplanned_state();
}

et::DataLoader* LoadedProgram::open(const std::string& role) {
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

void LoadedProgram::load_program() {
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
void LoadedProgram::load_external_data() {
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

void LoadedProgram::allocate_planned_memory() {
  job_.enter_phase("allocate_planned_memory");
  const int64_t start = now_ns();
  for (const std::string& name : choice_.names) {
    const et::MethodMeta meta = find_runnable_method(*program_, name);
    Slot& slot = slots_.emplace_back();
    slot.name = name;
    for (size_t i = 0; i < meta.num_memory_planned_buffers(); ++i) {
      const auto size = meta.memory_planned_buffer_size(i);
      if (!size.ok())
        throw Failure(explain("the memory plan is damaged", size.error()), "Export the model again.");
      slot.arenas.push_back(arena_for(i, static_cast<size_t>(*size)));
    }
    slot.planned_allocator.emplace(et::Span<Arena>(slot.arenas.data(), slot.arenas.size()));
  }
  method_load_ns_ = now_ns() - start;
}

LoadedProgram::Arena LoadedProgram::arena_for(size_t index, size_t size) {
  const auto& shared = choice_.shared_arenas;
  if (slots_.size() == 1 || std::find(shared.begin(), shared.end(), index) == shared.end()) {
    return Arena(planned_.emplace_back(size).data(), size);
  }
  const std::vector<Arena>& first = slots_.front().arenas;
  if (index >= first.size() || first[index].size() != size) {
    throw Failure("the methods cannot share arena " + std::to_string(index) + ": its sizes differ");
  }
  return first[index];
}

void LoadedProgram::load_methods() {
  job_.enter_phase("load_method");
  const int64_t start = now_ns();
  method_allocator_ = std::make_unique<ext::MallocMemoryAllocator>();
  temp_allocator_ = std::make_unique<ext::MallocMemoryAllocator>();
  const et::NamedDataMap* data = data_maps_.empty() ? nullptr : data_maps_.back().get();
  for (Slot& slot : slots_) {
    slot.memory.emplace(hooks_.method_allocator ? hooks_.method_allocator : method_allocator_.get(),
                        &*slot.planned_allocator,
                        hooks_.temp_allocator ? hooks_.temp_allocator : temp_allocator_.get());
    auto method = program_->load_method(slot.name.c_str(), &*slot.memory, hooks_.tracer, data);
    if (!method.ok()) throw method_load_failure(job_, slot.name, method.error());
    slot.method.emplace(std::move(*method));
  }
  method_load_ns_ += now_ns() - start;
}

void LoadedProgram::allocate_unplanned_state() {
  job_.enter_phase("allocate_unplanned_state");
  for (Slot& slot : slots_) provide_mutable_buffers(*slot.method, unplanned_state_);
  take_logged_errors();  // what loading survived would only blur the cause of a failed inference
}

void LoadedProgram::remember_state() {
  for (const Buffer& buffer : planned_) {
    std::memcpy(initial_state_.emplace_back(buffer.size()).data(), buffer.data(), buffer.size());
  }
}

void LoadedProgram::reset_state() {
  for (size_t i = 0; i < planned_.size(); ++i) {
    std::memcpy(planned_[i].data(), initial_state_[i].data(), planned_[i].size());
  }
  for (const auto& [name, buffer] : unplanned_state_) std::memset(buffer.data(), 0, buffer.size());
}

et::Method& LoadedProgram::method(const std::string& name) {
  return *std::find_if(slots_.begin(), slots_.end(), [&](const Slot& slot) {
            return slot.name == name;
          })->method;
}

const std::vector<LoadedProgram::Arena>& LoadedProgram::arenas_of(const Method& method) const {
  const auto holds = [&](const Slot& slot) { return &*slot.method == &method; };
  return std::find_if(slots_.begin(), slots_.end(), holds)->arenas;
}

Json LoadedProgram::describe() const {
  Json described = Json::object({{"program_load_ns", program_load_ns_},
                                 {"method_load_ns", method_load_ns_},
                                 {"load_ns", program_load_ns_ + method_load_ns_}});
  described.set("pool_spin", spin_is_long() ? "long" : "short");
  for (const Slot& slot : slots_) {
    if (!slot.method->method_meta().uses_backend("XnnpackBackend")) continue;
    described.set("xnnpack_timing", xnnpack_timing_is_off() ? "off" : "on");
    if (const auto is_on = weight_cache_is_on()) described.set("weight_cache", *is_on ? "on" : "off");
  }
  return described;
}

}  // namespace ptebench
