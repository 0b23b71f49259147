#pragma once

#include <executorch/runtime/executor/method.h>

#include <vector>

#include "core/job.h"
#include "model/buffer.h"

namespace ptebench {

// Gives the method memory for the outputs that its plan leaves to the caller.
std::vector<Buffer> allocate_unplanned_outputs(executorch::runtime::Method& method);

// An entry of the result's `outputs`. A tensor is also written to `file`, unless that is empty.
Json describe_output(const Job& job, const executorch::runtime::EValue& value, const std::string& file);

// Where the job's `save_outputs` wants an output. Empty if it wants none.
std::string output_file(const Job& job, size_t index);

// {nan, inf}: how many of each the method's outputs hold now.
Json count_non_finite(const executorch::runtime::Method& method);

}  // namespace ptebench
