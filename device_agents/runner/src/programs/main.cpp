#include <cstdio>

#include "ptebench_runner.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: ptebench-runner JOB.json\n", stderr);
    return 2;
  }
  return ptebench_run(argv[1]);
}
