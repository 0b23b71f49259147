// ExecuTorch's platform layer: its clock, its log and its aborts.
#pragma once

#include <executorch/runtime/core/error.h>

#include <string>
#include <vector>

#include "core/job.h"

namespace ptebench {

// Afterwards a tick of the runtime is a nanosecond of now_ns(), and an abort leaves a result with its cause.
// The kernels and backends that the job names are loaded, outside every pass's measurement.
void start_runtime(const Job& job);

// The errors that the runtime has logged since the last call. A build without logging has none.
std::vector<std::string> take_logged_errors();

// "WHAT: the error's name (what the runtime logged)".
std::string explain(const std::string& what, executorch::runtime::Error error,
                    const std::vector<std::string>& logged = take_logged_errors());

}  // namespace ptebench
