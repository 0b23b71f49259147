"""Rows written here are synthetic; those from `samples` are recordings."""

import pytest

from device_agents.profilers.stat import STAT_FILE
from orchestrator.catalogue.events import parse_event
from orchestrator.formats.simpleperf_stat import StatCount, parse_stat
from orchestrator.readings.simpleperf_counts import simpleperf_figure
from tests.support.fake_simpleperf import per_inference
from tests.support.synthetic_launches import stored_launch

SEVEN = ("cpu-cycles", "instructions", "cache-references", "cache-misses", "branch-misses", "r1b", "r24")
UNDER_SIMPLEPERF = ("--passes", "counters", "--counter-source", "simpleperf", "--time-budget", "0.01")


@pytest.mark.parametrize(
    "ending", ["4.5,GHz,(100%),", ",(100%),", "4.5,GHz,", ",", "2.1,cycles per instruction,"]
)
def test_each_csv_layout(ending):
    output = f"Performance counter statistics,\n659,cpu-cycles:u,{ending}\n25.5(ms),task-clock,{ending}\n"
    assert parse_stat(output + "Total test time,1.46,seconds,\n") == {
        "cpu-cycles:u": StatCount(659, False),
        "task-clock": StatCount(25_500_000, False),
    }


def test_rows_per_core_add_up_and_generated_ones_do_not():
    output = "0,5,instructions:u,,(30%),\n7,6,instructions:u,,(70%),\n7,20,instructions,,(generated),\n"
    assert parse_stat(output) == {"instructions:u": StatCount(11, False)}


def test_all_seven_multiplexed_events_are_read_and_flagged():
    output = "".join(f"{count},{event},1.0,M/sec,(86%),\n" for count, event in enumerate(SEVEN))
    assert parse_stat(output) == {event: StatCount(count, True) for count, event in enumerate(SEVEN)}


@pytest.mark.parametrize(
    ("name", "rows", "event", "expected"),
    [
        ("simpleperf-stat-csv-old.csv", 2, "cpu-cycles", StatCount(6595722690, False)),
        ("simpleperf10-stat.csv", 3, "task-clock", StatCount(302432288, False)),
        ("simpleperf10-stat-child-failed.txt", 1, "task-clock", StatCount(1478459, False)),
        ("simpleperf-stat-text-old.txt", 6, "instructions", StatCount(510426028, False)),
        ("simpleperf-stat-text-new.txt", 8, "task-clock", StatCount(25274251, False)),
        ("simpleperf-stat-text-old-multiplexed.txt", 7, "cache-misses:k", StatCount(38447, True)),
        ("simpleperf-stat-text-new-multiplexed.txt", 7, "instructions", StatCount(0, True)),
        ("simpleperf-stat-text-old-per-core.txt", 1, "cpu-cycles", StatCount(113514729, False)),
        ("simpleperf-stat-text-new-per-core.txt", 1, "cpu-cycles", StatCount(123874613, False)),
    ],
)
def test_recorded_output(samples, name, rows, event, expected):
    counts = parse_stat((samples / name).read_text())
    assert (len(counts), counts[event]) == (rows, expected)


@pytest.mark.parametrize(
    ("device", "launches"),
    [({"old": False}, 4), ({"old": True}, 6), ({"old": False, "claimed": 6}, 6)],
    ids=["says-how-many", "shows-percentages", "only-warns"],
)
def test_events_beyond_the_pmu_are_split_and_loading_is_subtracted(
    measure, fake_simpleperf, tmp_path, device, launches
):
    events = ["cpu-cycles", "instructions", "cache-misses", "r1b"]
    asked = ",".join([*events, "bus-cycles"])
    result = measure(*UNDER_SIMPLEPERF, "--counters", asked, env=fake_simpleperf(counters=2, **device))
    assert {event: result["counters"][event] for event in events} == {
        event: per_inference(f"{event}:u") for event in events
    }
    assert result["counters"]["bus-cycles"] is None
    assert "not supported" in result["unmeasured"]["counters.bus-cycles"]
    assert len(list(tmp_path.glob("run/cases/*/raw/counters-*"))) == launches


def test_an_event_multiplexed_even_alone_is_null(measure, fake_simpleperf):
    env = fake_simpleperf(old=True, counters=0.5)
    result = measure(*UNDER_SIMPLEPERF, "--counters", "instructions", env=env)
    assert result["counters"] == {"instructions": None}
    assert "multiplexed" in result["unmeasured"]["counters.instructions"]


@pytest.mark.parametrize(
    ("event", "row", "expected"),
    [("task-clock", "{}.5(ms),task-clock,,", None), ("page-faults", "{},page-faults:u,,", 0)],
)
def test_a_count_below_loadings_is_zero_only_for_a_rare_event(tmp_path, event, row, expected):
    reported = {"adapted": {}, "steady": {"inferences": 5}}
    launches = [stored_launch(tmp_path / name, "counters", reported) for name in ("baseline", "full")]
    for launch, count in zip(launches, (30, 29), strict=True):
        (launch.path / STAT_FILE).write_text(f"Performance counter statistics,\n{row.format(count)}\n")
    figure = simpleperf_figure(launches, {"installed": True, "refused": {}}, parse_event(event))
    assert getattr(figure, "per_inference", None) == expected
    assert expected == 0 or "noise in loading" in figure.reason


def test_a_killed_runner_fails_the_result_though_simpleperf_succeeds(measure, fake_simpleperf):
    env = fake_simpleperf(old=False, counters=6, kill=True)
    result = measure(*UNDER_SIMPLEPERF, "--counters", "instructions", "--warmup", "100000", env=env, status=1)
    assert "SIGKILL" in result["error"]
    assert result["counters"] == {"instructions": None}


def test_a_device_without_simpleperf_says_so(measure):
    result = measure(*UNDER_SIMPLEPERF)
    assert set(result["counters"].values()) == {None}
    assert "no simpleperf" in result["unmeasured"]["counters.cycles"]
