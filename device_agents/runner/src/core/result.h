// The envelope of result.json.
#pragma once

#include "core/job.h"

namespace ptebench {

inline constexpr char kResultFile[] = "result.json";

Json ok_result(const Job& job);
Json error_result(const Job& job, const Failure& failure);
void write_result(const Job& job, const Json& result);

}  // namespace ptebench
