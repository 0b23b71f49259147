// How often to run: the job's counts, or else as many as its time budget allows.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "core/job.h"

namespace ptebench {

// Runs one inference and returns its duration in nanoseconds.
using Step = std::function<int64_t()>;

// `warmup` steps, or else a fifth of `budget_s`: none, when the first inference alone took the whole budget.
std::vector<int64_t> warm_up(const Job& job, int64_t first_inference_ns, const Step& step);

// `iterations` steps, or else the rest of `budget_s`, between `min_iterations` and `max_iterations`.
std::vector<int64_t> measure(const Job& job, const Step& step);

// The most steps that measure() will take, for a pass that sets memory aside beforehand.
int64_t most_iterations(const Job& job);

}  // namespace ptebench
