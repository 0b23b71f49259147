"""XNNPACK times its operators only in inferences that are traced. Its readings of the clock show it."""

import json
import subprocess
from pathlib import Path

import pytest
from cmake import CMAKE_BIN_DIR

from device_agents.build.wheel_runner import host_runner
from device_agents.contract import Monitor

RUNNER = Path(__file__).parents[2] / "device_agents/runner"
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
# A stand-in for an ExecuTorch built from source, whose XNNPACK is an archive.
STATIC_BUILD = {
    "CMakeLists.txt": """
cmake_minimum_required(VERSION 3.28)
project(static_build CXX)
add_library(xnnpack_backend STATIC xnnpack.cpp)
add_library(ptebench_core OBJECT ${RUNNER}/src/xnnpack/hooks.cpp ${RUNNER}/src/xnnpack/graph.cpp
  ${RUNNER}/src/core/json.cpp ${RUNNER}/src/os/process_linux.cpp ${RUNNER}/src/memory/os_linux.cpp)
target_include_directories(ptebench_core PUBLIC ${RUNNER}/src)
target_compile_definitions(ptebench_core PUBLIC PTEBENCH_HAS_TRACER=1)
target_link_libraries(ptebench_core PUBLIC xnnpack_backend)
add_executable(program main.cpp)
target_link_libraries(program PRIVATE ptebench_core)
include(${RUNNER}/cmake/extras/xnnpack_hooks.cmake)
""",
    "xnnpack.cpp": """
struct Runtime { bool other = true, timing; };
extern "C" int xnn_create_runtime_v4(void*, void*, void*, void*, unsigned flags, Runtime** made) {
  *made = new Runtime{true, (flags & 8) != 0};
  return 0;
}
extern "C" int xnn_get_runtime_profiling_info(Runtime* runtime) { return runtime->timing ? 0 : 3; }
""",
    "main.cpp": """
#include <cstdio>
#include "xnnpack/hooks.h"
extern "C" int xnn_create_runtime_v4(void*, void*, void*, void*, unsigned, bool**);
int main() {
  bool *plain, *traced;
  std::printf("%d ", ptebench::xnnpack_timing_is_off());
  xnn_create_runtime_v4(0, 0, 0, 0, 8, &plain);
  ptebench::XnnpackProbe timer(nullptr);
  xnn_create_runtime_v4(0, 0, 0, 0, 8, &traced);
  std::printf("%d %d %d ", ptebench::xnnpack_timing_is_off(), plain[1], traced[1]);
  timer.set(false);
  std::printf("%d %d", traced[0], traced[1]);
}
""",
}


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
    one_traced, _ = readings("trace", warmup=0, iterations=0, bundle=bundle, inner_operators=False)
    count, result = readings("trace", warmup=0, iterations=5, bundle=bundle, inner_operators=False)
    assert one_traced >= OPERATORS and count == (1 + 5) * one_traced
    assert result["xnnpack_timing"] == "off" and result["events_per_inference"] > OPERATORS


def test_the_runtimes_that_xnnpack_makes_for_itself_are_left_alone(run_job, zoo):
    assert run_job(zoo("quantized_delegate"), **{"pass": "trace"}).result["xnnpack_timing"] == "off"


def test_the_portable_runner_switches_it_on_a_phone(orchestrate, guest, zoo):
    flags = ("--device", "phone", "--passes", "timing,trace", "--launches", 1, "--iterations", 3, "--json")
    [result] = json.loads(orchestrate(zoo("twenty_operators"), *flags, env=guest.env).stdout)["results"]
    [call] = result["profile"]["operators"]
    assert result["xnnpack_timing"] == "off" and len(call["children"]) == OPERATORS


def test_a_model_without_xnnpack_says_nothing_of_it(run_job, zoo):
    assert "xnnpack_timing" not in run_job(zoo("mlp_portable")).result


def test_a_static_xnnpack_is_reached_through_the_linker(tmp_path):
    for name, text in STATIC_BUILD.items():
        (tmp_path / name).write_text(text)
    cmake = Path(CMAKE_BIN_DIR, "cmake")
    subprocess.run([cmake, "-B", "build", f"-DRUNNER={RUNNER}"], cwd=tmp_path, check=True)
    subprocess.run([cmake, "--build", "build"], cwd=tmp_path, check=True)
    off_at_first, off, plain, traced, other_flag, switched = subprocess.check_output(
        tmp_path / "build/program"
    ).split()
    assert (off_at_first, off) == (b"0", b"1")
    assert (plain, traced, switched, other_flag) == (b"0", b"1", b"0", b"1")
