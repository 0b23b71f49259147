#pragma once

#include <memory>

#include "model/program.h"
#include "model/workload.h"

namespace ptebench {

// The job's `step` of a real generation: a "prefill" call, a "decode" call, or the whole "prompt".
std::unique_ptr<Workload> make_step(const Job& job, LoadedProgram& program);

}  // namespace ptebench
