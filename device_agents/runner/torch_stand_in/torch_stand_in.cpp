// Stands in for torch, which the wheel's LLM kernels link. As they load, they also register twins of
// themselves with torch's dispatcher: here that does nothing. The kernels themselves never call torch.
#include <executorch/runtime/platform/assert.h>

#include <optional>
#include <string>
#include <vector>

#include "torch_symbols.h"  // written by build/torch_stand_in.py, from the wheel's own library

// Laid out as c10::FunctionSchema, since the caller moves and destroys it.
struct FunctionSchema {
  std::string name, overload_name;
  std::vector<char> arguments, returns;
  bool is_vararg, is_varret;
  std::optional<char> alias_kind;
};

// Every torch::Library there is static, so it starts as zeros, which its inline destructor accepts.
void construct_library() __asm__(TORCH_LIBRARY_CONSTRUCTOR);
void construct_library() {}

void destroy_function() __asm__(TORCH_FUNCTION_DESTRUCTOR);
void destroy_function() {}

void* define(void* library) __asm__(TORCH_LIBRARY_DEF);
void* define(void* library) {
  return library;
}

void* implement(void* library) __asm__(TORCH_LIBRARY_IMPL);
void* implement(void* library) {
  return library;
}

FunctionSchema parse_schema() __asm__(TORCH_PARSE_SCHEMA);
FunctionSchema parse_schema() {
  return {};
}

FunctionSchema infer_schema() __asm__(TORCH_INFER_SCHEMA);
FunctionSchema infer_schema() {
  return {};
}

// Only its address is used.
char undefined_tensor __asm__(TORCH_UNDEFINED_TENSOR) = 0;

// macOS binds every import at load, so the rest must exist too.
#define NEVER_CALLED(index, symbol)                                                                   \
  void never_called_##index() __asm__(symbol);                                                        \
  void never_called_##index() {                                                                       \
    ET_CHECK_MSG(false, "its LLM kernels call torch, so choose another --executorch. They called %s", \
                 symbol);                                                                             \
  }
TORCH_OTHER_FUNCTIONS(NEVER_CALLED)
