"""Pairs of launches beside other work: what is allowed for, left out and shown."""

import json
import os
import subprocess
import sys

import pytest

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
    assert pair_ratio(base, new)[:3] == (pytest.approx(1.03), 8, 4)
    assert pair_ratio(new, base)[:3] == (pytest.approx(1 / 1.03), 8, 4)


def test_only_inferences_that_lost_alike_are_compared():
    """With one of two threads away, the allowance is a few percent too kind."""
    both, one = (1000, 0), (950, 850)
    assert pair_ratio(side(*[both, both, one] * 4), side(*[one, one, both] * 4)).ratio == pytest.approx(1)


def test_without_the_systems_word_the_fastest_of_a_turn_counts():
    base, new = ({**side(*[(own, 0), (9000, 0), (7000, 0)] * 4), "lost_ns": None} for own in (1000, 1100))
    assert pair_ratio(base, new).ratio == pytest.approx(1.1)


def compared(path, base, new, threads=(1, 1), told=True):
    """The verdict on latency of twelve like pairs. Each side is a list of milliseconds, as `side` takes."""

    def launches(samples, count):
        result = side(*[(own * 1e6, lost * 1e6) for own, lost in samples])
        result["lost_ns"] = result["lost_ns"] if told else None
        return [launch(result.pop("latency_ns"), threads=count, **result)] * 12

    sides = ((case(name), launches(*one)) for name, *one in zip("ab", (base, new), threads, strict=True))
    return analysed(path / "run", *sides, paired=True)["comparisons"][0]


@pytest.mark.parametrize("order", [1, -1])
def test_the_allowance_alone_gives_unlike_thread_counts_no_verdict(tmp_path, order):
    """Two threads gain nothing on a saturated host, and half of their time counts as lost."""
    sides = ([(1.17, 0)] * 12, [(0.64, 0.53)] * 12)[::order]
    latency = compared(tmp_path, *sides, threads=(1, 2)[::order])
    assert (latency["verdict"], latency["ratio"]) == ("inconclusive", pytest.approx(1))
    assert latency["new"]["value"] == pytest.approx(1.17)
    assert "by an estimate of that time" in latency["reason"]


def test_unlike_thread_counts_get_the_verdict_and_the_time_that_were_seen(tmp_path):
    latency = compared(tmp_path, [(2, 0)] * 12, [(1, 0.5)] * 12, threads=(1, 2))
    assert (latency["verdict"], latency["new"]["value"]) == ("faster", pytest.approx(1.5))


def test_an_exact_allowance_keeps_its_verdict_but_shows_no_time_that_was_never_seen(tmp_path):
    latency = compared(tmp_path, [(1, 0)] * 12, [(4, 12)] * 12)
    assert (latency["verdict"], latency["ratio"], latency["new"]["value"]) == ("slower", pytest.approx(4), 16)


@pytest.mark.parametrize(
    ("base", "new", "verdict"),
    [
        ([(1, 0), (1, 0), (1, 9)], [(1.01, 1)] * 3, "inconclusive"),
        ([(1, 0), (1, 0), (1, 9)], [(9, 9)] * 3, "slower"),
        ([(1, 0), (1, 0), (1, 9)], [(1, 9), (1, 0), (1, 0)], "same"),
        ([(1, 0)] * 3, [(1.1, 0)] * 3, "slower"),
    ],
)
def test_where_lost_time_is_not_told_a_busy_device_gives_no_verdict_that_it_explains(
    tmp_path, base, new, verdict
):
    latency = compared(tmp_path, base * 4, new * 4, told=False)
    assert latency["verdict"] == verdict
    assert ("seems busy" in (latency["reason"] or "")) == (verdict == "inconclusive")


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
    assert "rules out a change below -6.4% or above +6.5%, and a decision would take" in latency["reason"]
    assert 100 < latency["seconds_to_decide"] < 400


def test_the_runner_tells_the_time_that_a_busy_process_took(orchestrate, zoo, tmp_path):
    """The inferences are long, because between short ones the kernel may do all its switching."""
    core = min(os.sched_getaffinity(0))
    flags = ("--passes=timing", "--launches=2", "--iterations=12", f"--cpus={core}", "--out=run", "--json")
    with subprocess.Popen([sys.executable, "-c", SPIN, str(core)], stdin=subprocess.PIPE):
        done = orchestrate("ab", zoo("long_sines"), zoo("long_sines"), *flags, status=ANY_VERDICT)
    run = RunFolder.open(tmp_path / "run")
    results = [run.of(one).launches("timing")[0].result for one in run.plan.cases]
    lost, whole = (sum(sum(result[key]) for result in results) for key in ("lost_ns", "latency_ns"))
    assert 0 < whole - lost < sum(result["cpu_time_ns"] for result in results)
    assert lost > 0 < json.loads(done.stdout)["comparisons"][0]["samples"][0]
