#include "core/result.h"

#include <unistd.h>

#include "core/files.h"
#include "os/clock.h"
#include "os/cpus.h"

namespace ptebench {
namespace {

// Taken at both ends of a launch, to show whether the system slept or held cores back meanwhile.
Json system_state() {
  return Json::object({{"suspended_ns", suspended_ns()}, {"parked_cpus", parked_cpus()}});
}

}  // namespace

Json ok_result(const Job& job) {
  return Json::object({{"id", job["id"]},
                       {"pass", job["pass"]},
                       {"status", "ok"},
                       {"error", nullptr},
                       {"remedy", nullptr},
                       {"pid", getpid()},
                       {"at_start", system_state()}});
}

Json error_result(const Job& job, const Failure& failure) {
  Json result = ok_result(job);
  result.set("status", "error").set("error", failure.what());
  if (!failure.remedy().empty()) result.set("remedy", failure.remedy());
  return result;
}

void write_result(const Job& job, const Json& result) {
  write_file_atomically(job.output_path(kResultFile),
                        Json(result).set("at_end", system_state()).dump() + "\n");
}

}  // namespace ptebench
