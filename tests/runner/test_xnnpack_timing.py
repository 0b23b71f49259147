"""XNNPACK times its operators only in inferences that are traced. Its readings of the clock show it."""

import subprocess

import pytest

from device_agents.build.wheel_runner import host_runner
from device_agents.contract import Monitor

OPERATORS = 20
CLOCK_COUNTER = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <dlfcn.h>

static long readings;

int clock_gettime(clockid_t clock, struct timespec* time) {
  Dl_info caller;
  if (dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "backend_xnnpack")) ++readings;
  return syscall(SYS_clock_gettime, clock, time);
}

__attribute__((destructor)) static void report(void) {
  FILE* file = fopen(getenv("READINGS"), "w");
  fprintf(file, "%ld", readings);
  fclose(file);
}
"""


@pytest.fixture
def readings(run_job, zoo, tmp_path, monkeypatch):
    """How often XNNPACK reads the clock in a job, and the job's result."""
    model, library = zoo("twenty_operators"), tmp_path / "clock_counter.so"
    command = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-xc", "-", "-o", library]
    subprocess.run(command, input=CLOCK_COUNTER, text=True, check=True)

    def count(name, **keys):
        with monkeypatch.context() as patch:
            patch.setenv("LD_PRELOAD", str(library))
            patch.setenv("READINGS", str(tmp_path / "readings"))
            result = run_job(model, **{"pass": name}, **keys).result
        return int((tmp_path / "readings").read_text()), result

    return count


@pytest.mark.parametrize("name", ["timing", "steady", "memory"])
def test_a_pass_without_a_trace_runs_untimed(readings, name):
    count, result = readings(name)
    assert (count, result["xnnpack_timing"]) == (0, "off")


@pytest.mark.parametrize("version", ["1.5.1", "1.6.0"])
def test_the_trace_pass_times_only_the_traced_inference_of_a_pair(readings, version):
    bundle = host_runner(version, Monitor())
    one_traced, _ = readings("trace", warmup=0, iterations=0, bundle=bundle)
    count, result = readings("trace", warmup=0, iterations=5, bundle=bundle)
    assert one_traced >= OPERATORS and count == (1 + 5) * one_traced
    assert result["xnnpack_timing"] == "off" and result["events_per_inference"] > OPERATORS


def test_the_runtimes_that_xnnpack_makes_for_itself_are_left_alone(run_job, zoo):
    assert run_job(zoo("quantized_delegate"), **{"pass": "trace"}).result["xnnpack_timing"] == "off"


def test_a_model_without_xnnpack_says_nothing_of_it(run_job, zoo):
    assert "xnnpack_timing" not in run_job(zoo("mlp_portable")).result
