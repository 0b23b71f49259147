#pragma once

#include <string>
#include <vector>

#include "core/job.h"

namespace ptebench {

// Those of the job's files that hold the model: the .pte and any .ptd.
inline std::vector<std::string> model_roles(const Job& job) {
  std::vector<std::string> roles;
  for (const Json::Member& file : job["files"].members()) {
    if (file.key == "model" || file.key.rfind("data", 0) == 0) roles.push_back(file.key);
  }
  return roles;
}

}  // namespace ptebench
