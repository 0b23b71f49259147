// How the two processes of a paired launch find each other.
#pragma once

#include "core/job.h"

namespace ptebench {

// Returns a connected socket, which reads as closed as soon as the other process ends, however it ends.
int meet_other_side(const Job& job);

Failure other_side_ended();

}  // namespace ptebench
