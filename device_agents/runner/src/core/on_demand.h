// Kernels and backends that the bundle carries but the runner does not link: see its on_demand.json.
#pragma once

#include "core/job.h"

namespace ptebench {

// Loads those that the job's `operators` and `backends` name. They register themselves.
void load_on_demand(const Job& job);

}  // namespace ptebench
