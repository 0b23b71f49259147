#pragma once

#include "core/job.h"

namespace ptebench {

// Hands each of the job's `backend_options`, {backend, key, value}, to its backend, if the runner has that.
void set_backend_options(const Job& job);

}  // namespace ptebench
