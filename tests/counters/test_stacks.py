"""Samples written here are synthetic; those from `samples` are recordings."""

import platform
import re
import shutil
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest

from orchestrator.analysis.stacks.flame_graph import flame_graph
from orchestrator.analysis.stacks.folding import fold, folded_text
from orchestrator.analysis.stacks.lost_callers import LOST, lost_share, mark_lost
from orchestrator.formats.stack_samples import Frame, Sample, read_samples
from tests.support.needs import unavailable

SVG = "{http://www.w3.org/2000/svg}"
STACKS = ("--passes", "stacks", "--threads", "1")
PERF_SCRIPT = """\
   71  12.000000500: cycles:u:
\t    7f10 [unknown] (/lib/libx.so)
\t    7f20 [unknown] (/lib/libx.so)
\t    7f30 _ZN2et6Method7executeEv (/a (copy)/runner (deleted))

   72  12.000002: cycles:u:      7f40 run(int; long) (/runner)
"""


@pytest.fixture
def perf():
    return shutil.which("perf") or unavailable("perf is not installed")


def artifact(tmp_path, result, name):
    return tmp_path / "run" / result["artifacts"][name]


def test_perf_script_is_folded_with_demangled_names(tmp_path):
    (tmp_path / "samples").write_text(PERF_SCRIPT)
    read = list(read_samples(tmp_path / "samples", "perf"))
    assert [(sample.time_ns, sample.event) for sample in read] == [
        (12_000_000_500, "cycles:u"),
        (12_000_002_000, "cycles:u"),
    ]
    assert folded_text(fold(read, main_thread=71)) == (
        "calling thread;et::Method::execute();[libx.so] 1\npool threads;run(int: long) 1\n"
    )


def test_stacks_that_break_off_are_set_apart_and_counted():
    whole = [
        "_start;__libc_start_main@@GLIBC_2.34;run",
        "start_thread;work",
        "[libc.so.6];[libpool.so]",
        "__start_thread;f",
    ]
    broken = ["memcpy", "[heap];gemm", "[libc.so.6]", "maintain;gemm"]
    marked = mark_lost(
        Counter({("thread", *stack.split(";")): 1 + 2 * (stack in whole) for stack in whole + broken})
    )
    assert [";".join(stack[2:]) for stack in marked if stack[1] == LOST] == broken
    assert lost_share(marked) == 0.25


def test_recorded_report_sample(samples):
    read = list(read_samples(samples / "simpleperf10-report-sample.txt", "simpleperf"))
    assert len(read) == 12
    assert (read[-1].time_ns, read[-1].thread, read[-1].event) == (1248737650841, 26, "cpu-clock")
    assert [frame.symbol for frame in read[-1].frames] == ["conv", "execute", "main", None]


def test_a_flame_graph_has_true_widths_and_keeps_names_as_text():
    hostile = '</text><script>&"\x1b'
    frames = [[Frame("a", ""), Frame("main", "")]] * 3 + [[Frame(hostile, ""), Frame("main", "")]]
    stacks = fold((Sample(frames=one) for one in frames), main_thread=0)
    svg = ElementTree.fromstring(flame_graph(stacks, hostile, ""))
    widths = {
        box.findtext(f"{SVG}title").partition(" (")[0]: float(box.find(f"{SVG}rect").get("width"))
        for box in svg.iter(f"{SVG}g")
    }
    assert widths["a"] == 3 * widths['</text><script>&"\\x1b'] == 0.75 * widths["main"]
    assert not list(svg.iter(f"{SVG}script"))


