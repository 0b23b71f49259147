// The runner's one entry point, for a `main` or an app.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// Runs the job file and writes result.json beside it. Returns 0 when the job succeeded, 1 when the result
// holds an error, and 2 when there is no result. A missed deadline ends the process with status 124.
// Call it once in a process.
int ptebench_run(const char* job_path);

#ifdef __cplusplus
}
#endif
