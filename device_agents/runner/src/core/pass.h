#pragma once

#include <string>

#include "core/job.h"

namespace ptebench {

// Measures, and returns the keys that it adds to result.json. The thread pool is ready and pinned.
// After a Retry it is called again in the same process, so it must leave nothing behind when it throws.
using Pass = Json (*)(const Job& job);

// Define one at namespace scope in the pass's own file.
struct PassRegistration {
  PassRegistration(const char* name, Pass pass);
};

Pass find_pass(const std::string& name);

}  // namespace ptebench
