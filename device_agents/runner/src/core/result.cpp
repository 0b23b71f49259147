#include "core/result.h"

#include <unistd.h>

#include "core/files.h"

namespace ptebench {

Json ok_result(const Job& job) {
  return Json::object({{"id", job["id"]},
                       {"pass", job["pass"]},
                       {"status", "ok"},
                       {"error", nullptr},
                       {"remedy", nullptr},
                       {"pid", getpid()}});
}

Json error_result(const Job& job, const Failure& failure) {
  Json result = ok_result(job);
  result.set("status", "error").set("error", failure.what());
  if (!failure.remedy().empty()) result.set("remedy", failure.remedy());
  return result;
}

void write_result(const Job& job, const Json& result) {
  write_file_atomically(job.output_path(kResultFile), result.dump() + "\n");
}

}  // namespace ptebench
