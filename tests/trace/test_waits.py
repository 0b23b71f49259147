"""Time lost to other processes is in no row. The traces and the scheduler's notes are synthetic."""

import pytest

from orchestrator.analysis.trace.facts import Facts
from orchestrator.analysis.trace.limits import roofline, share_limits
from orchestrator.analysis.trace.notes import caveats
from orchestrator.analysis.trace.recording import Recording
from orchestrator.analysis.trace.table import operator_table
from orchestrator.analysis.trace.tally import Tally
from orchestrator.formats.etdump import read_etdump
from orchestrator.report.sections.trace import top_operators
from tests.support.profile_helpers import Event, synthetic_etdump

MS, NOTE_NS = 1_000_000, 5_000
NAMES = ("Product #1", "Product #2", "Norm #1")


def ran(caller, helper=0, *, queued=0, helper_queued=0, asleep=0):
    """One call of an operator, in milliseconds."""
    return [int(value * MS) for value in (caller, helper, queued, helper_queued, asleep)]


def table(path, inferences, cores=1, *, with_notes=True):
    blocks, notes, totals, now = [], [], [0, 0, 0, 0], MS

    def note():
        nonlocal now
        totals[0] += NOTE_NS
        notes.append([now, now, now + NOTE_NS, *totals, 0])
        now += NOTE_NS

    for calls in inferences:
        note()
        first, start, events = now, now, []
        for name, (caller, helper, queued, helper_queued, asleep) in zip(NAMES, calls, strict=True):
            now += caller + queued + asleep
            totals[:] = map(sum, zip(totals, (caller, helper, queued, helper_queued), strict=True))
            events.append(Event(name, start, start := now, 0, True))
            note()
        events += [Event("DELEGATE_CALL", first, now, 0), Event("Method::execute", first, now)]
        blocks.append(("Execute", events))
    path.write_bytes(synthetic_etdump(*blocks))
    waits = {"cores": cores, "notes": notes} if with_notes else None
    tally = Tally([Recording(read_etdump(path), None, waits)], best_only=True)
    return operator_table(tally, Facts({"inner": {}}, {}, {}))


def times(profile):
    return pytest.approx([row["self_ms"] for row in profile["operators"][0]["children"]], abs=0.02)


def test_an_operator_that_is_held_up_in_every_call_keeps_its_own_time(tmp_path):
    inferences = [[ran(4, queued=12), ran(4, queued=9), ran(1)]] * 3
    profile = table(tmp_path / "etdump", inferences)
    assert times(profile) == [4, 4, 1] and profile["inference_ms"] == pytest.approx(9)
    assert times(table(tmp_path / "etdump", inferences, with_notes=False)) == [16, 13, 1]


def test_waiting_for_an_accelerator_is_the_operators_own_time(tmp_path):
    assert times(table(tmp_path / "etdump", [[ran(1, asleep=5, queued=3), ran(1), ran(1)]] * 3)) == [6, 1, 1]


def test_work_done_for_an_absent_thread_is_shared_out_among_like_operators(tmp_path):
    alone, together, norm = ran(4, helper_queued=4), ran(2.5, 2.5), ran(1, queued=6)
    waiting = ran(3, 1, asleep=6, helper_queued=8)
    inferences = [[together, alone, norm]] * 3 + [[alone, waiting, norm]] * 4
    assert times(table(tmp_path / "etdump", inferences, cores=2)) == [2.5, 2.5, 1]


def test_inferences_with_all_their_cores_replace_the_others(tmp_path):
    alone = [ran(4, helper_queued=4), ran(4, helper_queued=4), ran(1, helper_queued=1)]
    profile = table(tmp_path / "etdump", [alone] * 9 + [[ran(2, 2), ran(3, 3), ran(1.5)]] * 5, cores=2)
    assert times(profile) == [2, 3, 1.5] and profile["inferences"] == 5


def test_the_summary_shows_lost_time_and_judges_the_pace_by_the_clock(tmp_path):
    profile = table(tmp_path / "etdump", [[ran(4, queued=12), ran(4, queued=9), ran(1)]] * 3)
    profile |= {"elapsed_ms": 30, "lost_ms": 21, "estimated": False, "overhead_ci95": [1, 1]}
    [note] = caveats(profile, 1.0, 30, {"xnnpack_calls": []}, by_layer=True)
    assert "30.0 ms, of which 21.0 ms was lost to other processes" in note.replace("\xa0", " ")
    assert "2.00x the headline" in caveats(profile, 1.0, 15, {"xnnpack_calls": []}, by_layer=True)[1]
    assert "lost to other processes" in top_operators(profile, 3, "Top")[-1]


def test_like_results_share_one_best(tmp_path):
    def result(gflops, threads=1, device="phone"):
        profile = table(tmp_path / "etdump", [[ran(1), ran(1), ran(1)]])
        operand = {"dtype": "float32", "shape": [1]}
        work = {"flops": 20 * MS, "bytes": 1, "inputs": [operand] * 2, "outputs": [operand]}
        profile["operators"][0]["children"][0] |= work
        line = roofline(profile, {"flops_per_s": {"float32": gflops * 1e9}, "bytes_per_s": 1e9})
        return {"device": device, "profile": {"roofline": line | ({"threads": threads} if threads else {})}}

    results = [result(25), result(100), result(190, threads=2), result(50, device="pi"), result(40, None)]
    share_limits(results)
    lines = [one["profile"]["roofline"] for one in results]
    assert [line["gflops_per_s"]["float32"] for line in lines] == [100, 100, 190, 50, 40]
    assert lines[0]["operators"][0]["share_of_limit"] == pytest.approx(0.2)
