#include "core/on_demand.h"

#include <dlfcn.h>
#include <executorch/runtime/platform/runtime.h>
#include <unistd.h>

#include <cstdlib>

#include "core/files.h"

namespace ptebench {
namespace {

// The kernels import a few functions that they never call and that an older libstdc++ lacks.
constexpr int kLoadFlags = RTLD_LAZY | RTLD_GLOBAL;

// Not from the process's own path, which in a portable bundle is the loader's.
std::string bundle_folder() {
  Dl_info runtime{};
  dladdr(reinterpret_cast<void*>(&executorch::runtime::runtime_init), &runtime);
  const std::string path = runtime.dli_fname ? runtime.dli_fname : "";
  return path.substr(0, path.rfind('/') + 1) + "../";
}

bool any_starts_with(const Json& names, const Json& starts) {
  for (const Json& name : names.items()) {
    for (const Json& start : starts.items()) {
      if (name.as_string().rfind(start.as_string(), 0) == 0) return true;
    }
  }
  return false;
}

void load_vendor_library(const Json& part) {
  const auto open = [&](const std::string& name, const std::string& path) {
    if (dlopen(path.c_str(), kLoadFlags)) return;
    throw Failure(part["name"].as_string() + " needs " + name + ", which did not load (" + dlerror() + ")",
                  part["remedy"].as_string());
  };
  const std::string& name = part["vendor_library"].as_string();
  const char* chosen = std::getenv(part["vendor_variable"].as_string().c_str());
  const std::string path = chosen && *chosen ? chosen : name;
  open(name, path);
  for (const Json& sibling : part["vendor_siblings"].items()) {
    open(sibling.as_string(), path.substr(0, path.rfind('/') + 1) + sibling.as_string());
  }
}

void load(const Json& part, const std::string& bundle) {
  if (!part["problem"].is_null()) throw Failure(part["problem"].as_string(), part["remedy"].as_string());
  if (!part["vendor_library"].is_null()) load_vendor_library(part);
  for (const Json& library : part["libraries"].items()) {
    if (dlopen((bundle + "lib/" + library.as_string()).c_str(), kLoadFlags)) continue;
    throw Failure("cannot load " + part["name"].as_string() + " (" + dlerror() + ")",
                  "Choose another --executorch, or build a runner against your own ExecuTorch "
                  "(`orchestrate runner build --executorch-prefix DIR`).");
  }
}

}  // namespace

void load_on_demand(const Job& job) {
  const std::string bundle = bundle_folder();
  const std::string listing = bundle + "on_demand.json";
  if (access(listing.c_str(), F_OK) != 0) return;  // a runner built from source links all that it has
  const Json parts = Json::parse(read_file(listing));
  for (const Json& part : parts.items()) {
    if (any_starts_with(job["operators"], part["operators"]) ||
        any_starts_with(job["backends"], part["backends"])) {
      load(part, bundle);
    }
  }
}

}  // namespace ptebench
