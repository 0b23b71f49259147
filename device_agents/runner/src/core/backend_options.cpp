#include "core/backend_options.h"

#include <executorch/runtime/backend/interface.h>

#include "core/runtime.h"

namespace ptebench {

void set_backend_options(const Job& job) {
  for (const Json& asked : job["backend_options"].items()) {
    const std::string& backend = asked["backend"].as_string();
    const std::string& key = asked["key"].as_string();
    if (!executorch::runtime::get_backend_class(backend.c_str())) continue;
    executorch::runtime::BackendOption option{};
    key.copy(option.key, sizeof(option.key) - 1);
    option.value = static_cast<int>(asked["value"].int_or(0));
    const auto error = executorch::runtime::set_option(backend.c_str(), {&option, 1});
    if (error != executorch::runtime::Error::Ok) {
      throw Failure(explain("cannot set " + key + " of " + backend, error), "Try another --executorch.");
    }
  }
}

}  // namespace ptebench
