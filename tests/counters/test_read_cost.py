"""Counts that the cost of reading hides. The run is real, and its counts are synthetic."""

import json
import shutil

import pytest

from orchestrator.catalogue.events import parse_event
from orchestrator.pipeline.documents import analyse
from orchestrator.readings.runner_counts import runner_figure
from tests.report.test_schema import check
from tests.support.profile_helpers import slices
from tests.support.synthetic_launches import as_if_measured, codes, stored_launch

pytestmark = pytest.mark.xdist_group("profile")
CLOCK = "task-clock"


@pytest.fixture
def counted(profiled, tmp_path):
    def reanalyse(per_inference, read_cost, operators=()):
        run = shutil.copytree(profiled.path, tmp_path / "run")
        [path] = run.glob("cases/*/raw/counters-*/result.json")
        reported = json.loads(path.read_bytes())
        if CLOCK not in reported["counts"]:
            pytest.skip(f"no counters here: {reported['refused']}")
        reported["counts"][CLOCK] = {"per_inference": per_inference, "read_cost": read_cost}
        for row, count in zip(reported["operators"], operators, strict=False):
            row["counts"][CLOCK] = [count]
        for row in reported["inner_operators"]:
            row["counts"][CLOCK] = [-1]
        path.write_text(json.dumps({**reported, "fault": None}))
        document = analyse(as_if_measured(run))
        check(document)
        return document["results"][0]

    return reanalyse


def test_an_inference_with_nothing_left_is_null(counted):
    result = counted([27928, 13569, -7431, -2975, -1380], [2295, 2752, 15657, 10721, 9039])
    assert (result["status"], result["counters"][CLOCK]) == ("ok", None)
    assert "--threads 1" in result["unmeasured"][f"counters.{CLOCK}"]


@pytest.mark.parametrize(("count", "is_warned_of"), [(142, True), (90_000, False)])
def test_a_count_below_the_cost_of_reading_has_a_warning(counted, count, is_warned_of):
    result = counted([count], [9000])
    assert (result["counters"][CLOCK], "counter_imprecise" in codes(result)) == (count, is_warned_of)


def test_counts_reach_the_table_and_the_trace_and_hidden_ones_are_null(counted, tmp_path):
    result = counted([90_000], [2000], operators=[500, -30, 0, 700, 40, -8])
    rows, by_type = result["profile"]["operators"], result["profile"]["by_type"]
    shown = [500, None, None, 700, 40, None]
    assert [row["counters"][CLOCK] for row in rows] == shown
    assert {child["counters"][CLOCK] for child in rows[0]["children"]} == {None}
    sums = {row["name"]: row["counters"][CLOCK] for row in by_type if row["counters"]}
    assert [sums[row["name"]] for row in rows[:3]] == [1200, 40, None]
    assert "too little" in result["unmeasured"][f"profile.operators.counters.{CLOCK}"]
    events = slices(tmp_path / "run" / result["artifacts"]["trace"])
    calls = [event for event in events if event["cat"] in ("kernel", "delegate")]
    assert [event["args"].get(CLOCK) for event in calls[-6:]] == shown


@pytest.mark.parametrize(
    ("event", "samples", "read_cost", "expected"),
    [
        ("page-faults", [0, -1, 0], [0, 1, 0], 0),
        ("cache-misses", [0, 0, 3], [0, 0, 0], 0),
        ("cache-misses", [0, -2, 3], [9, 9, 9], None),
        ("cycles", [-5, -2, 3], [90, 90, 90], None),
        (CLOCK, [0, 0, 0], [0, 0, 0], None),
    ],
)
def test_a_count_is_zero_only_where_the_event_can_be_absent(tmp_path, event, samples, read_cost, expected):
    counts = {event: {"per_inference": samples, "read_cost": read_cost}}
    reported = {"source": "perf_event", "refused": {}, "counts": counts, "fault": None, "operators": None}
    figure = runner_figure(stored_launch(tmp_path, "counters", reported), parse_event(event), "linux")
    assert getattr(figure, "per_inference", None) == expected
