#pragma once

#include <executorch/runtime/executor/method.h>

namespace ptebench {

// Gives a loaded method another tracer, or none. Traced and untraced inferences can then take turns on the
// same weights and buffers, which a second copy of the method would not allow.
void attach_tracer(executorch::runtime::Method& method, executorch::runtime::EventTracer* tracer);

}  // namespace ptebench
