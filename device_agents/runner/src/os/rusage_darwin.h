#pragma once

#include <sys/resource.h>

// The iOS SDK has the function, but not libproc.h.
extern "C" int proc_pid_rusage(int pid, int flavor, rusage_info_t* buffer);