def test_perf_samples_steady_inference_alone(measure, perf, tmp_path):
    result = measure(*STACKS, "--time-budget", "0.3", "--warmup", "300")
    folded = artifact(tmp_path, result, "stacks").read_text()
    assert sum(int(line.rpartition(" ")[2]) for line in folded.splitlines()) == result["stacks"]["samples"]
    assert "Method::execute" in folded and "_ZN" not in folded
    assert result["stacks"]["lost_callers_share"] < 0.02
    assert "warm_up" not in folded and "load_method" not in folded
    recording = artifact(tmp_path, result, "stack_recording")
    assert recording.read_bytes().startswith(b"PERFILE2")
    # With a shell under it, perf loses the C library's callers in every second launch.
    mapped = subprocess.check_output(
        [perf, "script", "-i", recording, "--show-task-events", "-G", "-F", "tid"], text=True
    )
    assert re.findall(r"COMM exec: (\S+):", mapped) == ["ptebench-runner"]
    assert "warm_up" in recording.with_name("samples.txt").read_text()
    assert ElementTree.parse(artifact(tmp_path, result, "flame_graph")).getroot().tag == f"{SVG}svg"


@pytest.mark.parametrize("threads", ["1", "2"])
def test_samples_inside_xnnpack_are_named_by_operator_and_layer(measure, perf, zoo, tmp_path, threads):
    result = measure(zoo("one_heavy_layer"), "--passes=stacks", f"--threads={threads}", "--time-budget=0.5")
    shares = {row["function"]: row["self_share"] for row in result["stacks"]["top"]}
    inside = {name: share for name, share in shares.items() if "xnnpack" in name.lower()}
    hottest = max(inside, key=inside.get)
    assert re.fullmatch(r"XNNPACK: Fully Connected .* in heavy", hottest)
    assert inside[hottest] > 0.7 * sum(inside.values())
    folded = artifact(tmp_path, result, "stacks").read_text()
    assert f"xnn_invoke_runtime;{hottest} " in folded


def test_the_stretch_ends_where_the_marks_run_out(run_job, zoo):
    ran = run_job(zoo("one_heavy_layer"), **{"pass": "steady"}, operator_marks=10, iterations=20).result
    [call] = ran["steady"]["marks"]["calls"]
    assert ran["steady"]["inferences"] == 10 // (len(call["names"]) + 1) + 1


def test_stacks_that_outgrow_the_copy_are_recorded_again(measure, perf, program_on_path):
    if platform.machine() == "aarch64":
        pytest.skip("perf follows frame pointers here, and copies no stack")
    copies_little = (
        f'for word; do shift; set -- "$@" "$(echo "$word" | sed s/,8192$/,256/)"; done\nexec {perf} "$@"'
    )
    result = measure(*STACKS, "--time-budget", "0.2", env=program_on_path("perf", copies_little))
    assert "stacks-001" in result["artifacts"]["stack_recording"]
    assert result["stacks"]["lost_callers_share"] < 0.05


def test_cycles_that_never_sample_give_way_to_the_clock(measure, perf, program_on_path):
    never_samples = (
        f'for word; do shift; set -- "$@" "$(echo "$word" | sed s/^cycles:/dummy:/)"; done\nexec {perf} "$@"'
    )
    result = measure(*STACKS, "--time-budget", "0.2", env=program_on_path("perf", never_samples))
    assert result["stacks"]["event"] == "cpu-clock"
    assert "stacks-001" in result["artifacts"]["stack_recording"]


def test_a_profiler_that_cannot_record_leaves_a_reason(measure, program_on_path):
    result = measure(*STACKS, env=program_on_path("perf", "echo No permission. >&2; exit 255"))
    assert result["stacks"] is None and "No permission." in result["unmeasured"]["stacks"]
    assert "stacks_unavailable" in [warning["code"] for warning in result["warnings"]]


def test_a_phone_without_cycles_is_sampled_on_the_clock(measure, guest, zoo, tmp_path):
    guest.phone.run("setprop lab.simpleperf.no_pmu 1")
    try:
        options = ("--device", "phone", "--time-budget", "0.1")
        result = measure(zoo("mlp_portable"), *STACKS, *options, env=guest.env)
    finally:
        guest.phone.run("setprop lab.simpleperf.no_pmu ''")
    assert (result["stacks"]["tool"], result["stacks"]["event"]) == ("simpleperf", "cpu-clock")
    assert "executorch::runtime::Method::execute()" in artifact(tmp_path, result, "stacks").read_text()
    assert guest.phone.run("getprop security.perf_harden").stdout.strip() == "1"
