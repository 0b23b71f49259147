#include "memory/runtime_hooks.h"

#include <cstring>
#include <iterator>

#include "memory/recorder.h"
#include "memory/thread_state.h"

namespace ptebench::memory {
namespace {

namespace et = executorch::runtime;

constexpr int64_t kCallEntry = 1;

Recorder& recorder() {
  return Recorder::instance();
}

Source source_of(et::DataLoader::SegmentInfo::Type type) {
  using Type = et::DataLoader::SegmentInfo::Type;
  if (type == Type::Program) return Source::ProgramSegment;
  return type == Type::Backend ? Source::BackendSegment : Source::ConstantSegment;
}

class RecordingLoader : public et::DataLoader {
 public:
  RecordingLoader(ModelHooks::Loader inner, Kind kind, uint8_t file, et::AllocatorID id)
      : inner_(std::move(inner)), kind_(kind), file_(file), id_(id) {}

  et::Result<et::FreeableBuffer> load(size_t offset, size_t size, const SegmentInfo& info) const override {
    // The runtime has no hook for a delegate's initialisation, but loads its blob just before.
    if (info.segment_type == SegmentInfo::Type::Backend) recorder().begin_delegate_init();
    recorder().allocator_used(id_, size, file_, offset);
    const SourceScope scope(source_of(info.segment_type));
    auto buffer = inner_->load(offset, size, info);
    if (recorder().watches_allocations() || !buffer.ok() || size == 0) return buffer;
    return declared(std::move(*buffer));
  }

  et::Error load_into(size_t offset, size_t size, const SegmentInfo& info, void* buffer) const override {
    const SourceScope scope(source_of(info.segment_type));
    return inner_->load_into(offset, size, info, buffer);
  }

  et::Result<size_t> size() const override { return inner_->size(); }

 private:
  et::FreeableBuffer declared(et::FreeableBuffer buffer) const {
    auto* inner = new et::FreeableBuffer(std::move(buffer));
    recorder().declare(inner->data(), inner->size(), kind_);
    const auto release = [](void* context, void* data, size_t) {
      recorder().withdraw(data);
      delete static_cast<et::FreeableBuffer*>(context);
    };
    return et::FreeableBuffer(inner->data(), inner->size(), release, inner);
  }

  const ModelHooks::Loader inner_;
  const Kind kind_;
  const uint8_t file_;
  const et::AllocatorID id_;
};

}  // namespace

RecordingTracer::Entry RecordingTracer::start_profiling(const char* name, ChainID, DebugHandle) {
  Entry entry{};
  for (size_t call = 0; call < std::size(kCallNames); ++call) {
    if (std::strcmp(name, kCallNames[call]) != 0) continue;
    recorder().begin_call(static_cast<Call>(call), chain_id_, debug_handle_);
    entry.event_id = kCallEntry;
    break;
  }
  return entry;
}

void RecordingTracer::end_profiling(Entry entry) {
  if (entry.event_id == kCallEntry) recorder().end_call();
}

RecordingTracer::AllocatorID RecordingTracer::track_allocator(const char* name) {
  const Unrecorded own;
  allocators_.emplace_back(name);
  return static_cast<AllocatorID>(allocators_.size());
}

void RecordingTracer::track_allocation(AllocatorID allocator, size_t size) {
  recorder().allocator_used(allocator, size);
}

void* RecordingAllocator::allocate(size_t size, size_t alignment) {
  tracer_.track_allocation(id_, size);
  const SourceScope scope(source_);
  return MallocMemoryAllocator::allocate(size, alignment);
}

ModelHooks RuntimeHooks::for_model(const Job& job) {
  const Kind kind = job["load_mode"].string_or("read") == "mmap" ? Kind::MapFile : Kind::Allocate;
  const auto wrap_loader = [this, kind, file = uint8_t{0}](const std::string&,
                                                           ModelHooks::Loader loader) mutable {
    const Unrecorded own;
    return std::make_unique<RecordingLoader>(std::move(loader), kind, file++, program_data_);
  };
  return {&tracer_, &method_allocator_, &temp_allocator_, wrap_loader};
}

void RuntimeHooks::allocate_planned_memory(LoadedProgram& program) {
  const SourceScope scope(Source::PlannedArena);
  program.allocate_planned_memory();
  for (const Buffer& arena : program.planned_buffers()) {
    tracer_.track_allocation(planned_, arena.size());
    if (!recorder().watches_allocations()) recorder().declare(arena.data(), arena.size(), Kind::Allocate);
  }
}

}  // namespace ptebench::memory
