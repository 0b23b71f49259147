// With this cache, XNNPACK packs a weight once, however many delegates and methods use it.
#pragma once

#include <optional>

namespace ptebench {

// For the methods that are loaded from now on. Does nothing in a runner without XNNPACK.
void set_weight_cache(bool is_on);

// As XNNPACK's backend itself reports it.
std::optional<bool> weight_cache_is_on();

}  // namespace ptebench
