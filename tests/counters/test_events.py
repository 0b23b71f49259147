import pytest

from device_agents.errors import UsageError
from orchestrator.analysis.counters import derive
from orchestrator.catalogue.events import check_events, parse_event
from orchestrator.readings.simpleperf_counts import simpleperf_name


@pytest.mark.parametrize(
    ("text", "name", "kind", "config", "for_simpleperf"),
    [
        ("cpu-cycles", "cycles", 0, 0, "cpu-cycles:u"),
        ("instructions:u", "instructions", 0, 1, "instructions:u"),
        ("branches:k", "branch-instructions:k", 0, 4, "branch-instructions:k"),
        ("cycles:ku", "cycles:uk", 0, 0, "cpu-cycles"),
        ("frontend-stall-cycles", "stalled-cycles-frontend", 0, 7, "stalled-cycles-frontend:u"),
        ("backend-stall-cycles", "stalled-cycles-backend", 0, 8, "stalled-cycles-backend:u"),
        ("pagefaults", "page-faults", 1, 2, "page-faults:u"),
        ("task-clock", "task-clock", 1, 1, "task-clock"),
        ("cs", "context-switches", 1, 3, "context-switches"),
        ("l1-dcache-load-misses", "L1-dcache-load-misses", 3, 0x10000, "L1-dcache-load-misses:u"),
        ("dTLB-stores", "dTLB-stores", 3, 0x103, "dTLB-stores:u"),
        ("r001B", "r1b", 4, 0x1B, "r1b:u"),
        ("raw-bus-cycles", "raw-bus-cycles", 4, 0x1D, "raw-bus-cycles:u"),
        ("raw-stall-backend", "raw-stall-backend", 4, 0x24, "raw-stall-backend:u"),
        ("raw-l1d-cache-refill-wr", "raw-l1d-cache-refill-wr", 4, 0x43, "raw-l1d-cache-refill-wr:u"),
    ],
)
def test_names_of_perf_simpleperf_and_pytorch(text, name, kind, config, for_simpleperf):
    event = parse_event(text)
    assert (event.name, event.type, event.config) == (name, kind, config)
    assert simpleperf_name(event) == for_simpleperf


@pytest.mark.parametrize(
    "text", ["", "r", "rxyz", "r" + "1" * 17, "cycles:p", "cycles:", "task-clock:u", "cs:u"]
)
def test_what_cannot_be_counted_is_refused(text):
    with pytest.raises(UsageError):
        check_events(["cycles", text])


def test_only_arm_gets_its_own_event_for_branches():
    assert [parse_event("branches:uk").preferred_raw(arch) for arch in ("aarch64", "x86_64")] == [0x21, None]
    assert parse_event("cycles").preferred_raw("aarch64") is None


def test_an_unknown_name_exits_2_with_the_nearest(orchestrate, tmp_path):
    done = orchestrate("--counters", "cycles,instrucions", status=2)
    assert "'instrucions'" in done.stderr and "Did you mean 'instructions'" in done.stderr
    assert not (tmp_path / "runs").exists()


def test_ratios_pair_events_under_any_spelling():
    counts = {
        "instructions": 30,
        "cpu-cycles": 10,
        "branches": 50,
        "branch-misses": 5,
        "backend-stall-cycles": 4,
        "L1-dcache-loads": 8,
        "L1-dcache-load-misses": 2,
        "raw-l2d-cache": 10,
        "raw-l2d-cache-refill": 3,
    }
    assert derive(counts) == {
        "ipc": 3,
        "branch_miss_rate": 0.1,
        "backend_stall_rate": 0.4,
        "l1_dcache_load_miss_rate": 0.25,
        "l2d_cache_miss_rate": 0.3,
    }


def test_ratios_never_mix_modes_or_divide_by_nothing():
    assert derive({"instructions": 30, "cycles:k": 10}) == {}
    assert derive({"instructions:k": 30, "cycles:k": 10}) == {"ipc:k": 3}
    assert derive({"instructions": 30, "cycles": 0}) == {"ipc": None}
    assert derive({"instructions": None, "cycles": 5}) == {"ipc": None}
