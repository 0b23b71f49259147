#pragma once

#include <memory>

#include "model/program.h"
#include "model/workload.h"

namespace ptebench {

// The job's `step` of a real generation: a "prefill" call, a "decode" call, the whole "prompt", or the
// "first_token", which is the encoder and then the prompt. Beside that one, the prompt is "after_encoder".
std::unique_ptr<Workload> make_step(const Job& job, LoadedProgram& program);

}  // namespace ptebench
