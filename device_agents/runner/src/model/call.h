#pragma once

#include <memory>

#include "model/program.h"
#include "model/workload.h"

namespace ptebench {

// The job's method, on the same inputs every time. A refused inference throws Retry where other inputs, or
// fresh state, may help.
MethodChoice method_to_call(const Job& job);
std::unique_ptr<Workload> make_call(const Job& job, LoadedProgram& program);

}  // namespace ptebench
