// Tells the recorder what the ExecuTorch runtime is doing: which call runs, and what its allocators and its
// data loader are asked for.
#pragma once

#include <executorch/extension/memory_allocator/malloc_memory_allocator.h>

#include <string>
#include <vector>

#include "memory/event.h"
#include "model/program.h"
#include "tracing/silent_tracer.h"

namespace ptebench::memory {

class RecordingTracer : public SilentTracer {
 public:
  Entry start_profiling(const char* name, ChainID, DebugHandle) override;
  void end_profiling(Entry entry) override;
  AllocatorID track_allocator(const char* name) override;
  void track_allocation(AllocatorID allocator, size_t size) override;

  const std::vector<std::string>& allocators() const { return allocators_; }

 private:
  std::vector<std::string> allocators_;
};

class RecordingAllocator : public executorch::extension::MallocMemoryAllocator {
 public:
  RecordingAllocator(RecordingTracer& tracer, const char* name, Source source)
      : tracer_(tracer), id_(tracer.track_allocator(name)), source_(source) {}

  void* allocate(size_t size, size_t alignment) override;

 private:
  RecordingTracer& tracer_;
  const RecordingTracer::AllocatorID id_;
  const Source source_;
};

// Must outlive the model that it is given to.
class RuntimeHooks {
 public:
  ModelHooks for_model(const Job& job);

  // LoadedProgram::allocate_planned_memory, with the arenas reported.
  void allocate_planned_memory(LoadedProgram& program);

  const std::vector<std::string>& allocators() const { return tracer_.allocators(); }

 private:
  RecordingTracer tracer_;
  const RecordingTracer::AllocatorID program_data_ = tracer_.track_allocator("program data");
  const RecordingTracer::AllocatorID planned_ = tracer_.track_allocator("planned arenas");
  RecordingAllocator method_allocator_{tracer_, "method allocator", Source::MethodAllocator};
  RecordingAllocator temp_allocator_{tracer_, "temp allocator", Source::TempAllocator};
};

}  // namespace ptebench::memory
