#include "xnnpack/weight_cache.h"

#include <executorch/runtime/backend/interface.h>

#include "core/runtime.h"

namespace ptebench {
namespace {

constexpr char kXnnpackBackend[] = "XnnpackBackend";

executorch::runtime::BackendOption weight_cache_option(executorch::runtime::OptionValue value) {
  return {"weight_cache_enabled", value};
}

}  // namespace

void set_weight_cache(bool is_on) {
  if (!executorch::runtime::get_backend_class(kXnnpackBackend)) return;
  auto option = weight_cache_option(is_on);
  const auto error = executorch::runtime::set_option(kXnnpackBackend, {&option, 1});
  if (error != executorch::runtime::Error::Ok) {
    throw Failure(explain("cannot switch XNNPACK's weight cache", error), "Try another --executorch.");
  }
}

std::optional<bool> weight_cache_is_on() {
  auto option = weight_cache_option(0);  // a backend that does not know the key leaves the number there
  if (executorch::runtime::get_option(kXnnpackBackend, {&option, 1}) != executorch::runtime::Error::Ok)
    return {};
  const bool* is_on = std::get_if<bool>(&option.value);
  return is_on ? std::optional(*is_on) : std::nullopt;
}

}  // namespace ptebench
