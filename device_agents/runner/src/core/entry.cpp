#include <cstdio>
#include <new>

#include "core/deadline.h"
#include "core/model_roles.h"
#include "core/pass.h"
#include "core/result.h"
#include "core/runtime.h"
#include "core/threads.h"
#include "os/clock.h"
#include "os/page_cache.h"
#include "os/process.h"
#include "ptebench_runner.h"

namespace ptebench {
namespace {

Json run_until_accepted(Pass pass, Job& job) {
  Json adapted;
  while (true) {
    try {
      Json measured = pass(job);
      measured.set("adapted", adapted.update(measured["adapted"]));
      return measured;
    } catch (const Retry& retry) {
      std::fprintf(stderr, "%s\nStarting over with %s\n", retry.what(), retry.changes().dump().c_str());
      job.adapt(retry.changes());
      adapted.update(retry.changes());
    }
  }
}

void prepare_mapped_files(const Job& job) {
  if (job["load_mode"].string_or("read") != "mmap" || job["leave_page_cache"].bool_or(false)) return;
  for (const std::string& role : model_roles(job)) cache_in_single_pages(job.file(role));
}

Json run_job(Job& job) {
  try {
    const int64_t started_ns = now_ns();
    job.enter_phase("start");
    const Deadline deadline(job);
    const Pass pass = find_pass(job["pass"].string_or("timing"));
    prepare_mapped_files(job);
    start_runtime(job);
    start_threads(job);
    Json result = ok_result(job);
    result.set("started_ns", started_ns).set("threads", thread_count()).set("cpus", allowed_cpus());
    result.update(run_until_accepted(pass, job));
    const int64_t of_child_ns = result["cpu_time_ns"].int_or(0);  // from a pass that starts a process
    result.set("cpu_time_ns", cpu_time_ns() + of_child_ns).set("thermal_state", thermal_state());
    result.set("rss_counts_code", rss_counts_code());
    job.enter_phase("done");
    return result.set("ended_ns", now_ns());
  } catch (const Failure& failure) {
    return error_result(job, failure);
  } catch (const std::bad_alloc&) {
    const Failure failure("the runner ran out of memory",
                          "Use a smaller or quantized model, or --load-mode mmap.");
    return error_result(job, failure).set("out_of_memory", true);
  } catch (const std::exception& error) {
    return error_result(job, Failure(std::string("the runtime threw an exception: ") + error.what()));
  }
}

}  // namespace
}  // namespace ptebench

int ptebench_run(const char* job_path) {
  using namespace ptebench;
  try {
    Job job(job_path);
    const Json result = run_job(job);
    const bool failed = !result["error"].is_null();
    if (failed) std::fprintf(stderr, "%s\n", result["error"].as_string().c_str());
    write_result(job, result);
    return failed ? 1 : 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
