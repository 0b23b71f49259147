#pragma once

#include <executorch/runtime/executor/method.h>

#include <vector>

#include "core/job.h"
#include "model/buffer.h"

namespace ptebench {

// Gives the method memory for the outputs that its plan leaves to the caller.
std::vector<Buffer> allocate_unplanned_outputs(executorch::runtime::Method& method);

// The result's `outputs`, as they are now. With the job's `save_outputs`, also writes each tensor to a file.
Json describe_outputs(const Job& job, const executorch::runtime::Method& method);

}  // namespace ptebench
