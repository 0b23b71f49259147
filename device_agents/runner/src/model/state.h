#pragma once

#include <executorch/runtime/executor/method.h>

#include <map>
#include <string>

#include "model/buffer.h"

namespace ptebench {

// Gives the method memory for the mutable buffers that its plan leaves to the caller: what `buffers` has
// under their names, or else zeroed memory, which is added to it.
void provide_mutable_buffers(executorch::runtime::Method& method, std::map<std::string, Buffer>& buffers);

}  // namespace ptebench
