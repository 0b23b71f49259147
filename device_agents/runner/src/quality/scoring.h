// Both run every sample of the job's `quality`, write kScoresFile, and return the result's keys.
// Where `reference` is "write", the model is its own reference, and leaves that in files named as their
// roles.
#pragma once

#include "core/job.h"

namespace ptebench {

Json score_outputs(const Job& job);
Json score_passages(const Job& job);

}  // namespace ptebench
