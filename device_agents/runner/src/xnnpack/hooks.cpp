#include "xnnpack/hooks.h"

#include <time.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <utility>

#include "os/process.h"
#include "xnnpack/library.h"

#ifdef PTEBENCH_STOP_XNNPACK_CLOCK
#include "xnnpack_clock.h"
#endif

#if defined(PTEBENCH_WRAP_XNNPACK) || defined(PTEBENCH_INTERPOSE_XNNPACK)
#define PTEBENCH_HOOKS_XNNPACK
#endif

namespace ptebench {
namespace {

using namespace xnnpack;

#ifdef PTEBENCH_INTERPOSE_XNNPACK
constexpr bool kCanListen = PTEBENCH_HAS_TRACER;
#else
constexpr bool kCanListen = false;
#endif

XnnpackProbe* probe = nullptr;
[[maybe_unused]] bool hook_was_called = false;
bool switch_is_missing = false;

#ifdef PTEBENCH_STOP_XNNPACK_CLOCK
[[gnu::constructor]] void stop_clock() {
  xnnpack_clock::stop_for(find<void>("xnn_invoke_runtime"));
}
void run_clock(bool is_running) {
  xnnpack_clock::set_running(is_running);
}
bool has_stepped_in() {
  return xnnpack_clock::was_reached();
}
#else
void run_clock(bool) {}
bool has_stepped_in() {
  return hook_was_called;
}
#endif

struct Invocation {
  XnnpackListener& listener;
  size_t readings = 0;
};
thread_local Invocation* invocation = nullptr;

std::vector<std::string> operator_names(void* runtime) {
  size_t size = 0;
  ask(runtime, kOperatorNames, 0, nullptr, &size);
  std::string text(size, '\0');
  ask(runtime, kOperatorNames, size, text.data(), &size);
  std::vector<std::string> names;
  std::map<std::string, int> counts;
  for (size_t start = 0; start < text.size(); start = text.find('\0', start) + 1) {
    const std::string name = text.c_str() + start;
    names.push_back(name + " #" + std::to_string(++counts[name]));
  }
  return names;
}

// XNNPACK's clock advanced by a microsecond at each reading, so its times count each operator's readings.
std::vector<size_t> last_readings(void* runtime, size_t operators) {
  std::vector<uint64_t> counts(operators);
  size_t size = operators * sizeof(uint64_t), reading = 0;
  std::vector<size_t> ends;
  if (ask(runtime, kOperatorMicroseconds, size, counts.data(), &size) != kSuccess) return ends;
  for (const uint64_t count : counts) ends.push_back(reading += count);
  return ends;
}

}  // namespace

bool xnnpack_timing_is_off() {
  return !PTEBENCH_HAS_TRACER || (has_stepped_in() && !switch_is_missing);
}

XnnpackProbe::XnnpackProbe(XnnpackListener* listener) : listener_(kCanListen ? listener : nullptr) {
  probe = this;
  run_clock(true);
}

XnnpackProbe::~XnnpackProbe() {
  probe = nullptr;
  run_clock(false);
}

void XnnpackProbe::set(bool timing) {
  timing_ = timing;
  run_clock(timing);
  for (auto& [handle, runtime] : runtimes_) *runtime.timing_flag = timing;
}

bool XnnpackProbe::leave_pool() {
  const auto has_pool = [](const auto& entry) { return entry.second.pool != nullptr; };
  if (!listener_ || switch_is_missing || !std::all_of(runtimes_.begin(), runtimes_.end(), has_pool))
    return false;
  for (auto& [handle, runtime] : runtimes_) *runtime.pool = nullptr;
  return true;
}

void XnnpackProbe::add(void* handle, void* subgraph, void* pool, unsigned char* timing_flag) {
  XnnpackRuntime& runtime = runtimes_[handle] = {};
  runtime.timing_flag = timing_flag;
  if (listener_) {
    void** const words = static_cast<void**>(handle);
    void** const end = words + block_size(handle) / sizeof(void*);
    if (pool && std::count(words, end, pool) == 1) runtime.pool = std::find(words, end, pool);
    runtime.names = operator_names(handle);
    if (listener_->wants_graphs()) runtime.graph = XnnpackGraph(handle, subgraph);
  }
  *timing_flag = timing_;
}

int XnnpackProbe::invoke(void* handle, int (*real)(void*)) {
  const auto found = listener_ && timing_ ? runtimes_.find(handle) : runtimes_.end();
  if (found == runtimes_.end()) return real(handle);
  Invocation own{*listener_};
  invocation = &own;
  const int status = real(handle);
  invocation = nullptr;
  XnnpackRuntime& runtime = found->second;
  if (status != kSuccess || runtime.names.empty()) return status;
  if (runtime.ends.empty()) runtime.ends = last_readings(handle, runtime.names.size());
  if (!runtime.ends.empty() && runtime.ends.back() + 1 == own.readings) {
    listener_->invoked(runtime);
  } else {
    confused_ = true;
  }
  return status;
}

}  // namespace ptebench

