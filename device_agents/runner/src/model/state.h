#pragma once

#include <executorch/runtime/executor/method.h>

#include <vector>

#include "model/buffer.h"

namespace ptebench {

// Gives the method zeroed memory for the mutable buffers that its plan leaves to the caller.
std::vector<Buffer> allocate_mutable_buffers(executorch::runtime::Method& method);

}  // namespace ptebench
