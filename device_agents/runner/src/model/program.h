#pragma once

#include <executorch/runtime/executor/program.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "core/job.h"
#include "model/buffer.h"

namespace ptebench {

// What a pass may put between the runtime and the model. Whatever these point to must outlive the model.
struct ModelHooks {
  using Loader = std::unique_ptr<executorch::runtime::DataLoader>;

  executorch::runtime::EventTracer* tracer = nullptr;
  executorch::runtime::MemoryAllocator* method_allocator = nullptr;  // both default to malloc
  executorch::runtime::MemoryAllocator* temp_allocator = nullptr;
  std::function<Loader(const std::string& role, Loader loader)> wrap_loader;
};

// The methods to load. They share unplanned state of one name, and the arenas with these indices.
struct MethodChoice {
  std::vector<std::string> names;
  std::vector<size_t> shared_arenas = {};
};

// The job's files, and some of their methods with memory to run in. Every step throws Failure.
class LoadedProgram {
 public:
  using Method = executorch::runtime::Method;
  using Arena = executorch::runtime::Span<uint8_t>;

  LoadedProgram(const Job& job, MethodChoice choice, ModelHooks hooks = {});

  // The four steps below, in order. Each enters a phase, and the first three are timed.
  void load();
  void load_program();  // the .pte and any .ptd
  void allocate_planned_memory();
  void load_methods();
  void allocate_unplanned_state();

  // Keeps a copy of the state as it is now, for reset_state().
  void remember_state();
  void reset_state();

  Method& method(const std::string& name);
  const std::vector<Arena>& arenas_of(const Method& method) const;
  const std::vector<Buffer>& planned_buffers() const { return planned_; }

  // Result keys: the load times, pool_spin, weight_cache and xnnpack_timing.
  Json describe() const;

 private:
  struct Slot {
    std::string name;
    std::vector<Arena> arenas;
    std::optional<executorch::runtime::HierarchicalAllocator> planned_allocator;
    std::optional<executorch::runtime::MemoryManager> memory;
    std::optional<Method> method;
  };

  executorch::runtime::DataLoader* open(const std::string& role);
  void load_external_data();
  Arena arena_for(size_t index, size_t size);

  const Job& job_;
  const MethodChoice choice_;
  ModelHooks hooks_;

  // In the order of construction: each may point into those above it.
  std::vector<ModelHooks::Loader> loaders_;
  std::vector<std::unique_ptr<executorch::runtime::NamedDataMap>> data_maps_;
  std::optional<executorch::runtime::Program> program_;
  std::vector<Buffer> planned_;
  std::unique_ptr<executorch::runtime::MemoryAllocator> method_allocator_, temp_allocator_;
  std::map<std::string, Buffer> unplanned_state_;
  std::deque<Slot> slots_;
  std::vector<Buffer> initial_state_;

  int64_t program_load_ns_ = 0;
  int64_t method_load_ns_ = 0;
};

}  // namespace ptebench