#ifndef PTEBENCH_HOOKS_XNNPACK

int ptebench::xnnpack::ask(void*, int, size_t, void*, size_t*) {
  return kInvalidState;
}

#else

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
#define REAL(Type, name) xnnpack::find<Type>(#name)
#endif

namespace ptebench {

int xnnpack::ask(void* runtime, int question, size_t room, void* answer, size_t* needed) {
  static GetProfilingInfo* const real = REAL(GetProfilingInfo, xnn_get_runtime_profiling_info);
  return real(runtime, question, room, answer, needed);
}

namespace {

constexpr uint32_t kBasicProfiling = 0x8;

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
  for (size_t i = 0, size = block_size(runtime); i < size; ++i) {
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
  const bool timed = probe && depth == 0 && (flags & kBasicProfiling);
  ++depth;
  const int status =
      real(subgraph, weights, workspace, pool, timed ? flags : flags & ~kBasicProfiling, runtime);
  --depth;
  hook_was_called = true;
  if (!timed || status != kSuccess) return status;
  if (unsigned char* flag = find_timing_flag(*runtime)) {
    probe->add(*runtime, subgraph, pool, flag);
  } else {
    switch_is_missing = true;
  }
  return status;
}

// A runtime that does not time has no operators to report, and an error would be logged at every call.
// Nor has one whose operators the probe reports.
extern "C" int HOOK(xnn_get_runtime_profiling_info)(void* runtime, int question, size_t room, void* answer,
                                                    size_t* needed) {
  if (!probe || !probe->reports(runtime)) {
    const int status = ask(runtime, question, room, answer, needed);
    if (status != kInvalidState) return status;
  }
  if (room > 0) std::memset(answer, 0, room);
  *needed = 0;
  return kSuccess;
}

#ifdef PTEBENCH_INTERPOSE_XNNPACK

extern "C" int xnn_invoke_runtime(void* runtime) {
  static auto* const real = find<int(void*)>("xnn_invoke_runtime");
  return probe ? probe->invoke(runtime, real) : real(runtime);
}

// Under another name, since C libraries differ in how they declare it.
int hooked_clock_gettime(clockid_t clock, timespec* now) __asm__("clock_gettime");

int hooked_clock_gettime(clockid_t clock, timespec* now) {
  static auto* const real = find<int(clockid_t, timespec*)>("clock_gettime");
  if (!invocation || clock != CLOCK_MONOTONIC) return real(clock, now);
  Invocation* const own = std::exchange(invocation, nullptr);  // the listener may read the clock too
  own->listener.take_reading(own->readings);
  *now = {0, static_cast<long>(++own->readings) * 1000};
  invocation = own;
  return 0;
}

#endif

}  // namespace ptebench

#endif
