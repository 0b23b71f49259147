// Why a method does not load, in the user's terms.
#pragma once

#include <executorch/runtime/executor/program.h>

#include "core/job.h"

namespace ptebench {

// Throws Failure when the program has no such method, or the method needs a backend that is not linked in.
executorch::runtime::MethodMeta find_runnable_method(const executorch::runtime::Program& program,
                                                     const std::string& name);

Failure method_load_failure(const Job& job, const std::string& name, executorch::runtime::Error error);

}  // namespace ptebench
