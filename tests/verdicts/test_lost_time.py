"""Pairs of launches beside other work: what is allowed for, left out and shown."""

import json
import os
import subprocess
import sys

import pytest

from orchestrator.readings.pairs import BY_SIZES, DESIGN_NOTE
from orchestrator.readings.rounds import pair_ratio
from orchestrator.report import markdown, terminal
from orchestrator.runfolder import RunFolder
from tests.support.command import ANY_VERDICT
from tests.support.synthetic_launches import analysed, case, launch

SPIN = """
import os, select, sys
os.sched_setaffinity(0, [int(sys.argv[1])])
while not select.select([0], [], [], 0)[0]:  # ends when its parent does
    pass
"""


def side(*samples):
    """Each sample is an inference's own time, and the time that other processes added to it."""
    times = {"latency_ns": [own + lost for own, lost in samples], "lost_ns": [lost for _, lost in samples]}
    return {**times, "turn_inferences": 3, "watched_inferences": 1}


def test_a_side_that_is_always_interrupted_is_judged_by_its_own_time():
    short, long = side(*[(1000, 0), (1000, 0), (1000, 12_000)] * 4), side(*[(4000, 12_000)] * 12)
    assert pair_ratio(short, long).ratio == pytest.approx(4)
    assert pair_ratio(long, short).ratio == pytest.approx(0.25)


def test_inferences_that_lost_their_core_are_left_out_whichever_side_they_favour():
    base = side(*[(1000, 0), (1300, 9000), (1000, 0)] * 4)
    new = side(*[(1030, 0), (1030, 0), (700, 9000)] * 4)
    assert pair_ratio(base, new) == (pytest.approx(1.03), 8, 4)
    assert pair_ratio(new, base) == (pytest.approx(1 / 1.03), 8, 4)


def test_only_inferences_that_lost_alike_are_compared():
    """With one of two threads away, the allowance is a few percent too kind."""
    both, one = (1000, 0), (950, 850)
    assert pair_ratio(side(*[both, both, one] * 4), side(*[one, one, both] * 4)).ratio == pytest.approx(1)


def test_without_the_systems_word_the_fastest_of_a_turn_counts():
    base, new = ({**side(*[(own, 0), (9000, 0), (7000, 0)] * 4), "lost_ns": None} for own in (1000, 1100))
    assert pair_ratio(base, new).ratio == pytest.approx(1.1)


@pytest.fixture
def drifting(tmp_path):
    """The device slows so much that the sides' own medians point against their ratio."""
    speeds = [(1, 1.1)] * 5 + [(3, 1.0)] * 2 + [(2, 2.2)] * 4
    base, new = ([launch([1e6 * pair[place]] * 6) for pair in speeds] for place in (0, 1))
    return analysed(tmp_path / "run", (case("a"), base), (case("b"), new), paired=True)


def test_before_and_after_give_the_ratio_and_the_medians_stay_beside_them(drifting, tmp_path):
    latency = drifting["comparisons"][0]
    assert latency["new"]["value"] / latency["base"]["value"] == pytest.approx(latency["ratio"]) == 1.1
    assert (latency["base"]["median"], latency["new"]["median"]) == (2, 1.1)
    for text in (terminal.render(drifting, tmp_path), markdown.render(drifting)):
        said = " ".join(text.replace("|", " ").split())
        assert "2.00 ms 2.20 ms +10.0%" in said
        assert "own median: latency 2.00 ms and 1.10 ms" in said


def test_an_inconclusive_verdict_says_what_it_excludes_and_how_long_a_decision_takes(tmp_path):
    base, new = (
        [launch([1e6 * (1 + swing * (-1) ** index)] * 6) for index in range(20)] for swing in (0, 0.05)
    )
    latency = analysed(tmp_path / "run", (case("a"), base), (case("b"), new), paired=True)["comparisons"][0]
    assert latency["verdict"] == "inconclusive"
    assert (
        "rules out a change below -5.0% or above +5.0%, and a decision would take about" in latency["reason"]
    )
    assert 100 < latency["seconds_to_decide"] < 400


def test_the_runner_tells_the_time_that_a_busy_process_took(orchestrate, zoo, tmp_path):
    """The inferences are long, because between short ones the kernel may do all its switching."""
    core = min(os.sched_getaffinity(0))
    flags = ("--passes=timing", "--launches=1", "--iterations=12", f"--cpus={core}", "--out=run", "--json")
    with subprocess.Popen([sys.executable, "-c", SPIN, str(core)], stdin=subprocess.PIPE):
        done = orchestrate("ab", zoo("long_sines"), zoo("long_sines"), *flags, status=ANY_VERDICT)
    run = RunFolder.open(tmp_path / "run")
    assert run.of(run.plan.cases[1]).note(DESIGN_NOTE)[BY_SIZES]
    results = [run.of(one).launches("timing")[0].result for one in run.plan.cases]
    lost, whole = (sum(sum(result[key]) for result in results) for key in ("lost_ns", "latency_ns"))
    assert 0 < whole - lost < sum(result["cpu_time_ns"] for result in results)
    assert lost > 0 < json.loads(done.stdout)["comparisons"][0]["samples"][0]
