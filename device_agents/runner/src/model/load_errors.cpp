#include "model/load_errors.h"

#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/kernel/operator_registry.h>

#include <algorithm>

#include "core/runtime.h"

namespace ptebench {
namespace {

namespace et = executorch::runtime;
using Names = std::vector<std::string>;

void add_once(Names& names, const std::string& name) {
  if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
}

std::string join_names(const Names& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + name;
  return text.empty() ? "none" : text;
}

std::string backend_remedy(const std::string& backend) {
  const auto is = [&](const char* prefix) { return backend.rfind(prefix, 0) == 0; };
  if (is("Vulkan") || is("Qnn") || is("Neuropilot")) {
    return "On Android, build a runner against an ExecuTorch that has it (`orchestrate runner build --target "
           "android --executorch-prefix DIR`) and pass it with --runner; or export the model for XNNPACK.";
  }
  if (is("CoreML") || is("MPS") || is("MLX")) {
    return "It needs an iPhone or a Mac, and a runner that links it; or export the model for XNNPACK.";
  }
  return "Export the model for XNNPACK, or build a runner against an ExecuTorch that has the backend "
         "(`orchestrate runner build --executorch-prefix DIR`) and pass it with --runner.";
}

void check_backends(const et::MethodMeta& meta) {
  Names missing, linked;
  for (size_t i = 0; i < meta.num_backends(); ++i) {
    const auto name = meta.get_backend_name(i);
    if (name.ok() && !et::get_backend_class(*name)) add_once(missing, *name);
  }
  if (missing.empty()) return;
  for (size_t i = 0; i < et::get_num_registered_backends(); ++i) add_once(linked, *et::get_backend_name(i));
  throw Failure("the model needs the backend " + join_names(missing) + ", which this runner lacks (it has " +
                    join_names(linked) + ")",
                backend_remedy(missing.front()));
}

// The runtime names them only in its log, which a release build lacks, so the job lists the model's
// operators. The log still tells of one that has kernels, but none for these dtypes.
Names missing_operators(const Job& job, const Names& logged) {
  Names missing;
  const auto kernels = et::get_registered_kernels();
  for (const Json& name : job["operators"].items()) {
    const auto provides = [&](const et::Kernel& kernel) { return name.as_string() == kernel.name_; };
    if (std::none_of(kernels.begin(), kernels.end(), provides)) add_once(missing, name.as_string());
  }
  if (!missing.empty()) return missing;
  for (const std::string& line : logged) {
    if (line.rfind("Missing operator: [", 0) == 0) add_once(missing, line.substr(line.find("] ") + 2));
  }
  return missing;
}

}  // namespace

et::MethodMeta find_runnable_method(const et::Program& program, const std::string& name) {
  const auto meta = program.method_meta(name.c_str());
  if (meta.ok()) {
    check_backends(*meta);
    return *meta;
  }
  Names methods;
  for (size_t i = 0; i < program.num_methods(); ++i) {
    if (const auto method = program.get_method_name(i); method.ok()) methods.push_back(*method);
  }
  if (std::find(methods.begin(), methods.end(), name) != methods.end()) {
    throw Failure(explain("the method \"" + name + "\" is damaged", meta.error()), "Export the model again.");
  }
  throw Failure("the model has no method \"" + name + "\" (it has " + join_names(methods) + ")",
                "Choose one with --method.");
}

Failure method_load_failure(const Job& job, const std::string& name, et::Error error) {
  const Names logged = take_logged_errors();
  if (error == et::Error::OperatorMissing) {
    const Names missing = missing_operators(job, logged);
    return Failure(
        "this runner has no kernel for " + (missing.empty() ? "an operator" : join_names(missing)),
        "Export the model with it decomposed or delegated, try a newer --executorch, or build a runner "
        "against an ExecuTorch that has the kernel (`orchestrate runner build --executorch-prefix DIR`).");
  }
  if (error == et::Error::MemoryAllocationFailed && logged.empty()) throw std::bad_alloc();
  const auto mentions_data = [](const std::string& line) {
    return line.find("external_data_map") != line.npos || line.find("named data") != line.npos ||
           line.find("named_data_map") != line.npos;
  };
  const std::string message = explain("cannot load the method \"" + name + "\"", error, logged);
  if (error == et::Error::InvalidExternalData || error == et::Error::NotFound ||
      std::any_of(logged.begin(), logged.end(), mentions_data)) {
    return Failure(message,
                   "Its weights are in a .ptd file: put the one from the same export beside the model.");
  }
  return Failure(message, "Choose an --executorch at least as new as the one that exported the model.");
}

}  // namespace ptebench
