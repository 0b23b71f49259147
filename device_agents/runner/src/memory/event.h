// The records of memory_events.bin. orchestrator/analysis/memory/log.py reads them.
#pragma once

#include <cstdint>

namespace ptebench::memory {

// The first three create a block. Blocks are numbered from 0, in the order of the log.
enum class Kind : uint8_t {
  Allocate,
  MapAnonymous,
  MapFile,
  Release,    // detail: the block's number
  Phase,      // detail: a Phase; each inference starts with one
  CallBegin,  // detail: the instruction; address: the chain; source: a Call
  CallEnd,
  // detail: the id of the runtime's allocator that was asked for `size` bytes. For the model's data, source
  // is the number of its file, and address the offset there.
  AllocatorUse,
  DelegateInit,  // the next delegate starts to initialise
};

// Through what a block was asked for.
enum class Source : uint8_t {
  Direct,
  ProgramSegment,
  ConstantSegment,
  BackendSegment,
  PlannedArena,
  MethodAllocator,
  TempAllocator,
  Input,
  Sampled,  // all the heap that no other block accounts for, where allocations cannot be watched
  UnplannedState,
};

enum class Phase : uint8_t { ProgramLoad, MethodLoad, FirstInference, SteadyState, Finished };

enum class Call : uint8_t { Operator, Delegate, Jump, Move, Free };

// What the runtime calls each of them.
constexpr const char* kCallNames[] = {"OPERATOR_CALL", "DELEGATE_CALL", "JF_CALL", "MOVE_CALL", "FREE_CALL"};

// Android tags heap pointers in their top byte.
inline uint64_t address_of(const void* pointer) {
  return static_cast<uint64_t>(reinterpret_cast<uintptr_t>(pointer)) & 0x00ffffffffffffff;
}

struct Event {
  uint64_t time_ns;
  uint64_t address;
  uint64_t size;
  uint32_t detail;
  Kind kind;
  uint8_t source;
  uint16_t on_worker;
};
static_assert(sizeof(Event) == 32);

}  // namespace ptebench::memory
