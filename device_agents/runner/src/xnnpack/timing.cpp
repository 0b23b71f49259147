#include "xnnpack/timing.h"

namespace ptebench {
namespace {

XnnpackTimer* timer = nullptr;
bool hook_was_called = false;
bool switch_is_missing = false;

}  // namespace

bool xnnpack_timing_is_off() {
  return !PTEBENCH_HAS_TRACER || (hook_was_called && !switch_is_missing);
}

XnnpackTimer::XnnpackTimer() {
  timer = this;
}

XnnpackTimer::~XnnpackTimer() {
  timer = nullptr;
}

void XnnpackTimer::set(bool timing) {
  for (unsigned char* flag : flags_) *flag = timing;
}

}  // namespace ptebench

#if defined(PTEBENCH_WRAP_XNNPACK) || defined(PTEBENCH_INTERPOSE_XNNPACK)

#include <dlfcn.h>
#include <malloc.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

// From xnnpack.h, which the SDK does not ship.
using CreateRuntime = int(void* subgraph, void* weights, void* workspace, void* pool, uint32_t flags,
                          void** runtime);
using GetProfilingInfo = int(void* runtime, int question, size_t room, void* answer, size_t* needed);

#ifdef PTEBENCH_WRAP_XNNPACK
extern "C" CreateRuntime __real_xnn_create_runtime_v4;
extern "C" GetProfilingInfo __real_xnn_get_runtime_profiling_info;
#define HOOK(name) __wrap_##name
#define REAL(Type, name) __real_##name
#else
#define HOOK(name) name
#define REAL(Type, name) reinterpret_cast<Type*>(dlsym(RTLD_NEXT, #name))
#endif

namespace ptebench {
namespace {

constexpr uint32_t kBasicProfiling = 0x8;
constexpr int kSuccess = 0;
constexpr int kInvalidState = 3;
constexpr int kOperatorCount = 0;

int ask(void* runtime, int question, size_t room, void* answer, size_t* needed) {
  static GetProfilingInfo* const real = REAL(GetProfilingInfo, xnn_get_runtime_profiling_info);
  return real(runtime, question, room, answer, needed);
}

// With no room for the answer, XNNPACK reads nothing of the runtime but its flag.
bool is_timing(void* runtime) {
  size_t needed = 0;
  return ask(runtime, kOperatorCount, 0, nullptr, &needed) != kInvalidState;
}

// XNNPACK has no call that changes the flag, and its place differs between versions. It is the one byte
// without which XNNPACK says that it is not timing.
unsigned char* find_timing_flag(void* runtime) {
  if (!is_timing(runtime)) return nullptr;
  auto* const bytes = static_cast<unsigned char*>(runtime);
  for (size_t i = 0, size = malloc_usable_size(runtime); i < size; ++i) {
    if (bytes[i] != 1) continue;
    bytes[i] = 0;
    const bool found = !is_timing(runtime);
    bytes[i] = 1;
    if (found) return bytes + i;
  }
  return nullptr;
}

}  // namespace

extern "C" int HOOK(xnn_create_runtime_v4)(void* subgraph, void* weights, void* workspace, void* pool,
                                           uint32_t flags, void** runtime) {
  static CreateRuntime* const real = REAL(CreateRuntime, xnn_create_runtime_v4);
  // While it optimizes a graph, XNNPACK makes short-lived runtimes of its own.
  static thread_local int depth = 0;
  const bool timed = timer && depth == 0 && (flags & kBasicProfiling);
  ++depth;
  const int status =
      real(subgraph, weights, workspace, pool, timed ? flags : flags & ~kBasicProfiling, runtime);
  --depth;
  hook_was_called = true;
  if (!timed || status != kSuccess) return status;
  if (unsigned char* flag = find_timing_flag(*runtime)) {
    timer->add(flag);
  } else {
    switch_is_missing = true;
  }
  return status;
}

// A runtime that does not time has no operators to report. An error would be logged at every call.
extern "C" int HOOK(xnn_get_runtime_profiling_info)(void* runtime, int question, size_t room, void* answer,
                                                    size_t* needed) {
  const int status = ask(runtime, question, room, answer, needed);
  if (status != kInvalidState) return status;
  if (room > 0) std::memset(answer, 0, room);
  *needed = 0;
  return kSuccess;
}

}  // namespace ptebench

#endif
