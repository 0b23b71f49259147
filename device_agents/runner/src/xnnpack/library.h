// The parts of xnnpack.h that the runner needs. The SDK ships no such header.
#pragma once

#include <dlfcn.h>

#include <cstddef>

namespace ptebench::xnnpack {

constexpr int kSuccess = 0;
constexpr int kInvalidState = 3;

enum Question { kOperatorCount, kOperatorNames, kOperatorMicroseconds };

// XNNPACK's own xnn_get_runtime_profiling_info, past the hook.
int ask(void* runtime, int question, size_t room, void* answer, size_t* needed);

// Null unless XNNPACK is a shared library that has it.
template <typename Function>
Function* find(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace ptebench::xnnpack
